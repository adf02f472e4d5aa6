import hashlib
import json
import random

import httpx
import pytest

from lsproxy.errors import LsproxyError
from lsproxy.providers import bodies

JSON = {"content-type": "application/json"}
TYPES = ["text/event-stream", "application/x-ndjson", "text/plain", "audio/mpeg", "image/png"]
PIECES = [
    b"data: ",
    b"\n",
    b"\r\n",
    b"\r",
    b"{",
    b"}",
    b"\xff",
    b"\x00",
    "é".encode(),
    b"\xef\xbb\xbf",
]


def replayed(data, headers):
    return b"".join(bodies.pieces(bodies.read_response(data, headers)))


def some_json(rng, depth=0):
    if depth < 3 and rng.random() < 0.6:
        children = [some_json(rng, depth + 1) for _ in range(rng.randrange(4))]
        return children if rng.random() < 0.5 else dict(zip("zaé", children, strict=False))
    return rng.choice([None, True, 0, -0.0, 1.0, 0.1, 1e-300, 2**80, "", "😀", "\ud800", "\x00\n"])


@pytest.mark.parametrize("content_type", TYPES)
def test_streams_and_downloads_replay_byte_for_byte(content_type):
    rng = random.Random(5)
    for _ in range(500):
        data = b"".join(rng.choices(PIECES, k=rng.randrange(10)))
        assert replayed(data, {"content-type": content_type}) == data


def test_json_replays_with_the_same_values_types_and_order():
    rng = random.Random(6)
    for _ in range(500):
        value = [some_json(rng)]
        data = json.dumps(value, indent=rng.choice([None, 2])).encode()
        assert repr(json.loads(replayed(data, JSON))) == repr(value)


@pytest.mark.parametrize("data", [b'{"a": ', b"[1] x", b"12", b"[" + b"9" * 5000 + b"]"])
def test_what_does_not_parse_as_an_object_or_array_is_kept_as_it_came(data):
    assert replayed(data, JSON) == data


@pytest.mark.parametrize("depth", [bodies.MAX_DEPTH + 1, 100_000])
def test_json_past_the_depth_limit_is_refused(depth):
    with pytest.raises(LsproxyError, match="nested"):
        bodies.read_request(b"[" * depth + b"]" * depth, JSON)


def test_an_upload_reads_the_same_under_any_boundary_and_keeps_its_line_ends():
    rng = random.Random(7)
    for _ in range(200):
        content = b"".join(rng.choices([*PIECES, b"--", b"\r\n--"], k=rng.randrange(12)))
        request = httpx.Request(
            "POST",
            "http://host",
            headers={"content-type": f"multipart/form-data; boundary={rng.randbytes(8).hex()}"},
            data={"purpose": "a\r\nb"},
            files={"file": ("é; x.bin", content, "x/y")},
        )
        try:
            held = {"text": content.decode()}
        except UnicodeDecodeError:
            held = {"digest": {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}}
        assert bodies.read_request(request.read(), dict(request.headers)).value == [
            {"name": "purpose", "text": "a\r\nb"},
            {"name": "file", "filename": "é; x.bin", "type": "x/y", **held},
        ]


def test_a_damaged_upload_is_read_or_refused_with_a_message():
    rng = random.Random(8)
    request = httpx.Request(
        "POST",
        "http://host",
        headers={"content-type": "multipart/form-data; boundary=b0undary"},
        files={"file": ("a.txt", b"hello")},
    )
    outcomes = set()
    for _ in range(1000):
        data = bytearray(request.read())
        start = rng.randrange(len(data))
        data[start : start + rng.randrange(4)] = rng.choice([*PIECES, b"", b'"', b";", b"*="])
        try:
            outcomes.add(bodies.read_request(bytes(data), dict(request.headers)).kind)
        except LsproxyError:
            outcomes.add("refused")
    assert outcomes == {"parts", "refused"}
