"""The git revision that a run tests."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lsproxy import git

# CI checks out a bare commit, and names its branch in one of these.
_BRANCHES = ("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "CIRCLE_BRANCH")


def describe(root: Path) -> dict[str, Any]:
    """For `Run.git`. Empty outside a repository, and before its first commit."""
    status = _git(root, "status", "--porcelain=v2", "--branch", "--untracked-files=no")
    facts = dict(re.findall(r"(?m)^# branch\.(oid|head) ([^(].*)$", status))
    if "oid" not in facts:
        return {}
    remote = _git(root, "config", "remote.origin.url").strip()
    return {
        "commit": facts["oid"],
        "branch": facts.get("head"),
        "dirty": any(not line.startswith("#") for line in status.splitlines()),
        "remote_url": re.sub(r"(?<=//).*@|[?#].*", "", remote) or None,
    }


def branch_in_ci(environ: Mapping[str, str]) -> str | None:
    return next(filter(None, map(environ.get, _BRANCHES)), None)


def _git(root: Path, *arguments: str) -> str:
    return git.ask(root, *arguments, timeout=10).decode(errors="replace")
