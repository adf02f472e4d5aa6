"""One recorded kind of request, and what came of it."""

import time
from dataclasses import dataclass, field

from lsproxy.cassettes.cassette import Answer
from lsproxy.protocol import CallSummary, Source
from lsproxy.providers.http import Request


@dataclass(slots=True)
class Call:
    """`request` and `answer` are redacted. Times are seconds since the epoch."""

    request: Request
    key: str
    source: Source = "miss"
    answer: Answer | None = None
    status: int = 0
    started: float = field(default_factory=time.time)
    first_byte: float = 0
    ended: float = 0

    @property
    def replayed(self) -> bool:
        return self.source in ("hit", "borrowed")

    def summary(self) -> CallSummary:
        from lsproxy.providers import formats

        request, answer = self.request, self.answer
        conversation = formats.read(request, answer.response if answer else None)
        usage = answer.usage if answer else None
        query = f"?{request.query}" if request.query else ""
        return {
            "method": request.method,
            "url": f"{request.scheme}://{request.host}{request.path}{query}",
            "key": self.key,
            "source": self.source,
            "status": self.status,
            "request": request.body.value,
            "text": conversation.replies[0].text if conversation and conversation.replies else "",
            "model": conversation.model if conversation else "",
            "input_tokens": usage["input_tokens"] if usage else None,
            "output_tokens": usage["output_tokens"] if usage else None,
            "cost": usage["cost"] if usage else None,
        }
