"""What LangSmith asks of a batch of runs and feedback, from its API reference and SDK source."""

import gzip
import io
import json
import re
from datetime import UTC, datetime, timedelta

import zstandard

RUN_TYPES = {"chain", "llm", "tool", "retriever", "embedding", "prompt", "parser"}
RUN_FIELDS = {"inputs", "outputs", "events", "error", "extra", "serialized"}
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_STEP = re.compile(rf"(\d{{8}}T\d{{12}})Z({UUID.pattern})")
_INFLATE = {
    None: lambda body: body,
    "gzip": gzip.decompress,
    "zstd": lambda body: (
        zstandard.ZstdDecompressor().stream_reader(io.BytesIO(body), read_across_frames=True).read()
    ),
}


class Refusal(Exception):
    def __init__(self, status, detail):
        self.status, self.detail = status, detail


def require(condition, status, detail):
    if not condition:
        raise Refusal(status, detail)


def uuid(value):
    require(isinstance(value, str) and UUID.fullmatch(value), 422, f"{value!r} is not a UUID")
    return value.lower()


def moment(value):
    """The JavaScript SDK sends milliseconds as well as ISO text."""
    if isinstance(value, int | float):
        return datetime.fromtimestamp(value / 1000, UTC)
    parsed = datetime.fromisoformat(value)
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def _integer(digits):
    require(-(2**63) <= int(digits) < 2**64, 422, "Integer exceeds 64-bit range")
    return int(digits)


def _constant(name):
    raise Refusal(422, f"{name} is not JSON")


_DECODER = json.JSONDecoder(parse_int=_integer, parse_constant=_constant)


def load(data):
    value = _DECODER.decode(data.decode())
    if b"\\ud" in data:
        json.dumps(value, ensure_ascii=False).encode()  # a lone surrogate raises
    return value


def inflate(request):
    return _INFLATE[request.headers.get("content-encoding")](request.body)


def parts(request, body, sized=False):
    """(name, content type, data) for each part of a form. `sized` parts must state a length."""
    boundary = re.search(
        r'multipart/form-data; *boundary="?([^";]+)', request.headers["content-type"]
    )
    require(boundary, 415, "expected multipart/form-data")
    _, *pieces, last = (b"\r\n" + body).split(b"\r\n--" + boundary[1].encode())
    require(last.startswith(b"--"), 400, "the form has no closing boundary")
    for piece in pieces:
        head, _, data = piece.partition(b"\r\n\r\n")
        name = re.search(rb'name="([^"]*)"', head)[1].decode()
        kind = re.search(rb"(?i)content-type: *([^;\r]+)", head)
        length = re.search(rb"(?i)(?:content-length: *|; *length=)(\d+)", head)
        require(kind, 422, f"part {name} has no Content-Type")
        require(length or not sized, 422, f"part {name} states no length")
        require(not length or int(length[1]) == len(data), 422, f"part {name} has a wrong length")
        yield name, kind[1].decode(), data


def read_batch(request, body):
    """({(event, run id): run}, [feedback]) from the form posted to /runs/multipart."""
    runs, feedback = {}, []
    for name, kind, data in parts(request, body, sized=True):
        event, id, *rest = name.split(".")
        if event == "feedback":
            feedback.append(load(data))
            require(feedback[-1].get("trace_id"), 422, f"{name} has no trace_id")
        elif event == "attachment":
            run = runs.get(("post", id)) or runs.get(("patch", id))
            require(run and len(rest) == 1, 422, f"invalid attachment part {name}")
            run.setdefault("attachments", {})[rest[0]] = (kind, data)
        elif rest:
            require((event, id) in runs and rest[0] in RUN_FIELDS, 422, f"invalid part {name}")
            runs[event, id][rest[0]] = load(data)
        else:
            require(event in ("post", "patch"), 422, f"invalid part {name}")
            require((event, id) not in runs, 409, "payloads already received")
            runs[event, id] = load(data)
            require(uuid(runs[event, id].get("id")) == id, 422, f"{name} holds another id")
    return runs, feedback


def check_run(event, run):
    for field in ("inputs", "outputs", "extra"):
        require(isinstance(run.get(field) or {}, dict), 422, f"{field} must be an object")
    require(isinstance(run.get("error") or "", str), 422, "error must be a string")
    steps = [_STEP.fullmatch(step) for step in (run.get("dotted_order") or "").split(".")]
    require(all(steps), 400, f"invalid dotted_order {run.get('dotted_order')!r}")
    times, ids = [step[1] for step in steps], [step[2] for step in steps]
    require(ids[0] == run.get("trace_id"), 400, "dotted_order must start with the trace id")
    require(ids[-1] == run["id"], 400, "dotted_order must end with the run's id")
    require(times == sorted(times), 400, "dotted_order has a child earlier than its parent")
    if event == "post":
        parent = ids[-2] if len(ids) > 1 else None
        require(run.get("parent_run_id") == parent, 400, "dotted_order does not name the parent")
        require(isinstance(run.get("name"), str), 422, "a run needs a name")
        require(run.get("run_type") in RUN_TYPES, 422, f"invalid run_type {run.get('run_type')!r}")
        age = abs(datetime.now(UTC) - moment(run["start_time"]))
        require(age <= timedelta(hours=24), 422, "start_time must be within 24 hours of now")


def check_feedback(feedback):
    score = feedback.get("score")
    require(isinstance(feedback.get("key"), str), 422, "feedback needs a key")
    require(isinstance(score, int | float | None), 422, "score must be a number")
    require(abs(score or 0) <= 99999.9999, 422, "score must be between -99999.9999 and 99999.9999")
    require(round(score or 0, 4) == (score or 0), 422, "score has more than 4 decimal places")
    require(not isinstance(feedback.get("value"), list), 422, "value must not be a list")
    require(isinstance(feedback.get("comment"), str | None), 422, "comment must be a string")
