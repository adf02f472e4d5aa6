"""A virtual environment inside the checkout, made on first use and kept up to date."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


def prepare(name: str, *requirements: str) -> Path:
    """Returns the folder of its programs."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("lsproxy needs Python 3.11 or later. Run this with a newer python3.")
    folder = CHECKOUT / ".venvs" / f"{name}-{sys.version_info[0]}.{sys.version_info[1]}"
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    wanted = (CHECKOUT / "pyproject.toml").read_bytes() + repr((CHECKOUT, requirements)).encode()
    stamp = folder / hashlib.sha256(wanted).hexdigest()
    if not stamp.exists():
        print(f"Installing into {folder}", flush=True)
        venv.create(folder, with_pip=True, clear=True, symlinks=os.name != "nt")
        pip = [programs / "python", "-m", "pip", "--disable-pip-version-check"]
        if run(*pip, "install", "--quiet", *requirements):
            sys.exit("The installation failed: see pip's message above.")
        stamp.touch()
    return programs


def run(*command: object, cwd: Path = CHECKOUT) -> int:
    return subprocess.call([str(word) for word in command], cwd=cwd)
