import base64
import json
import random

import pytest
from botocore.eventstream import EventStreamBuffer

from lsproxy.providers import bodies, frames

AWS = {"content-type": "application/vnd.amazon.eventstream"}


def some_frame(rng):
    headers = {f":h{n}é": "ü" * rng.randrange(200) for n in range(rng.randrange(4))}
    value = {"text": rng.choice(["", "é😀", 'a"\n']), "n": rng.choice([1, 1.5, 2**70, None])}
    binary = base64.b64encode(b"\xff" + rng.randbytes(rng.randrange(40))).decode()
    return {
        "headers": headers,
        **rng.choice([{"json": value}, {"chunk": value}, {"base64": binary}]),
    }


def test_botocore_reads_what_is_written_and_so_do_we():
    rng = random.Random(3)
    for _ in range(200):
        written = [some_frame(rng) for _ in range(rng.randrange(1, 5))]
        data = b"".join(map(frames.encode, written))
        assert frames.split(data) == written
        decoder = EventStreamBuffer()
        decoder.add_data(data)
        for frame, message in zip(written, decoder, strict=True):
            assert message.headers == frame["headers"]
            if "json" in frame:
                assert json.loads(message.payload) == frame["json"]
            elif "chunk" in frame:
                inner = base64.b64decode(json.loads(message.payload)["bytes"])
                assert json.loads(inner) == frame["chunk"]
            else:
                assert message.payload == base64.b64decode(frame["base64"])


def test_a_cut_or_flipped_stream_is_refused_and_then_kept_as_its_bytes():
    rng = random.Random(4)
    for _ in range(300):
        data = bytearray(frames.encode(some_frame(rng)))
        if rng.random() < 0.5:
            del data[rng.randrange(1, len(data)) :]
        else:
            data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        with pytest.raises(ValueError, match="frame"):
            frames.split(bytes(data))
        assert bodies.pieces(bodies.read_response(bytes(data), AWS)) == [data]
