"""Tokenizers that this machine has cached. A fresh clone has not, so they are recorded too."""

import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from lsproxy.engine.routes import is_lookup
from lsproxy.services import TIKTOKEN_CACHES

HUB = "huggingface.co"
# transformers always lists a model's files, but asks for none that it has or knows to be absent.
_LISTING = re.compile(r"/api/models/((?:\w[\w.-]*/)?\w[\w.-]*)/tree/(\w[\w.-]*)(/.*)?")
_COMMIT = re.compile(r"[0-9a-f]{40}")


def of_tiktoken(url: str, environ: Mapping[str, str]) -> bytes:
    """We hide this cache from tiktoken, so a machine that has the file must not need a network."""
    name = hashlib.sha1(url.encode(), usedforsecurity=False).hexdigest()
    usual = Path(tempfile.gettempdir(), "data-gym-cache")
    for folder in filter(None, [*map(environ.get, TIKTOKEN_CACHES), usual]):
        with contextlib.suppress(OSError):
            return Path(folder, name).read_bytes()
    return b""


def of_the_hub(
    listing: str, environ: Mapping[str, str]
) -> Iterator[tuple[str, int, dict[str, str], bytes]]:
    """The path, status, headers and body of each answer that the cache saves this client."""
    if not (match := _LISTING.fullmatch(listing)):
        return
    model, commit = match[1], match[2]
    folder = _hub_folder(environ) / f"models--{model.replace('/', '--')}"
    with contextlib.suppress(OSError):
        commit = (folder / "refs" / commit).read_text("latin-1").strip()
    if not _COMMIT.fullmatch(commit):
        return
    for kind in ("snapshots", ".no_exist"):
        top = folder / kind / commit
        for file in sorted(top.rglob("*")):
            path = f"/{model}/resolve/{commit}/{file.relative_to(top).as_posix()}"
            if not is_lookup("GET", HUB, path) or not file.is_file():
                continue
            if kind == ".no_exist":
                yield path, 404, {"x-repo-commit": commit, "x-error-code": "EntryNotFound"}, b""
            else:
                data = file.read_bytes()
                tag = f'"{hashlib.sha256(data).hexdigest()}"'
                yield path, 200, {"x-repo-commit": commit, "etag": tag}, data


def _hub_folder(environ: Mapping[str, str]) -> Path:
    home = environ.get("HF_HOME") or f"{environ.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    named = environ.get("HF_HUB_CACHE") or environ.get("HUGGINGFACE_HUB_CACHE")
    return Path(os.path.expanduser(named or f"{home}/hub"))
