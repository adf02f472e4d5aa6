"""Scope names, and their folders under names that are safe on every file system.

tests/test_app.py::TestChat::test_hello[fr]    tests/test_app/TestChat/test_hello/fr
tests/test_app.py::@client                     tests/test_app/@client
"""

import hashlib
import re

UNSCOPED = "@unscoped"
# What an SDK fetches once and keeps, such as a tokenizer, belongs to no one test.
SHARED = "@lookups"

_UNSAFE = re.compile(r"[^A-Za-z0-9@_.-]+")
_RESERVED = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?|\..*|.*\.|.*\.json|")
_LONGEST = 60


def split(scope: str) -> tuple[str, list[str], str | None]:
    """A scope's file (or folder), the names inside it, and its parameter id."""
    path, _, rest = scope.partition("::")
    inner, bracket, case = rest.partition("[")
    return path, inner.split("::") if inner else [], case.removesuffix("]") if bracket else None


def folder_of(scope: str) -> str:
    """A relative path, with forward slashes."""
    path, inner, case = split(scope)
    parts = [_safe(part) for part in path.removesuffix(".py").split("/") if part]
    parts += [_safe(name) for name in inner[:-1]]
    # Names that differ only in case are one folder on macOS and Windows.
    parts += [_safe(name, lower=True) for name in inner[-1:] + ([] if case is None else [case])]
    return "/".join(parts)


def _safe(name: str, *, lower: bool = False) -> str:
    plain = not (_UNSAFE.search(name) or _RESERVED.fullmatch(name) or len(name) > _LONGEST)
    if plain and not (lower and name != name.lower()):
        return name
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:8]
    readable = _UNSAFE.sub("_", name).replace(".", "_").strip("_")[: _LONGEST - 20]
    return f"{readable}~{digest}"
