"""Which recorded calls can be asked again, and what that should cost."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from lsproxy import services
from lsproxy.cassettes.catalog import Broken
from lsproxy.cassettes.key import key_of
from lsproxy.cassettes.redaction import REDACTED
from lsproxy.cassettes.review.selection import Query, select
from lsproxy.cassettes.review.transcript import Transcript
from lsproxy.cassettes.store import Store
from lsproxy.drift.destinations import Outgoing, Refused, outgoing
from lsproxy.providers import prices, state
from lsproxy.providers.conversation import Usage

_CHARACTERS_PER_TOKEN = 4
# A gateway would send its own key to the first two. The last runs tools that may change things.
_REACHING_OUT = ("api_base", "base_url", "mcp_servers")


@dataclass(frozen=True)
class Recording:
    scope: str
    folder: str
    key: str
    position: int


@dataclass
class Question:
    """One distinct request, asked once however many tests and answers share it."""

    identity: str
    route: str  # its host, and the variable that holds the key
    estimate: float | None  # US dollars
    recordings: list[Recording]


@dataclass
class Survey:
    questions: list[Question] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    broken: list[Broken] = field(default_factory=list)


def survey(store: Store, query: Query, environ: Mapping[str, str]) -> Survey:
    def consider(call: Transcript) -> Question | str:
        try:
            sent = prepared(call, environ)
        except Refused as refusal:
            return str(refusal)
        route = services.plain_name(sent.host, sent.port)
        route += f" with {sent.variable}" if sent.variable else ""
        recording = Recording(call.cassette.scope, call.folder, call.cassette.key, call.position)
        return Question(key_of(call.request), route, cost(call), [recording])

    found, broken = select(store, query, consider)
    result = Survey(broken=broken)
    distinct: dict[str, Question] = {}
    for question in found:
        if isinstance(question, str):
            result.skipped[question] += 1
        elif distinct.setdefault(question.identity, question) is not question:
            distinct[question.identity].recordings += question.recordings
    for question in distinct.values():
        if question.estimate is None and store.settings.max_spend is not None:
            reason = "the model's price is unknown, so max_spend could not be kept"
            result.skipped[reason] += len(question.recordings)
        else:
            result.questions.append(question)
    return result


def prepared(call: Transcript, environ: Mapping[str, str]) -> Outgoing:
    """Raises `Refused`."""
    request = call.request
    if not state.is_stateless(request):
        raise Refused("the call reads or changes something on the provider's side")
    if not call.conversation:
        raise Refused("it is neither a chat nor an embeddings call")
    if call.answer.response.status >= 300:
        raise Refused("the recorded answer is an error")
    body, tools = request.body.value, call.conversation.tools
    if any(name in body for name in _REACHING_OUT) or any(
        type(tool) is dict and tool.get("type") == "mcp" for tool in tools
    ):
        raise Refused("the call has the provider reach another server")
    sent = outgoing(request, environ)
    if REDACTED.encode() in sent.body or REDACTED in sent.target:
        raise Refused("part of the request was redacted")
    return sent


def cost(call: Transcript) -> float | None:
    """At today's prices. A stream that reports no usage is estimated from its length."""
    if not (conversation := call.conversation) or call.answer.response.status >= 300:
        return 0.0
    if conversation.usage is None:
        sizes = (sum(len(text) for _, text in turns) for turns in (call.prompt, call.replies))
        guess = Usage(*(size // _CHARACTERS_PER_TOKEN + 1 for size in sizes))
        conversation = replace(conversation, usage=guess)
    price = prices.cost(conversation)
    return None if price is None else max(0.0, price)
