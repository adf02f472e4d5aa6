"""One recorded call as text, with any stream joined."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from lsproxy.cassettes.cassette import Answer, Cassette
from lsproxy.cassettes.redaction import Redactor
from lsproxy.cassettes.review.spending import Spending
from lsproxy.providers import formats
from lsproxy.providers.conversation import Conversation, Message
from lsproxy.providers.http import Body, Request


@dataclass(frozen=True)
class Transcript:
    """Its texts are redacted again, as `redact` may have grown since the recording."""

    folder: str
    cassette: Cassette
    position: int
    redactor: Redactor

    @property
    def answer(self) -> Answer:
        return self.cassette.answers[self.position]

    @property
    def request(self) -> Request:
        return self.answer.request or self.cassette.request

    @cached_property
    def conversation(self) -> Conversation | None:
        return formats.read(self.request, self.answer.response)

    @property
    def model(self) -> str:
        return self.conversation.model if self.conversation else ""

    @property
    def address(self) -> str:
        query = self.request.query
        return self.redactor.text(f"{self.request}{'?' * bool(query)}{query}")

    @property
    def spending(self) -> Spending:
        return Spending.of(self.answer)

    @cached_property
    def prompt(self) -> list[tuple[str, str]]:
        """Each turn's speaker and text."""
        return [(m.role, self.redactor.text(_said(m))) for m in self._messages]

    @property
    def question(self) -> str:
        """The last turn, which is what tells one call of a test from the next."""
        return self.redactor.text(_said(self._messages[-1])) if self._messages else ""

    @cached_property
    def replies(self) -> list[tuple[str, str]]:
        conversation, response = self.conversation, self.answer.response
        turns = []
        if conversation:
            for reply in conversation.replies:
                turns += [("reasoning", reply.reasoning)] if reply.reasoning else []
                turns.append((reply.role, _said(reply)))
            if conversation.error:
                turns.append(("error", f"[{response.status}] {conversation.error}"))
            elif conversation.kind == "embeddings":
                turns.append(("response", "[embeddings]"))
        turns = turns or [("response", _plain(response.body))]
        return [(speaker, self.redactor.text(text)) for speaker, text in turns]

    @property
    def reply(self) -> str:
        return "\n".join(text for speaker, text in self.replies if speaker != "reasoning")

    @property
    def order(self) -> tuple[str, int, str, int]:
        """Times are whole seconds, within which a conversation grows."""
        return self.answer.recorded, len(self._messages), self.cassette.key, self.position

    @cached_property
    def _messages(self) -> tuple[Message, ...]:
        if self.conversation:
            return self.conversation.prompt
        body = self.request.body
        return () if body.kind == "empty" else (Message("request", _plain(body)),)


def transcripts(folder: str, cassette: Cassette, redactor: Redactor) -> Iterator[Transcript]:
    return (Transcript(folder, cassette, at, redactor) for at in range(len(cassette.answers)))


def _said(message: Message) -> str:
    calls = (f"{call.name}({call.arguments})" for call in message.tool_calls)
    return "\n".join(filter(None, (message.text, *calls)))


def _plain(body: Body) -> str:
    match body.kind:
        case "empty":
            return ""
        case "text":
            return str(body.value)
        case "events":
            return "".join(body.value)
        case "base64":
            return f"[{len(body.value.rstrip('=')) * 3 // 4:,} bytes]"
    return json.dumps(body.value, ensure_ascii=False)
