"""Undoing a body's `Content-Encoding`, without letting it grow past the size limit."""

import gzip
import io
import zlib
from collections.abc import Callable

from lsproxy.errors import LsproxyError
from lsproxy.providers.bodies import MAX_BYTES

TOO_LARGE = f"The body is larger than the limit of {MAX_BYTES // 2**20} MiB."


def decoded(data: bytes, content_encoding: str) -> bytes:
    for coding in reversed(content_encoding.lower().replace(",", " ").split()):
        if coding not in _DECODERS:
            raise LsproxyError(f"The content encoding {coding!r} is unknown. Use gzip, or none.")
        try:
            data = _DECODERS[coding](data)
        except Exception as error:  # each library has an error class of its own
            raise LsproxyError(f"The body is not valid {coding}: {error}.") from None
        if len(data) > MAX_BYTES:
            raise LsproxyError(f"{TOO_LARGE} Send less in one call.")
    return data


def _gzip(data: bytes) -> bytes:
    return gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)


def _deflate(data: bytes) -> bytes:
    return zlib.decompressobj().decompress(data, MAX_BYTES + 1)


def _brotli(data: bytes) -> bytes:
    import brotli

    return bytes(brotli.Decompressor().process(data, output_buffer_limit=MAX_BYTES + 1))


def _zstd(data: bytes) -> bytes:
    import zstandard

    reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
    return reader.read(MAX_BYTES + 1)


_DECODERS: dict[str, Callable[[bytes], bytes]] = {
    "identity": bytes,
    "gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
