"""The scope of a Jest or Vitest test, from the label that Node's preload gives its calls."""

import json
import os
import re
from pathlib import Path
from urllib.parse import unquote

from lsproxy.engine.exchange import Exchange
from lsproxy.errors import LsproxyError
from lsproxy.protocol import Scope

HEADER = "lsproxy-test"
# langsmith/jest ends each title with a random id.
_RANDOM_ID = re.compile(r", test_id=[\da-f-]+$")
# Numbered tests are cases of one, so those that sample on purpose do not borrow from each other.
_NUMBER = re.compile(r" (\d+)$")


def label_of(exchange: Exchange) -> str | None:
    return exchange.headers.get(HEADER) or exchange.connection.tunnel_headers.get(HEADER)


def scope_of(label: str, command: Scope, root: Path) -> Scope:
    """A label also says which run of its file this is, so a file that runs again starts afresh."""
    try:
        _, file, *titles = json.loads(unquote(label))
        path = Path(os.path.relpath(os.path.realpath(file), os.path.realpath(root))).as_posix()
        name = _NUMBER.sub(r"[\1]", _RANDOM_ID.sub("", "::".join(titles)))
    except (ValueError, TypeError, RecursionError):
        raise LsproxyError(f"The {HEADER} header is lsproxy's own. Do not set it.") from None
    return {
        "name": f"@run/{path}::{name or '@file'}",
        "shared": not name,
        "command": command["command"],
    }
