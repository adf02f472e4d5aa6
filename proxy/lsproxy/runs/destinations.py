"""Whether and where results go, and what to say when they did not. It does not load the SDK."""

import hashlib
from collections.abc import Mapping

from lsproxy.errors import printable
from lsproxy.records import Destination, Run
from lsproxy.services import langsmith_variable

NO_KEY = "LANGSMITH_API_KEY is not set"
NOT_TRACKED = "LANGSMITH_TEST_TRACKING is false"


def variable(environ: Mapping[str, str], name: str) -> str:
    """Without the quotes that an env file may have left on it."""
    return langsmith_variable(environ, name).strip().strip("\"'")


def tracked(environ: Mapping[str, str]) -> bool:
    return variable(environ, "TEST_TRACKING").lower() not in ("false", "0", "no", "off")


def key_hash(api_key: str) -> str:
    return hashlib.sha256(api_key.encode()).hexdigest()[:16]


def identity(destination: Destination | None) -> tuple[str, ...]:
    if destination is None:
        return ()
    return destination["api_url"], destination["key_hash"], destination.get("workspace_id") or ""


def problem(run: Run, unsent: int, cause: str) -> str:
    """The one line for `UploadStatus.problem`."""
    cause = printable(" ".join(cause.split()).rstrip("."))
    command = f"lsproxy upload {run['id'][:13]}"
    if not unsent:
        return cause and f"Every test was sent to LangSmith, but {cause}. To finish: {command}"
    tests, them = ("1 test was", "it") if unsent == 1 else (f"{unsent} tests were", "them")
    return f"{tests} not sent to LangSmith: {cause}. To send {them} from the run log: {command}"
