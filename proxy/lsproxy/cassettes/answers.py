"""A response as a cassette keeps it, with what it said and cost."""

import time

from lsproxy.cassettes.cassette import Answer, Spend, timestamp
from lsproxy.providers import formats, prices
from lsproxy.providers.http import Request, Response


def answer_of(
    request: Request,
    response: Response,
    *,
    recorded: str = "",
    timing: tuple[int, ...] = (),
    own_key: bool = False,
) -> Answer:
    """Both are redacted. `recorded` is now, unless given."""
    usage: Spend | None = None
    says = ""
    if response.status < 300 and (conversation := formats.read(request, response)):
        used = conversation.usage
        usage = {
            "model": conversation.model,
            "input_tokens": used.input_tokens if used else None,
            "output_tokens": used.output_tokens if used else None,
            "cost": prices.cost(conversation),
        }
        if response.body.kind != "json":
            says = "\n".join(reply.text for reply in conversation.replies if reply.text)
    recorded = recorded or timestamp(time.time())
    return Answer(response, recorded, timing, usage, says, own_key)
