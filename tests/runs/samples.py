"""Records for the run log."""

import time
from uuid import uuid4

GIT = {"commit": "c0ffee" + "0" * 34, "branch": "main", "dirty": False}


def a_run(**fields):
    return {"id": str(uuid4()), "started": time.time(), "git": GIT} | fields


def a_span(name, parent, **fields):
    start = parent["started"] + 0.001 if parent else time.time()
    place = {"id": str(uuid4()), "parent_id": parent and parent["id"]}
    return place | {"name": name, "kind": "chain", "started": start, "ended": start + 0.01} | fields


def a_result(case="one", spans=0, **fields):
    start = fields.get("started", time.time())
    result = {
        "id": str(uuid4()),
        "suite": "shop",
        "node_id": f"test_shop.py::test_it[{case}]",
        "name": "test_it",
        "outcome": "passed",
        "started": start,
        "ended": start + 0.05,
        "inputs": {"case": case},
    } | fields
    return result | {"spans": [a_span(f"step {n}", result) for n in range(spans)]}


def many(count, **fields):
    return [a_result(case, **fields) for case in range(count)]


def writes(smith):
    return [f"{each.method} {each.path}" for each in smith.requests if each.method != "GET"]


def assert_whole(smith, tests, spans=0):
    """Each test is there once, with its spans and its verdict."""
    roots = smith.roots()
    assert len(roots) == tests and not smith.duplicates and not smith.dangling()
    assert len(smith.runs) == tests * (1 + spans)
    assert sorted(each["run_id"] for each in smith.feedback.values()) == sorted(
        root["id"] for root in roots
    )
