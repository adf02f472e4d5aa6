"""Runs the tests. `--lint` runs the static checks first, `--clients` adds every SDK in the clients
table, and any other arguments go to pytest."""

import argparse
import sys

import node_packages
from environment import prepare, run

parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
parser.add_argument("--lint", action="store_true")
parser.add_argument("--clients", action="store_true")
options, rest = parser.parse_known_args()

name, extras = ("clients", "dev,clients") if options.clients else ("test", "dev")
programs = prepare(name, "--editable", f".[{extras}]")
node_packages.install()
checks = [("ruff", "check"), ("ruff", "format", "--check"), ("mypy",), ("lint-imports",)]
for program, *arguments in checks if options.lint else ():
    if status := run(programs / program, *arguments):
        sys.exit(status)
sys.exit(run(programs / "python", "-m", "pytest", "--numprocesses=auto", "--dist=loadfile", *rest))
