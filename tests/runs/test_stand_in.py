"""The stand-in serves LangSmith's own plugin, and refuses what the service refuses."""

import json
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import httpx
import pytest

from tests.runs.suites import SAMPLE, run_langsmiths_plugin
from tests.standins.langsmith import KEY


def test_langsmiths_own_plugin_reports_to_it(make_project, smith):
    project = make_project(None)
    project.write("test_sample.py", SAMPLE)
    project.commit()
    run_langsmiths_plugin(project, smith).expect(passed=5, failed=1)

    # Its `expect` feedback can overtake the run, and is then sent again.
    assert set(smith.refusals) <= {(404, "/feedback", "Run not found")} and not smith.dangling()
    assert [dataset["name"] for dataset in smith.datasets.values()] == ["sample"]
    roots = smith.roots()
    assert [smith.scores(root)["pass"] for root in roots] == [1, 1, 1, 0, 1, 1]
    assert {root["reference_example_id"] for root in roots} == set(smith.examples)
    assert [run["name"] for run in smith.children(roots[0])] == ["double"]
    assert "git:branch:main" in {tag for _, tag in smith.tags}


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
