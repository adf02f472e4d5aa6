"""The variables that route Node, whose clients ignore the proxy variables. See `preload/`."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from lsproxy.routing import placeholders

PRELOAD = Path(__file__).with_name("preload") / "index.cjs"
_LANGSMITH_KEYS = {"LANGSMITH_API_KEY", "LANGCHAIN_API_KEY"}


def variables(environ: Mapping[str, str]) -> dict[str, str | None]:
    """`environ` is the user's own. Ours is the first preload, so that theirs are routed too."""
    option = '--require "{}"'.format(re.sub(r'["\\]', r"\\\g<0>", str(PRELOAD)))
    return {
        "NODE_OPTIONS": f"{option} {environ.get('NODE_OPTIONS', '')}".rstrip(),
        "LSPROXY_NODE_OPTION": option,
        "LSPROXY_LANGSMITH": None if _may_load_langsmith_key(environ) else "local",
    }


def guarded_path(environ: Mapping[str, str]) -> dict[str, str]:
    """For a command that may replace NODE_OPTIONS before any Node has started."""
    if os.name == "nt" or not shutil.which("node") or "PATH" not in environ:
        return {}
    return {"PATH": f"{PRELOAD.with_name('bin')}:{environ['PATH']}"}


def _may_load_langsmith_key(environ: Mapping[str, str]) -> bool:
    """From a .env file or a profile, after the preload has looked in the environment."""
    profile = environ.get("LANGSMITH_CONFIG_FILE") or os.path.expanduser("~/.langsmith/config.json")
    in_files = placeholders.defined_in(placeholders.env_files(Path.cwd()))
    return bool(in_files & _LANGSMITH_KEYS) or os.path.exists(profile)
