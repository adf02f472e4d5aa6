"""Asking git, where a project need not have it."""

import subprocess
from pathlib import Path


def ask(folder: Path, *arguments: str, timeout: float | None = None) -> bytes:
    """What it prints: nothing if it is absent or too slow, or `folder` is in no repository."""
    command = ["git", "--no-optional-locks", *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout
        )
    except (OSError, subprocess.TimeoutExpired):
        return b""
    return done.stdout
