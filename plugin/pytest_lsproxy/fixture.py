"""The `lsproxy` fixture: this test's calls so far."""

from dataclasses import dataclass
from typing import Any

from lsproxy.protocol import Source
from lsproxy.routing import environment
from lsproxy.routing.attachment import Attachment


@dataclass(frozen=True)
class Call:
    """One call, redacted. `request` is its body, and `text` the model's reply with any stream
    joined. `cost` is what it cost when recorded, in US dollars, or None if that is unknown."""

    method: str
    url: str
    key: str
    source: Source
    status: int
    request: Any
    text: str
    model: str
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None


class Calls:
    def __init__(self, attachment: Attachment):
        self._attachment = attachment

    @property
    def calls(self) -> list[Call]:
        """In the order they began. Waits for any that are still being recorded."""
        return [Call(**summary) for summary in self._attachment.link.ask("calls")]

    @property
    def cost(self) -> float:
        """In US dollars, whether paid now or when recorded. An unknown price adds nothing."""
        return sum(call.cost or 0 for call in self.calls)

    def base_url(self, url: str) -> str:
        """A base URL that leads to `url`, for a client that ignores proxy settings."""
        return f"{environment.url(self._attachment.port)}/{url.split('://', 1)[-1]}"
