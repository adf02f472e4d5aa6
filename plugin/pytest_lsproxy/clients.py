"""What two libraries need in order to reach the proxy, and which no variable can tell them."""

import functools
import inspect
import os
import sys
from types import ModuleType

from pytest_lsproxy.tracing.imports import after_import


def route() -> None:
    """Once the environment points at the engine."""
    if connector := sys.modules.get("aiohttp.connector"):
        _trust_again(connector)
    _watch_for_aiohttp()


def flush() -> None:
    """openai-agents sends its last traces at exit, and would retry a proxy that has gone."""
    if flush_traces := getattr(sys.modules.get("agents.tracing"), "flush_traces", None):
        flush_traces()


@functools.cache
def _watch_for_aiohttp() -> None:
    after_import({"aiohttp.client": _heed_the_environment})


def _trust_again(connector: ModuleType) -> None:
    """aiohttp settles what it trusts at import, which an earlier plugin may have caused."""
    if context := getattr(connector, "_SSL_CONTEXT_VERIFIED", None):
        context.load_verify_locations(capath=os.environ["SSL_CERT_DIR"])


def _heed_the_environment(client: ModuleType) -> None:
    """Only the default changes: a session made with `trust_env=False` still dials directly."""
    if defaults := inspect.unwrap(client.ClientSession.__init__).__kwdefaults__:
        defaults["trust_env"] = True
