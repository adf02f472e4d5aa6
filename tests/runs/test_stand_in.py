"""The stand-in refuses what the service refuses. test_moving_over.py has it serve the SDK."""

import json
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import httpx
import pytest

from tests.standins.langsmith import KEY


def run(age=timedelta(), **changes):
    id, start = str(uuid4()), datetime.now(UTC) - age
    order = f"{start:%Y%m%dT%H%M%S%f}Z{id}"
    usual = {"id": id, "trace_id": id, "dotted_order": order, "start_time": start.isoformat()}
    return usual | {"name": "a run", "run_type": "chain"} | changes


def post(smith, runs, key=KEY):
    bodies = [(f"post.{each['id']}", json.dumps(each)) for each in runs]
    files = [(name, (None, body, f"application/json; length={len(body)}")) for name, body in bodies]
    url = f"{smith.url}/runs/multipart"
    return httpx.post(url, files=files, headers={"x-api-key": key}, trust_env=False).status_code


def early_child():
    parent, child = run(), run(timedelta(seconds=5))
    order = f"{parent['dotted_order']}.{child['dotted_order']}"
    return child | {"trace_id": parent["id"], "parent_run_id": parent["id"], "dotted_order": order}


@pytest.mark.parametrize(
    ("bad", "status"),
    [
        (lambda: [run(timedelta(hours=25))], 422),
        (lambda: [run(outputs={"n": 2**70})], 422),
        (lambda: [run(outputs={"n": float("nan")})], 422),
        (lambda: [run(outputs={"text": "\ud83d"})], 422),
        (lambda: [run(run_type="other")], 422),
        (lambda: [run(dotted_order="yesterday")], 400),
        (lambda: [run(trace_id=str(uuid4()))], 400),
        (lambda: [run(parent_run_id=str(uuid4()))], 400),
        (lambda: [early_child()], 400),
        (lambda: [run(session_id=str(uuid4()))], 404),
        (lambda: [run(reference_example_id=str(uuid4()))], 404),
        (lambda: [run() for _ in range(100)], 413),
    ],
)
def test_one_bad_run_has_its_whole_batch_refused(smith, bad, status):
    assert post(smith, [run(), *bad()]) == status
    assert smith.runs == {}


def test_duplicates_wrong_keys_and_haste_are_refused(smith):
    first = run()
    smith.per_minute["/runs/multipart"] = 2
    assert post(smith, [first], key="wrong") == 401
    assert post(smith, [first]) == 202
    assert post(smith, [run(), first]) == 409
    assert post(smith, [run()]) == 429
    assert list(smith.runs) == [first["id"]]
