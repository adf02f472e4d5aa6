"""AWS's binary event stream, which Bedrock streams in.

botocore can only read it, and a replay has to write it, checksums and all.
"""

import base64
import json
import struct
import zlib
from typing import Any

Frame = dict[str, Any]

_STRING = 7
_PRELUDE = 12


def split(data: bytes) -> list[Frame]:
    """Raises ValueError unless `data` is whole frames whose headers are all strings."""
    frames = []
    start = 0
    while start < len(data):
        size = int.from_bytes(data[start : start + 4])
        frame = data[start : start + size]
        if size < _PRELUDE + 4 or len(frame) < size or frame != _sealed(frame[:-4]):
            raise ValueError("a damaged event-stream frame")
        end = _PRELUDE + int.from_bytes(frame[4:8])
        frames.append({"headers": _headers(frame[_PRELUDE:end]), **_payload(frame[end:-4])})
        start += size
    return frames


def encode(frame: Frame) -> bytes:
    headers = b""
    for name, value in frame["headers"].items():
        name, value = name.encode(), value.encode()
        headers += bytes([len(name)]) + name + struct.pack(">BH", _STRING, len(value)) + value
    if "base64" in frame:
        payload = base64.b64decode(frame["base64"])
    elif "chunk" in frame:
        chunk = base64.b64encode(json.dumps(frame["chunk"]).encode()).decode()
        payload = json.dumps({"bytes": chunk}).encode()
    else:
        payload = json.dumps(frame["json"]).encode()
    sizes = struct.pack(">II", _PRELUDE + len(headers) + len(payload) + 4, len(headers))
    return _sealed(_sealed(sizes) + headers + payload)


def _sealed(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(4)


def _headers(data: bytes) -> dict[str, str]:
    headers = {}
    at = 0
    while at < len(data):
        kind = at + 1 + data[at]
        end = kind + 3 + int.from_bytes(data[kind + 1 : kind + 3])
        if end > len(data) or data[kind] != _STRING:
            raise ValueError("an event-stream header that is not a string")
        headers[data[at + 1 : kind].decode()] = data[kind + 3 : end].decode()
        at = end
    return headers


def _payload(data: bytes) -> Frame:
    try:
        value = json.loads(data)
        # InvokeModel wraps each event of the model in base64, beside random padding ("p").
        if isinstance(value, dict) and value.keys() - {"p"} == {"bytes"}:
            return {"chunk": json.loads(base64.b64decode(value["bytes"]))}
    except (ValueError, TypeError, RecursionError):
        return {"base64": base64.b64encode(data).decode()}
    return {"json": value}
