"""Where the user's certificate authority lives, and what clients are told to trust."""

import contextlib
import hashlib
import importlib.util
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from lsproxy.protocol import Trust

BUNDLE = "bundle.pem"
FILE_VARIABLES = (
    "REQUESTS_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
)


def home(environ: Mapping[str, str]) -> Path:
    usual = {
        "win32": environ.get("LOCALAPPDATA") or "~/AppData/Local",
        "darwin": "~/Library/Application Support",
    }.get(sys.platform, "~/.local/share")
    return Path(
        os.path.abspath(os.path.expanduser(environ.get("XDG_DATA_HOME") or usual)), "lsproxy"
    )


def trust_for(environ: Mapping[str, str]) -> Trust:
    """The folder's name changes whenever what it should hold does, so it is never rebuilt."""
    named = [environ.get(name, "") for name in ("SSL_CERT_FILE", *FILE_VARIABLES)]
    named += environ.get("SSL_CERT_DIR", "").split(os.pathsep)
    if (certifi := importlib.util.find_spec("certifi")) and certifi.origin:
        named.append(os.path.join(os.path.dirname(certifi.origin), "cacert.pem"))
    stamps = {}
    for path in map(os.path.abspath, filter(None, named)):
        with contextlib.suppress(OSError):
            found = os.stat(path)
            stamps[path] = found.st_mtime_ns, found.st_size
    name = hashlib.sha256(ascii(stamps).encode()).hexdigest()[:16]
    ours = home(environ)
    return {"home": str(ours), "folder": str(ours / "trust" / name), "sources": list(stamps)}
