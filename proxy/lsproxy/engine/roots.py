"""The certificates that clients trust: our authority, the user's own, and the public roots.

They are laid out twice: as one bundle, and as a folder in OpenSSL's hashed layout, which is read
lazily and so makes building a client much cheaper than any bundle does.
"""

import contextlib
import hashlib
import re
import shutil
import ssl
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from lsproxy.protocol import Trust
from lsproxy.routing.trust import BUNDLE

_PEM = re.compile(r"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----")
_STRINGS = {0x0C: "utf-8", 0x13: "latin-1", 0x14: "latin-1", 0x16: "latin-1", 0x1E: "utf-16-be"}
_VERSION, _UTF8, _SEQUENCE, _SET = 0xA0, 0x0C, 0x30, 0x31


def gather(sources: Iterable[str]) -> list[bytes]:
    """The user's certificates and the system's, as DER. Ours is not among them."""
    found = ssl.create_default_context().get_ca_certs(binary_form=True)
    for source in map(Path, sources):
        for path in sorted(source.iterdir()) if source.is_dir() else [source]:
            with contextlib.suppress(OSError, ValueError):
                found += map(ssl.PEM_cert_to_DER_cert, _PEM.findall(path.read_text("latin-1")))
    return list(dict.fromkeys(found))


def lay_out(trust: Trust, authority: bytes) -> None:
    folder = Path(trust["folder"])
    if (folder / BUNDLE).exists() and (folder / BUNDLE).read_bytes().startswith(authority):
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=folder.parent))
    seen: Counter[str] = Counter()
    bundle = []
    for der in [ssl.PEM_cert_to_DER_cert(authority.decode()), *gather(trust["sources"])]:
        with contextlib.suppress(ValueError, IndexError):  # one that OpenSSL would skip too
            name = subject_hash(der)
            bundle.append(ssl.DER_cert_to_PEM_cert(der).encode())
            (draft / f"{name}.{seen[name]}").write_bytes(bundle[-1])
            seen[name] += 1
    (draft / BUNDLE).write_bytes(b"".join(bundle))
    # File by file, the bundle last: other engines may be doing the same, and clients reading.
    folder.mkdir(exist_ok=True)
    for file in sorted(draft.iterdir(), key=lambda file: file.name == BUNDLE):
        file.replace(folder / file.name)
    shutil.rmtree(draft)


def subject_hash(certificate: bytes) -> str:
    """What `openssl x509 -subject_hash` prints, for which no library has a function."""
    signed = _children(_children(certificate)[0][1])[0][1]
    subject = [content for tag, content in _children(signed) if tag != _VERSION][4]
    canonical = b"".join(
        _der(_SET, b"".join(sorted(_canonical(pair) for _, pair in _children(part))))
        for _, part in _children(subject)
    )
    return hashlib.sha1(canonical, usedforsecurity=False).digest()[3::-1].hex()


def _canonical(attribute: bytes) -> bytes:
    kind, (tag, value) = _children(attribute)
    if tag in _STRINGS:
        tag, value = _UTF8, b" ".join(value.decode(_STRINGS[tag]).encode().lower().split())
    return _der(_SEQUENCE, _der(*kind) + _der(tag, value))


def _children(data: bytes) -> list[tuple[int, bytes]]:
    def read() -> Iterator[tuple[int, bytes]]:
        at = 0
        while at < len(data):
            tag, size, at = data[at], data[at + 1], at + 2
            if size > 0x7F:
                size, at = int.from_bytes(data[at : at + size - 0x80]), at + size - 0x80
            yield tag, data[at : at + size]
            at += size

    return list(read())


def _der(tag: int, content: bytes) -> bytes:
    size = len(content).to_bytes(max(1, (len(content).bit_length() + 7) // 8))
    return bytes([tag, *([0x80 + len(size)] if len(content) > 0x7F else [])]) + size + content
