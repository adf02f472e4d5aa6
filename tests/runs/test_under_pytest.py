"""Uploading, from real pytest runs."""

import sys

import pytest

from tests.project import wait_until
from tests.runs.samples import assert_whole

SUITE = """
import os, time
import pytest
from langsmith import testing

@pytest.mark.langsmith
@pytest.mark.parametrize("n", range(6))
def test_it(n):
    testing.log_outputs({"n": 2**70 if n == 2 else n})
    if n == 5:
        time.sleep(float(os.environ.get("STALL", 0)))
    assert n != 3
"""


@pytest.fixture(autouse=True)
def suite(project, smith):
    project.write("test_shop.py", SUITE)
    project.env |= smith.environ


def test_workers_and_shards_report_into_one_experiment(project, smith):
    project.env["LSPROXY_RUN"] = "build-7"
    workers = project.pytest("-n2", "-k", "not 5", plugins=["xdist"]).expect(passed=4, failed=1)
    assert len(smith.roots()) == 5, workers.text
    project.pytest("-k", "5").expect(passed=1)
    assert len(smith.experiments()) == 1 and len(smith.examples) == 6
    assert_whole(smith, 6)
    assert {"n": str(2**70)} in [root["outputs"] for root in smith.roots()]


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [({"down": True}, "cannot be reached"), ({"latency": 600}, "too slow")],
    ids=["down", "slow"],
)
def test_trouble_changes_no_outcome_and_loses_nothing(project, smith, trouble, cause):
    vars(smith).update(trouble)
    result = project.pytest().expect(passed=5, failed=1)
    (line,) = [line for line in result.text.splitlines() if "LangSmith" in line]
    assert "6 tests were not sent" in line and cause in line

    smith.down, smith.latency = False, 0
    project.lsproxy(*line.split()[-2:]).ok()
    assert_whole(smith, 6)


def test_the_tests_of_a_killed_pytest_arrive_once(project, smith):
    run = project.spawn(sys.executable, "-m", "pytest", "-p", "lsproxy", env={"STALL": 600})
    wait_until(lambda: len(smith.roots()) == 5)
    run.kill()
    project.lsproxy("upload").ok().says("5 of 5")
    assert_whole(smith, 5)
