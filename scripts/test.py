"""Runs the tests. Other arguments go to pytest."""

import argparse
import sys

import node_packages
from environment import CHECKOUT, prepare, run

# Its wrapper for Anthropic needs an older anthropic too.
OLD_SDK = (".", "langsmith==0.4.33", "anthropic<1", "openai", "langchain-openai", "numpy")
PLUGINS = ("pytest-asyncio", "pytest-rerunfailures", "pytest-timeout", "pytest-xdist")
TRACING = ("spans", "marker", "privacy", "langsmith")
CHECKS = [("ruff", "check"), ("ruff", "format", "--check"), ("mypy",), ("lint-imports",)]

parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
parser.add_argument("--lint", action="store_true", help="Run the static checks first.")
parser.add_argument("--clients", action="store_true", help="Add every SDK in docs/clients.md.")
parser.add_argument("--old-langsmith", action="store_true", help="Only tracing, on the oldest SDK.")
options, rest = parser.parse_known_args()

if options.old_langsmith:
    programs = prepare("old-langsmith", "--editable", *OLD_SDK, *PLUGINS)
    rest += [CHECKOUT / f"tests/stories/test_tracing_{part}.py" for part in TRACING]
else:
    name, extras = ("clients", "dev,clients") if options.clients else ("test", "dev")
    programs = prepare(name, "--editable", f".[{extras}]")
    node_packages.install()
for program, *arguments in CHECKS if options.lint else ():
    if status := run(programs / program, *arguments):
        sys.exit(status)
sys.exit(run(programs / "python", "-m", "pytest", "--numprocesses=auto", "--dist=loadfile", *rest))
