"""Telling other recorders' files from the rest of a project, without parsing any."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from lsproxy.errors import LsproxyError
from lsproxy.providers.bodies import MAX_BYTES

# vcrpy's decorator names a file after its function, with no extension.
_NAME = re.compile(r"(?i)(?![0-9a-f]{20,}\.json$)(.+\.(ya?ml|json|toml)(\.gz)?|[^.]+)")
_SUFFIX = re.compile(r"(?i)\.(ya?ml|json|toml)(\.gz)?$")
_START = re.compile(
    rb"(?m)^(\xef\xbb\xbf)?(interactions:|requests:\s+- (body|headers)|\[\[interactions)"
    rb'|"interactions": ?\[\s*[{\]]'
)
_HEAD_BYTES = 1024
_NOT_THE_PROJECT = ("node_modules", "site-packages", "__pycache__")


def under(top: Path) -> Iterator[Path]:
    """Follows no link, and enters no hidden folder or virtual environment."""
    for folder, inner, names in os.walk(top):
        if "pyvenv.cfg" in names:
            inner.clear()
            continue
        inner[:] = sorted(n for n in inner if n[0] != "." and n not in _NOT_THE_PROJECT)
        for name in sorted(filter(_NAME.fullmatch, names)):
            path = Path(folder, name)
            if path.is_file() and not path.is_symlink() and _is_recording(path):
                yield path


def read(path: Path) -> bytes:
    try:
        data = _start(path, MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise LsproxyError(
            f"it cannot be read: {getattr(error, 'strerror', '') or error}"
        ) from None
    if len(data) > MAX_BYTES:
        raise LsproxyError(f"it is past the limit of {MAX_BYTES >> 20} MB")
    return data.removeprefix(b"\xef\xbb\xbf")


def stem(name: str) -> str:
    return _SUFFIX.sub("", name)


def _is_recording(path: Path) -> bool:
    try:
        return _START.search(_start(path, _HEAD_BYTES)) is not None
    except (OSError, EOFError, zlib.error):
        return False


def _start(path: Path, size: int) -> bytes:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        return file.read(size)
