"""The entry point. It loads into every pytest on the machine, so it does next to nothing until a
project has opted in."""

import os
from pathlib import Path

import pytest

from lsproxy import settings
from lsproxy.errors import LsproxyError

_ROOT = pytest.StashKey[Path]()  # the project that this run serves, unless lsproxy is off
_CLEARED = pytest.StashKey[set[Path]]()  # folders that belong to no other project


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("lsproxy", "recording and replaying LLM calls")
    group.addoption(
        "--lsproxy-mode",
        type=str.lower,
        choices=settings.MODES,
        help="auto replays and records what is new, replay fails on anything new, record records "
        "afresh, and off goes live. Default: auto, or replay under CI.",
    )
    group.addoption(
        "--lsproxy-fail-unplayed",
        action="store_true",
        help="Fail a passing test that leaves one of its recordings unplayed.",
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = early_config.known_args_namespace
    root = settings.find_root(early_config.rootpath)
    here = settings.find_root(early_config.invocation_params.dir)
    if here.is_relative_to(root) and settings.is_set_up(here):
        root = here  # a member of a repository whose pytest settings are at the top
    if (options.lsproxy_mode or os.environ.get("LSPROXY_MODE")) != "off":
        early_config.stash[_ROOT] = root
    if not (options.lsproxy_mode or settings.opted_in(root, os.environ) or _has_engine(root)):
        return
    from pytest_lsproxy import session

    try:
        session.start(early_config, settings.load(root, mode=options.lsproxy_mode))
    except LsproxyError as error:
        raise pytest.UsageError(f"lsproxy: {error}") from None


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "lsproxy(mode, mask, pace, faults): how this test's LLM calls are recorded and replayed.",
    )


def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> None:
    """Another project's tests would run without their cassettes, and go live."""
    stash, folder = parent.config.stash, module_path.parent
    cleared = stash.setdefault(_CLEARED, set())
    if _ROOT not in stash or folder in cleared:
        return
    root = settings.find_root(folder)
    if root != stash[_ROOT] and settings.is_set_up(root):
        raise pytest.Collector.CollectError(
            f"lsproxy: {root} has cassettes and settings of its own, and one run serves "
            "one project. Run pytest from that folder, or keep one set-up at the top."
        )
    cleared.add(folder)


def _has_engine(root: Path) -> bool:
    file = root / settings.STATE / settings.ENGINE_FILE
    if settings.ENGINE_VARIABLE not in os.environ and not file.exists():
        return False
    from lsproxy.routing import daemon

    if running := daemon.inherited(root, os.environ) or daemon.find(root):
        running.link.close()
    return running is not None
