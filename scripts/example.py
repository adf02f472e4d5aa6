"""Replays the example from its committed cassettes. Any arguments go to pytest."""

import sys

from environment import prepare, run

programs = prepare("example", "--editable", ".", "openai")
pytest = (programs / "python", "-m", "pytest", "--lsproxy-mode=replay")
sys.exit(run(*pytest, "examples/support_agent", *sys.argv[1:]))
