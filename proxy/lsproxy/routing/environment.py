"""The variables that send a process's clients through an engine, and their undoing."""

import importlib.util
import json
import os
import shutil
from collections.abc import Mapping, MutableMapping

from lsproxy import services
from lsproxy.protocol import Trust
from lsproxy.routing import node, placeholders
from lsproxy.routing.trust import BUNDLE, FILE_VARIABLES
from lsproxy.settings import Settings

Changes = dict[str, str | None]  # None unsets a variable

PROXY_VARIABLES = ("https_proxy", "http_proxy", "all_proxy", "no_proxy")
# What the changed variables were, so that an engine started under another finds the real way out.
ORIGINAL = "LSPROXY_ORIGINAL"
# httpx 0.28 cannot build a client with [::1] here.
_LOOPBACK = "localhost,127.0.0.1,::1"

# Each side request is one that a replay would otherwise need, or wait for.
_QUIET = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def url(port: int) -> str:
    return f"http://127.0.0.1:{port}"


def routing(
    port: int, trust: Trust, environ: Mapping[str, str], no_proxy: str = "", *, here: bool = False
) -> Changes:
    """`environ` is the user's own. `here` if the clients are those installed in this Python."""
    proxies = dict.fromkeys(("https_proxy", "http_proxy", "wss_proxy", "ws_proxy"), url(port))
    # A file wins over the folder and is slower to load, but litellm reads nothing else.
    as_file = not here or importlib.util.find_spec("litellm")
    return {
        **both_cases({**proxies, "no_proxy": no_proxy, "all_proxy": None}),
        **dict.fromkeys(("grpc_proxy", "no_grpc_proxy")),
        **{name: environ.get(name, value) for name, value in _QUIET.items()},
        # With no cache, tiktoken asks every time, so its files are recorded for a fresh clone.
        # The weaker variable does it, as LlamaIndex uses its own copy if the other is unset.
        "TIKTOKEN_CACHE_DIR": None,
        "DATA_GYM_CACHE_DIR": "",
        "SSL_CERT_FILE": os.path.join(trust["folder"], BUNDLE) if as_file else None,
        "SSL_CERT_DIR": trust["folder"],
        **dict.fromkeys(FILE_VARIABLES, os.path.join(trust["folder"], BUNDLE)),
        "LSPROXY_URL": url(port),
        **node.variables(environ),
    }


def both_cases(changes: Mapping[str, str | None]) -> Changes:
    """Python prefers the lower-case names, and other programs read only the upper."""
    return {case(name): changes[name] for name in changes for case in (str.lower, str.upper)}


def no_proxy_for(settings: Settings, environ: Mapping[str, str]) -> str:
    """A test's own servers are dialled directly, unless a model may be served on loopback too."""
    named = [services.address(host, 0) for host in settings.hosts]
    named += services.base_urls(environ).values()
    local_model = (
        any(services.is_loopback(host) for host, _ in named)
        or services.OLLAMA in placeholders.recorded(settings)
        or importlib.util.find_spec("ollama")
        or shutil.which("ollama")
    )
    return "" if local_model else _LOOPBACK


def undoable(changes: Changes, environ: Mapping[str, str]) -> Changes:
    """`environ` is the user's own."""
    before = {name: environ.get(name) for name in changes if not services.is_secret_variable(name)}
    return {**changes, ORIGINAL: json.dumps(before)}


def undoing(environ: Mapping[str, str]) -> Changes:
    """What takes any routing, and any placeholder, out of `environ`."""
    if ORIGINAL not in environ:
        return {}
    held = [name for name, value in environ.items() if services.PLACEHOLDER in value]
    return {**dict.fromkeys(held), **json.loads(environ[ORIGINAL]), ORIGINAL: None}


def own(environ: Mapping[str, str]) -> dict[str, str]:
    """The user's own environment."""
    apply(undoing(environ), copy := dict(environ))
    return copy


def apply(changes: Mapping[str, str | None], environ: MutableMapping[str, str]) -> None:
    for name, value in changes.items():
        if value is None:
            environ.pop(name, None)
        else:
            environ[name] = value
