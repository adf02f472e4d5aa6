"""Other recorders' files in the cassette folder whose LLM calls have not been imported.

Each imported file leaves a receipt, named for its content, which is committed with the cassettes.
"""

import hashlib
import os
import re
from pathlib import Path

from lsproxy.cassettes.importing import files
from lsproxy.cassettes.store import Store
from lsproxy.errors import LsproxyError
from lsproxy.providers import state
from lsproxy.services import address, provider_at

_RECEIPTS = ".imported"

_URL = re.compile(rb"""\buri"? ?[:=]\s*(?:!!\S+\s+)?["']?(https?://[^\s"'?#]+)""")


def waiting(cassettes: Path) -> list[Path]:
    return [path for path in files.under(cassettes) if _is_waiting(path, cassettes)]


def settle(store: Store, data: bytes) -> None:
    """Notes that the file with this content has been imported."""
    if not os.path.lexists(f"{store.root}/{_RECEIPTS}/{_receipt(data)}"):
        store.set_up()
        store.write_file(_RECEIPTS, _receipt(data), b"{}\n")


def _receipt(data: bytes) -> str:
    # git may change a file's line endings on checkout.
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:32] + ".json"


def _is_waiting(path: Path, cassettes: Path) -> bool:
    try:
        data = files.read(path)
        if (cassettes / _RECEIPTS / _receipt(data)).exists():
            return False
        urls = {url.decode("latin-1") for url in _URL.findall(data)}
        if any(provider_at(address(url, 443)[0]) for url in urls):
            return True
        return any(map(state.has_model_path, urls)) and _has_llm_call(data, path.name)
    except LsproxyError:
        return True  # `lsproxy import` says what is wrong with it


def _has_llm_call(data: bytes, name: str) -> bool:
    from lsproxy.cassettes.importing import documents, interactions

    try:
        found = interactions.listed(documents.load(data, name))
        return any(state.is_llm_shaped(interaction.request()) for interaction in found)
    except interactions.MALFORMED:
        return True
