import os
import time
from dataclasses import replace

import pytest

from lsproxy.cassettes.playback import Playback
from lsproxy.cassettes.pruning import plan
from lsproxy.cassettes.usage import Ledger
from tests.cassettes.shelf import Shelf, chat
from tests.project import LSPROXY, wait_until

TEST = "test_a.py::test_a"


def passes(project, store, *played, source=""):
    """Leaves the evidence of a run in which the one test played each key's first answer."""
    project.write("test_a.py", f"def test_a(): pass\n{source}")
    ledger, playback = Ledger(store), Playback(store, {"name": TEST})
    census = {"tests": {"test_a.py": [TEST]}, "patterns": ["test_*.py"], "whole": True}
    ledger.census({"started": time.time_ns(), "census": census})
    for key in played:
        assert playback.take(chat(), key)[1]
    ledger.note(playback, "passed")
    ledger.close()


def test_a_cassette_recorded_between_the_plan_and_its_execution_stays(project):
    shelf = Shelf(project.root)
    again, _ = (shelf.put(TEST, chat(prompt)) for prompt in ("recorded again", "unused"))
    passes(project, shelf.store)
    planned = plan.plan(shelf.store)
    assert len(planned.cuts) == 2
    time.sleep(0.02)  # a file's time is as coarse as the kernel's tick
    shelf.put(TEST, chat("recorded again"))
    plan.carry_out(shelf.store, planned)
    assert shelf.store.keys("test_a/test_a") == [again] and len(planned.cuts) == 1


def test_what_it_cannot_vouch_for_stays_and_links_are_not_followed(project, tmp_path):
    shelf = Shelf(project.root)
    for scope in "@run/app", "@unscoped", "@lookups", "@imported/old.yaml", "app.test.js::it":
        shelf.put(scope, chat())
    key = shelf.put(TEST, chat("newer"))
    newer = shelf.file(TEST, key)
    newer.write_text(newer.read_text().replace('"lsproxy": 1', '"lsproxy": 99'))
    outside = Shelf(tmp_path)
    victim = outside.file("test_gone.py::test_x", outside.put("test_gone.py::test_x", chat()))
    (project.cassettes / "test_gone").symlink_to(victim.parents[1])
    newer.with_name(victim.name).symlink_to(victim)
    stranger = replace(outside.store.read("test_gone/test_x", victim.stem), scope="../../x.py::y")
    shelf.store.write("elsewhere", stranger)
    passes(project, shelf.store)
    before = project.files()
    project.lsproxy("prune").ok().says("belong to no test", "broken or misplaced", "Nothing to")
    assert project.files() == before and victim.exists()


@pytest.mark.parametrize(
    ("name", "source"),
    [("test_a.helper", ""), ("test_torch", "for b in BACKENDS: globals()[f'test_{b}'] = make(b)")],
)
def test_a_doctest_or_a_generated_test_is_not_gone_for_lack_of_a_name(project, name, source):
    shelf = Shelf(project.root)
    shelf.put(f"test_a.py::{name}", chat())
    passes(project, shelf.store, source=source)
    planned = plan.plan(shelf.store)
    assert not planned.cuts and "may still define it" in str(planned.kept)


def test_old_evidence_is_dropped_but_never_through_a_link(project, tmp_path):
    store, usage = Shelf(project.root).store, project.root / ".lsproxy/usage"
    for _ in range(34):
        passes(project, store)
    assert len(os.listdir(usage)) == 32
    usage.rename(tmp_path / "outside")
    usage.symlink_to(tmp_path / "outside")
    before = sorted(os.listdir(usage))
    passes(project, store)
    assert sorted(os.listdir(usage)) == before


def test_damaged_evidence_proves_nothing(project):
    shelf = Shelf(project.root)
    shelf.put(TEST, chat())
    passes(project, shelf.store)
    passes(project, shelf.store)
    project.write(max(project.files(".lsproxy/usage/*")), '{"format": 1, "cass')
    project.lsproxy("prune").ok().says("Run the tests first")


def test_a_kill_halfway_loses_nothing_and_the_next_prune_finishes(project, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    shelf = Shelf(project.root)
    keys = sorted(shelf.put(TEST, chat(f"{n}"), "first", "second") for n in range(1000))
    passes(project, shelf.store, *keys[::2])
    process = project.spawn(LSPROXY, "prune")
    wait_until(lambda: not shelf.file(TEST, keys[11]).exists())
    process.kill()
    process.wait()
    assert 500 < len(shelf.store.keys("test_a/test_a")) < 1000
    project.lsproxy("check").ok()
    project.lsproxy("prune").ok()
    assert shelf.store.keys("test_a/test_a") == keys[::2]
    assert all(b"first" in data and b"second" not in data for data in project.files().values())
