"""Where a recorded call may be sent again, and with which key.

A cassette and the settings may both come from a stranger's pull request. So a key goes only to its
provider's own exact hosts, or under a base URL that the user's own environment pairs it with.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from lsproxy import services
from lsproxy.cassettes.key import KEY_HEADERS
from lsproxy.providers import bodies
from lsproxy.providers.http import Request

# The key that an SDK sends to each base URL, by the variable that it usually comes from.
_KEY_FOR = {
    "OPENAI_BASE_URL": "OPENAI_API_KEY",
    "OPENAI_API_BASE": "OPENAI_API_KEY",
    "AZURE_OPENAI_ENDPOINT": "AZURE_OPENAI_API_KEY",
    "ANTHROPIC_BASE_URL": "ANTHROPIC_API_KEY",
    "ANTHROPIC_API_URL": "ANTHROPIC_API_KEY",
    "GOOGLE_GEMINI_BASE_URL": "GEMINI_API_KEY",
    "CO_API_URL": "CO_API_KEY",
    "GROQ_BASE_URL": "GROQ_API_KEY",
    "MISTRAL_BASE_URL": "MISTRAL_API_KEY",
    "LITELLM_PROXY_API_BASE": "LITELLM_PROXY_API_KEY",
    "OLLAMA_HOST": "OLLAMA_API_KEY",
    "OLLAMA_BASE_URL": "OLLAMA_API_KEY",
    "OLLAMA_API_BASE": "OLLAMA_API_KEY",
}
_TOKENS = ("ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_AD_TOKEN")
# No escapes and no dot segments, which a server could read as another path.
_PATH = re.compile(r"(/[A-Za-z0-9_@-][A-Za-z0-9_.:@-]*)+/?")
_QUERY = re.compile(r"[A-Za-z0-9_.=&-]*")
_KEY = re.compile(r"[!-~]+")


class Refused(Exception):
    """Why a call is not asked again."""


@dataclass
class Outgoing:
    scheme: str
    host: str
    port: int
    target: str
    variable: str  # that its key came from
    headers: dict[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    method: str = "POST"


def outgoing(request: Request, environ: Mapping[str, str]) -> Outgoing:
    """`environ` is the user's own, and never a file in the project. Raises `Refused`."""
    if not _PATH.fullmatch(request.path) or not _QUERY.fullmatch(request.query):
        raise Refused("the path or query has unusual characters")
    scheme, host, port, usual = _under_base_url(request, environ) or _at_provider(request, environ)
    provider = services.provider_with_key(usual)
    variable = next((v for v in (provider.keys if provider else [usual]) if _has(environ, v)), "")
    headers = {name: text for name, text in request.headers.items() if KEY_HEADERS.fullmatch(name)}
    headers |= {"host": services.plain_name(host, port), "content-type": "application/json"}
    if variable:
        key, name = environ[variable].strip(), provider.header if provider else "authorization"
        if not _KEY.fullmatch(key):
            raise Refused(f"{variable} has characters that no key has")
        if name == "authorization" or variable in _TOKENS or _speaks_openai(request, name):
            name, key = "authorization", f"Bearer {key}"
        headers[name] = key
    elif not services.is_loopback(host) and not (usual == "OLLAMA_API_KEY" and scheme == "http"):
        raise Refused(f"{usual} is not set")
    if variable and scheme != "https" and not services.is_loopback(host):
        raise Refused(f"{variable} would travel to {host} without TLS")
    target = f"{request.path}?{request.query}" if request.query else request.path
    body = b"".join(bodies.pieces(request.body))
    return Outgoing(scheme, host, port, target, variable, headers, body)


def _has(environ: Mapping[str, str], variable: str) -> bool:
    value = environ.get(variable, "")
    return bool(value.strip()) and services.PLACEHOLDER not in value


def _speaks_openai(request: Request, header: str) -> bool:
    """Gemini and Anthropic also serve OpenAI's format, where the key travels as OpenAI's does."""
    return header in ("x-goog-api-key", "x-api-key") and request.path.endswith(
        ("/chat/completions", "/embeddings")
    )


def _under_base_url(
    request: Request, environ: Mapping[str, str]
) -> tuple[str, str, int, str] | None:
    for variable, (host, port) in services.base_urls(environ).items():
        if variable not in _KEY_FOR or not host:
            continue
        if "anthropic-version" in request.headers and _KEY_FOR[variable] == "OPENAI_API_KEY":
            continue  # one gateway may serve both, each with its own key
        if request.host != services.recorded_name(host, port, (), environ):
            continue
        url = environ[variable].strip()
        parts = urlsplit(url if "//" in url else f"//{url}")
        # On a shared gateway, another path is another customer's.
        if request.path.startswith(f"{parts.path.rstrip('/')}/"):
            plain = parts.scheme == "http" or (not parts.scheme and variable == "OLLAMA_HOST")
            return "http" if plain else "https", host, port, _KEY_FOR[variable]
    return None


def _at_provider(request: Request, environ: Mapping[str, str]) -> tuple[str, str, int, str]:
    host = request.host
    provider = next((p for p in services.PROVIDERS if host in p.hosts and "*" not in host), None)
    if provider is None:
        raise Refused(
            f"{host} is neither a provider's own host nor under a base URL in your environment"
        )
    for variable, (elsewhere, _) in services.base_urls(environ).items():
        if (
            _KEY_FOR.get(variable) == provider.keys[0]
            and services.provider_at(elsewhere) != provider
        ):
            raise Refused(f"{variable} says that {provider.keys[0]} is not for {host}")
    return "https", host, 443, provider.keys[0]
