"""Retrieval: the help articles that share the most words with a question."""

import re
from pathlib import Path

from langsmith import traceable

FOLDER = Path(__file__).parent / "articles"
ARTICLES = {path.stem: path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.md"))}


@traceable(run_type="retriever")
def search(question: str, limit: int = 1) -> list[str]:
    asked = _stems(question)
    shared = {text: len(asked & _stems(text)) for text in ARTICLES.values()}
    return sorted(filter(shared.get, shared), key=shared.get, reverse=True)[:limit]


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[a-z]{4,}", text.lower())}
