"""Which hosts are LLM providers, and which environment variables say how to reach them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import unquote_plus, urlsplit

PLACEHOLDER = "lsproxy-placeholder"
# One file in this folder of the cassettes for each key variable that a recording was made with.
KEYS_FOLDER = ".keys"
OLLAMA_PORT = 11434
OLLAMA = "OLLAMA_HOST"
GOOGLE_FILE = "GOOGLE_APPLICATION_CREDENTIALS"
TIKTOKEN_CACHES = ("TIKTOKEN_CACHE_DIR", "DATA_GYM_CACHE_DIR")


@dataclass(frozen=True)
class Provider:
    hosts: tuple[str, ...]
    keys: tuple[str, ...]  # the usual variable first, then its aliases
    header: str = "authorization"
    key_files: tuple[str, ...] = ()  # where its SDK looks when no variable is set
    key_prefix: str = ""
    together: tuple[str, ...] = ()  # a key is of no use without these
    elsewhere: tuple[str, ...] = ()  # variables that lead a cloud's SDK to other credentials
    account: tuple[str, ...] = ()  # variables that are no secret, and end up in the address


_AZURE_ACCOUNT = (
    *("AZURE_OPENAI_ENDPOINT", "OPENAI_API_VERSION", "AZURE_OPENAI_API_VERSION"),
    *("AZURE_API_BASE", "AZURE_API_VERSION"),
)
# Azure's other way in, with a token from Microsoft Entra.
ENTRA = Provider(
    (),
    ("AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_FEDERATED_TOKEN_FILE"),
    key_files=("~/.azure",),
    together=("AZURE_CLIENT_ID", "AZURE_TENANT_ID"),
    elsewhere=("AZURE_CLIENT_ID", "AZURE_CONFIG_DIR", "IDENTITY_ENDPOINT", "MSI_ENDPOINT"),
    account=_AZURE_ACCOUNT,
)

PROVIDERS = (
    Provider(("api.openai.com", "*.api.openai.com"), ("OPENAI_API_KEY",)),
    Provider(
        ("*.openai.azure.com", "*.ai.azure.com", "*.cognitiveservices.azure.com"),
        ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_API_KEY"),
        "api-key",
        account=_AZURE_ACCOUNT,
    ),
    ENTRA,
    Provider(
        ("api.anthropic.com",),
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "x-api-key",
        key_files=("~/.config/anthropic", "$ANTHROPIC_CONFIG_DIR"),
    ),
    Provider(
        ("generativelanguage.googleapis.com",),
        ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
        "x-goog-api-key",
    ),
    Provider(
        ("*aiplatform.googleapis.com", "aiplatform.*.googleapis.com"),
        (GOOGLE_FILE,),
        key_files=(
            "~/.config/gcloud/application_default_credentials.json",
            "$APPDATA/gcloud/application_default_credentials.json",
        ),
        elsewhere=("CLOUDSDK_CONFIG", "K_SERVICE", "CLOUD_RUN_JOB"),
        account=(
            *("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "GOOGLE_GENAI_USE_VERTEXAI"),
            *("GOOGLE_GENAI_USE_ENTERPRISE", "ANTHROPIC_VERTEX_PROJECT_ID", "CLOUD_ML_REGION"),
            *("VERTEXAI_PROJECT", "VERTEXAI_LOCATION"),
        ),
    ),
    Provider(
        ("bedrock*.amazonaws.com", "bedrock*.api.aws"),
        (
            *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
            *("AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
        ),
        key_files=("~/.aws/credentials", "~/.aws/config"),
        together=("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
        elsewhere=(
            *("AWS_PROFILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_ROLE_ARN"),
            *("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
        ),
        account=("AWS_DEFAULT_REGION", "AWS_REGION", "AWS_REGION_NAME"),
    ),
    Provider(("api.mistral.ai", "codestral.mistral.ai"), ("MISTRAL_API_KEY",)),
    Provider(("api.cohere.com", "api.cohere.ai"), ("CO_API_KEY", "COHERE_API_KEY")),
    Provider(
        ("router.huggingface.co", "api-inference.huggingface.co", "*.endpoints.huggingface.cloud"),
        ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HUGGINGFACEHUB_API_TOKEN"),
        key_files=("~/.cache/huggingface/token", "$HF_HOME/token", "$HF_TOKEN_PATH"),
        key_prefix="hf_",
    ),
    Provider(("openrouter.ai",), ("OPENROUTER_API_KEY",)),
    Provider(("api.groq.com",), ("GROQ_API_KEY",)),
    Provider(("api.together.xyz", "api.together.ai"), ("TOGETHER_API_KEY",)),
    Provider(("api.fireworks.ai",), ("FIREWORKS_API_KEY",)),
    Provider(("api.deepseek.com",), ("DEEPSEEK_API_KEY",)),
    Provider(("api.x.ai",), ("XAI_API_KEY",)),
    Provider(("api.perplexity.ai",), ("PERPLEXITY_API_KEY",)),
    Provider(("api.cerebras.ai",), ("CEREBRAS_API_KEY",)),
    Provider(("api.voyageai.com",), ("VOYAGE_API_KEY",)),
    Provider(("integrate.api.nvidia.com",), ("NVIDIA_API_KEY",)),
    Provider(("api.portkey.ai",), ("PORTKEY_API_KEY",), "x-portkey-api-key"),
    Provider(("ai-gateway.vercel.sh",), ("AI_GATEWAY_API_KEY",)),
    Provider(("ollama.com",), ("OLLAMA_API_KEY",)),
)

ACCOUNT_VARIABLES = frozenset(name for provider in PROVIDERS for name in provider.account)

# Where two name one server, the first gives it its name.
BASE_URL_VARIABLES = (
    "OPENAI_BASE_URL",
    "OPENAI_API_BASE",
    "AZURE_OPENAI_ENDPOINT",
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_API_URL",
    "GOOGLE_GEMINI_BASE_URL",
    "GOOGLE_VERTEX_BASE_URL",
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    "CO_API_URL",
    "GROQ_BASE_URL",
    "MISTRAL_BASE_URL",
    "LITELLM_PROXY_API_BASE",
    OLLAMA,
    "OLLAMA_BASE_URL",
    "OLLAMA_API_BASE",
)

_SECRET_VARIABLE = re.compile(
    r"(?i)(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|COOKIE|AUTHORIZATION"
    r"|(^|_)(KEYS|PASS|PAT|AUTH|ACCESS_KEY_ID|KEY_BASE)|_PWD)(_?\d+)?$"
    r"|(API_?KEY|_TOKEN|_SECRET|_PASSWORD)_(?!.*(FILE|PATH|DIR|URL|NAME|ID|ARN|TYPE|HEADER|ENV)$)"
)
_URL_PASSWORD = re.compile(r"://[^/@:\s]*:([^/@\s]+)@")
_LOOPBACK = re.compile(r"(.+\.)?localhost|127\.\d+\.\d+\.\d+|0\.0\.0\.0|::1?|::ffff:127\..+")


@lru_cache(maxsize=1024)
def provider_at(host: str) -> Provider | None:
    return next((p for p in PROVIDERS if any(fnmatchcase(host, h) for h in p.hosts)), None)


def provider_with_key(variable: str) -> Provider | None:
    return next((provider for provider in PROVIDERS if variable in provider.keys), None)


def langsmith_variable(environ: Mapping[str, str], name: str) -> str:
    """One of LangSmith's settings, under either of its prefixes."""
    values = (environ.get(f"{prefix}_{name}", "") for prefix in ("LANGSMITH", "LANGCHAIN"))
    return next((value for value in values if value.strip()), "")


def is_secret_variable(name: str) -> bool:
    return _SECRET_VARIABLE.search(name) is not None


def is_account_setting(name: str, value: str) -> bool:
    """Whether a value may be committed, and set from there: an address must be the provider's."""
    if name.endswith(("_ENDPOINT", "_BASE")):
        match = re.fullmatch(r"https://([a-zA-Z\d.-]+)(/[\w./-]*)?", value)
        provider = match and provider_at(match[1].lower())
        return bool(provider and name in provider.account)
    return re.fullmatch(r"[\w-]{1,100}", value, re.ASCII) is not None


def url_passwords(text: str) -> list[str]:
    return [unquote_plus(each) for each in _URL_PASSWORD.findall(text)] if "://" in text else []


def is_loopback(host: str) -> bool:
    return _LOOPBACK.fullmatch(host) is not None


def matching(patterns: Iterable[str], host: str, port: int) -> str | None:
    """The first of `hosts` or `ignore_hosts` that names this server."""
    for pattern in patterns:
        name, wanted = address(pattern, 0)
        same = is_loopback(host) if is_loopback(name) else fnmatchcase(host, name)
        if same and wanted in (0, port):
            return pattern
    return None


def recorded_name(
    host: str, port: int, hosts: Iterable[str], environ: Mapping[str, str]
) -> str | None:
    """What a server is called in cassettes, if all its calls are recorded."""
    pattern = matching(hosts, host, port)
    variable = next(
        (name for name, at in base_urls(environ).items() if _same_server(at, (host, port))), None
    )
    if not is_loopback(host):
        return plain_name(host, port) if pattern or variable or provider_at(host) else None
    if pattern:
        return pattern
    if variable:
        variable = OLLAMA if variable.startswith("OLLAMA") else variable
        return "$" + variable.replace("OPENAI_API_BASE", "OPENAI_BASE_URL")
    return f"${OLLAMA}" if port == OLLAMA_PORT else None


def plain_name(host: str, port: int) -> str:
    host = f"[{host}]" if ":" in host else host
    return host if port in (80, 443) else f"{host}:{port}"


def base_urls(environ: Mapping[str, str]) -> dict[str, tuple[str, int]]:
    return {
        name: address(environ[name], OLLAMA_PORT if name == OLLAMA else 443)
        for name in BASE_URL_VARIABLES
        if environ.get(name)
    }


def address(url: str, default_port: int) -> tuple[str, int]:
    """The host and port of a URL or a bare `host:port`; no host if it is neither."""
    try:
        parts = urlsplit(url.strip() if "//" in url else f"//{url.strip()}")
        usual = {"http": 80, "https": 443}.get(parts.scheme, default_port)
        return (parts.hostname or "").rstrip("."), parts.port or usual
    except ValueError:
        return "", default_port


def _same_server(one: tuple[str, int], other: tuple[str, int]) -> bool:
    return one == other or (one[1] == other[1] and is_loopback(one[0]) and is_loopback(other[0]))
