"""The npm packages that the tests of Node use. Without them, those tests skip."""

import hashlib
import shutil
import sys

from environment import CHECKOUT, run

FOLDERS = (CHECKOUT / "examples/jest", CHECKOUT / "tests/node/packages")


def install() -> None:
    if not (npm := shutil.which("npm")):
        return
    for folder in FOLDERS:
        wanted = hashlib.sha256((folder / "package-lock.json").read_bytes()).hexdigest()
        stamp = folder / "node_modules" / f".{wanted}"
        if not stamp.exists():
            print(f"Installing into {stamp.parent}", flush=True)
            if run(npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund", cwd=folder):
                sys.exit("The installation failed: see npm's message above.")
            stamp.touch()
