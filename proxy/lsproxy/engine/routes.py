"""What becomes of a request, by where it is going."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from lsproxy import services
from lsproxy.settings import Settings

_MOST_SERVERS = 4096

# LangSmith and package hosts.
_UNREAD = (
    *("smith.langchain.com", "*.smith.langchain.com"),
    *("pypi.*", "*.pypi.*", "*.pythonhosted.*", "*.npmjs.*", "*.yarnpkg.*", "conda.*"),
    *("*.anaconda.*", "crates.*", "*.crates.*", "*.golang.*", "rubygems.*"),
)
_LANGSMITH_VARIABLES = ("LANGSMITH_ENDPOINT", "LANGCHAIN_ENDPOINT")
# What an SDK cannot work without. Never a model's weights.
_LOOKUP = re.compile(
    r"openaipublic\.blob\.core\.windows\.net/(encodings|gpt-2)/.+"
    r"|huggingface\.co/api/models/[^/]+(/[^/]+)?(/(revision|tree)/.+)?"
    r"|huggingface\.co/(?!datasets/|spaces/)[^/]+(/[^/]+)?/resolve/.+/"
    r"((tokenizer|tokenizer_config|special_tokens_map|added_tokens|config|vocab|tekken)\.json"
    r"|(vocab|merges)\.txt|(tokenizer|spiece|sentencepiece\.bpe)\.model|[^/]+\.tiktoken"
    r"|chat_template\.(jinja|json))"
    r"|raw\.githubusercontent\.com/BerriAI/litellm/main/.+\.json"
)
# Random from run to run and of no use to a test, so answered here.
_TELEMETRY = re.compile(r"api\.openai\.com/v1/traces/ingest")


@dataclass(frozen=True)
class Server:
    """`recorded` has all its calls recorded. `other` is read, and only LLM calls are."""

    kind: Literal["recorded", "other", "unread"]
    name: str


class Routes:
    def __init__(self, settings: Settings, environ: Mapping[str, str]):
        self._settings, self._environ = settings, environ
        self._servers: dict[tuple[str, int], Server] = {}

    def server(self, host: str, port: int) -> Server:
        if (host, port) not in self._servers:
            if len(self._servers) >= _MOST_SERVERS:
                self._servers.clear()
            self._servers[host, port] = self._classify(host, port)
        return self._servers[host, port]

    def _classify(self, host: str, port: int) -> Server:
        plain = services.plain_name(host, port)
        if services.matching(self._settings.ignore_hosts, host, port):
            return Server("unread", plain)
        if name := services.recorded_name(host, port, self._settings.hosts, self._environ):
            return Server("recorded", name)
        endpoints = (self._environ.get(name, "") for name in _LANGSMITH_VARIABLES)
        unread = (
            services.is_loopback(host)
            or services.matching(_UNREAD, host, port)
            or any(services.address(url, 443) == (host, port) for url in endpoints)
        )
        return Server("unread" if unread else "other", plain)


def is_lookup(method: str, host: str, path: str) -> bool:
    return method in ("GET", "HEAD") and _LOOKUP.fullmatch(host + path) is not None


def is_telemetry(host: str, path: str) -> bool:
    return _TELEMETRY.fullmatch(host + path) is not None
