"""One LangSmith, reached through the SDK's public client, and its failures in two kinds."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from urllib.parse import urlsplit

import orjson
import requests
import zstandard
from langsmith import Client
from langsmith.utils import LangSmithError, LangSmithNotFoundError
from urllib3.util import Retry

from lsproxy.records import Destination

T = TypeVar("T")
R = TypeVar("R")

THREADS = 8
IDS_IN_A_URL = 50
_TIMEOUT = 10  # seconds
_SLOWEST_LINK = 100_000  # bytes a second
_PAUSES = (0.2, 0.8)
_OUR_FAULT = {400, 404, 409, 413, 422}


class Trouble(Exception):
    """The text is the cause, as a clause."""


class Refused(Trouble):
    """LangSmith will not take this, and may take something else."""

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


class Unavailable(Trouble):
    """LangSmith takes nothing at present."""


class Service:
    """Thread-safe. Once unavailable it fails at once, until `revive` lets it try again."""

    def __init__(self, destination: Destination | None, key: str) -> None:
        self._options: dict[str, Any] = {
            name: value for name, value in (destination or {}).items() if name != "key_hash"
        }
        self._key = key
        self._client: Client | None = None
        self._host = "LangSmith"
        self._connecting = threading.Lock()
        self._outage: str | None = None
        self._rest, self._rested = 1.0, 0.0
        self.stumbled = False  # a request failed, and may have arrived all the same
        self.batch_items, self.batch_bytes, self._compress = 100, 20 * 2**20, False

    @property
    def resting(self) -> bool:
        return self._outage is not None

    def revive(self, now: bool) -> None:
        if self._outage and (now or time.monotonic() >= self._rested):
            self._outage, self._rest = None, min(self._rest * 2, 30)

    def call(self, request: Callable[[Client], R]) -> R:
        with self._connecting:
            client = self._client = self._client or self._attempt(self._connect)
        return self._attempt(lambda: request(client))

    def get(self, path: str, **query: Any) -> Any:
        """Plain data, where the SDK's own method would build a model of every row."""
        return self.call(
            lambda client: orjson.loads(
                client.request_with_retries("GET", path, params=query).content
            )
        )

    def ingest(self, form: bytes, content_type: str) -> None:
        # `Client.multipart_ingest` carries no feedback, and hides a 409 from its caller.
        headers = {"Content-Type": content_type}
        if self._compress:
            form = zstandard.compress(form, 1)
            headers["Content-Encoding"] = "zstd"
        timeout = _TIMEOUT + len(form) / _SLOWEST_LINK
        self.call(
            lambda client: client.request_with_retries(
                "POST", "/runs/multipart", data=form, headers=headers, timeout=timeout
            )
        )

    def _connect(self) -> Client:
        options: dict[str, Any] = self._options | {
            "api_key": self._key,
            "auto_batch_tracing": False,
            "retry_config": Retry(total=0, read=False, respect_retry_after_header=False),
            "timeout_ms": _TIMEOUT * 1000,
        }
        # `Client.info` would take a failure for an old server, and remember that.
        first = Client(**options)
        self._host = urlsplit(first.api_url).netloc.rpartition("@")[2] or self._host
        info = first.request_with_retries("GET", "/info").json()
        limits = info.get("batch_ingest_config") or {}
        self.batch_items = limits.get("size_limit") or self.batch_items
        self.batch_bytes = limits.get("size_limit_bytes") or self.batch_bytes
        self._compress = bool((info.get("instance_flags") or {}).get("zstd_compression_enabled"))
        return Client(**options, info=info, session=first.session)

    def _attempt(self, request: Callable[[], R]) -> R:
        pauses = list(_PAUSES)
        while self._outage is None:
            try:
                return request()
            except (LangSmithError, ValueError, TypeError, AttributeError, OSError) as error:
                status, cause, pause = self._explain(error)
            if status in _OUR_FAULT and self._client:
                raise Refused(status, cause)
            self.stumbled = True
            if pause is not None and pauses and pause <= 1:
                time.sleep(max(pause, pauses.pop(0)))
            else:
                self._rested = time.monotonic() + max(self._rest, pause or 0)
                self._outage = cause
                raise Unavailable(cause)
        raise Unavailable(self._outage)

    def _explain(self, error: Exception) -> tuple[int, str, float | None]:
        """The status, the cause, and the least pause before another try if one may help."""
        chain = list(_chain(error))
        for link in chain:
            if isinstance(link, requests.HTTPError) and link.response is not None:
                status, detail = link.response.status_code, link.response.text
                with contextlib.suppress(ValueError, KeyError, TypeError):
                    detail = str(orjson.loads(detail)["detail"])
                cause = f"{self._host} answered {status} ({self._brief(detail)})"
                if status in (401, 403):
                    cause += "; check LANGSMITH_API_KEY, LANGSMITH_ENDPOINT and the workspace"
                after = link.response.headers.get("retry-after", "")
                passing = status in (408, 429) or status >= 500
                return status, cause, (int(after) if after.isdecimal() else 0) if passing else None
        if isinstance(error, LangSmithNotFoundError):
            return 404, str(error), None
        if any(isinstance(link, requests.Timeout | TimeoutError) for link in chain):
            return 0, f"{self._host} gave no answer in {_TIMEOUT} s", None
        if any(isinstance(link, requests.ConnectionError) for link in chain):
            return 0, f"{self._host} cannot be reached ({self._brief(str(chain[-1]))})", 0
        return 0, f"{self._host} is not usable as LangSmith ({self._brief(str(chain[-1]))})", None

    def _brief(self, text: str) -> str:
        return (text.replace(self._key, "***") if self._key else text)[:160]


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))


def chunks(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def refusal_of(request: Callable[[], object], status: int | None = None) -> Refused | None:
    """Returns the refusal, if it has this status, so that the next request is made outside an
    `except` block. Inside one, an error from the SDK's threads loses its cause."""
    try:
        request()
    except Refused as refusal:
        if status not in (None, refusal.status):
            raise
        return refusal
    return None


def sift(send: Callable[[Sequence[T]], object], items: Sequence[T]) -> Iterator[tuple[T, Refused]]:
    """Sends `items` together, or by halves when they are refused. Yields those refused alone."""
    if refusal := refusal_of(lambda: send(items)):
        if len(items) == 1:
            yield items[0], refusal
        else:
            for half in chunks(items, (len(items) + 1) // 2):
                yield from sift(send, half)
