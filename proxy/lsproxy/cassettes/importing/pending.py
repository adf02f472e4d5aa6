"""Other recorders' files that hold LLM calls which have not been imported."""

import os
import re
from pathlib import Path

from lsproxy.services import address, provider_at

_URI = re.compile(r"""uri"?: "?(https?://[^\s"]+)""")


def waiting(cassettes: Path) -> list[Path]:
    found = []
    for folder, _, names in os.walk(cassettes):
        for path in (Path(folder, name) for name in names if name.endswith((".yaml", ".yml"))):
            uris = _URI.findall(path.read_text("latin-1"))
            if any(provider_at(address(uri, 443)[0]) for uri in uris):
                found.append(path)
    return sorted(found)
