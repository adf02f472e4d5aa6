"""The providers that `llm` leaves out, each refusing a caller who lacks its credential."""

import base64
import json
import random
import re
import secrets
import struct
import zlib
from urllib.parse import parse_qs

from tests.standins.llm import KEYS, LLM, Reply, event, stream

MORE_KEYS = {
    "AZURE_OPENAI_API_KEY": "7f3a9c1e5b7d4f20a8c6e4b2d0f19375",
    "GEMINI_API_KEY": "StandInGemini-4Xk9Qm2Vb7Rt5Wz8",
    "MISTRAL_API_KEY": "StandInMistral8Hj3Kd6Lp1Nf4Sx",
    "CO_API_KEY": "StandInCohere2Bv5Cn8Mq1Wd7Zr",
    "HF_TOKEN": "hf_StandInHub6Tg9Yh2Uj5Ik8Ol",
}
# What a user signs in with, and what they get for it.
LOGIN = "StandInLogin3Fw6Gx9Hy2Jz5"
GOOGLE_TOKEN = "ya29.StandInGoogle5Pa8Sd1Fg4Hj7Kl0Zx3Cv6"
ENTRA_TOKEN = "eyJ0eXAiOiJKV1Qi.eyJTdGFuZEluIjoxfQ.StandInEntra9Qw2Er5Ty8"
AWS_USER, AWS_ROLE = "AKIASTANDINUSER23456", "ASIASTANDINROLE23456"
AWS_SESSION = "StandInSession7Ui0Op3As6Df9"
SECRETS = (*KEYS.values(), *MORE_KEYS.values(), LOGIN, GOOGLE_TOKEN, ENTRA_TOKEN)
SECRETS += (AWS_USER, AWS_ROLE, AWS_SESSION)


class Clouds(LLM):
    def reset(self):
        super().reset()
        self.keys |= {*MORE_KEYS.values(), ENTRA_TOKEN}

    def default(self, request):
        for pattern, credential, answer in _ROUTES:
            if re.search(f"{pattern}$", request.host + request.path):
                if credential not in f"{request.headers}{request.body}":
                    return Reply({"error": {"message": "Who are you?"}}, 401)
                return answer(self, request)
        return super().default(request)

    def _words(self):
        return re.findall(r"\S+ ?", self.say("a question"))

    def gemini(self, request):
        def part(text, **end):
            return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}} | end]}

        *words, last = self._words()
        if "stream" not in request.path:
            return Reply(part("".join(words) + last, finishReason="STOP"))
        return stream([*map(event, map(part, words)), event(part(last, finishReason="STOP"))])

    def converse(self, request):
        words, end = self._words(), {"stopReason": "end_turn"}
        facts = {"usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}}
        if not request.path.endswith("stream"):
            message = {"role": "assistant", "content": [{"text": "".join(words)}]}
            return Reply({"output": {"message": message}} | end | facts)
        deltas = [{"contentBlockIndex": 0, "delta": {"text": word}} for word in words]
        return _frames(
            ("messageStart", {"role": "assistant"}),
            *(("contentBlockDelta", delta) for delta in deltas),
            ("messageStop", end),
            ("metadata", facts),
        )

    def invoke(self, request):
        """Claude, as Bedrock and Vertex serve it."""
        streamed = "stream" in request.path.lower()
        request.body = json.dumps(request.json | {"model": "claude", "stream": streamed}).encode()
        reply = self.messages(request)
        if not streamed or "google" in request.host:
            return reply
        events = [text.partition("data: ")[2].strip().encode() for text in reply.pieces]
        return _frames(*(("chunk", {"bytes": base64.b64encode(e).decode()}) for e in events))

    def cohere(self, request):
        words, end = self._words(), {"finish_reason": "COMPLETE"}
        if not request.json.get("stream"):
            content = [{"type": "text", "text": "".join(words)}]
            return Reply({"id": "1", "message": {"role": "assistant", "content": content}} | end)
        deltas = [{"message": {"content": {"text": word}}} for word in words]
        events = [*(("content-delta", delta) for delta in deltas), ("message-end", end)]
        return stream([event({"type": name, "delta": delta}, name) for name, delta in events])

    def ollama(self, request):
        def line(text, done):
            return {"model": "m", "message": {"role": "assistant", "content": text}, "done": done}

        if not request.json.get("stream"):
            return Reply(line("".join(self._words()), True))
        lines = [*(line(word, False) for word in self._words()), line("", True)]
        pieces = [json.dumps(each) + "\n" for each in lines]
        return Reply(pieces=pieces, headers={"content-type": "application/x-ndjson"})

    def speech(self, request):
        pieces = [b"\xff\xfb" + secrets.token_bytes(200) for _ in range(3)]
        return Reply(pieces=pieces, headers={"content-type": "audio/mpeg"})

    def transcript(self, request):
        words = self._words()
        if b'name="stream"' not in request.body:
            return Reply({"text": "".join(words)})
        events = [{"type": "transcript.text.delta", "delta": word} for word in words]
        return stream(map(event, [*events, {"type": "transcript.text.done", "text": ""}]))

    def image(self, request):
        return Reply({"created": 1, "data": [{"b64_json": secrets.token_urlsafe(60)}]})

    def batch(self, request):
        """Done at the second look."""
        looks = [r for r in self.requests if r.method == "GET" and r.path == request.path]
        name = request.path.rpartition("/")[2] if looks else f"batch_{secrets.token_hex(6)}"
        status = ("validating", "in_progress", "completed")[min(len(looks), 2)]
        return Reply({"id": name, "status": status, "output_file_id": f"file-{name}"})

    def content(self, request):
        text = json.dumps({"said": self.say("a batch")}) + "\n"
        return Reply(text, headers={"content-type": "application/octet-stream"})

    def vector(self, request):
        return Reply([random.random() for _ in range(8)])

    def google_token(self, request):
        return Reply({"access_token": GOOGLE_TOKEN, "expires_in": 3600})

    def entra_token(self, request):
        return Reply({"access_token": ENTRA_TOKEN, "expires_in": 3600, "token_type": "Bearer"})

    def entra_endpoints(self, request):
        tenant = f"https://{request.host}/{request.path.split('/')[1]}"
        names = {"token_endpoint": "token", "authorization_endpoint": "authorize"}
        endpoints = {name: f"{tenant}/oauth2/v2.0/{end}" for name, end in names.items()}
        return Reply(endpoints | {"issuer": f"{tenant}/v2.0"})

    def assume_role(self, request):
        assert parse_qs(request.body.decode())["Action"] == ["AssumeRole"]
        return Reply(
            "<AssumeRoleResponse><AssumeRoleResult><Credentials>"
            f"<AccessKeyId>{AWS_ROLE}</AccessKeyId><SecretAccessKey>{LOGIN}</SecretAccessKey>"
            f"<SessionToken>{AWS_SESSION}</SessionToken>"
            "<Expiration>2999-01-01T00:00:00Z</Expiration>"
            "</Credentials></AssumeRoleResult></AssumeRoleResponse>"
        )


_OPENAI = KEYS["OPENAI_API_KEY"]
_ROUTES = [
    (r"generativelanguage.*enerateContent", MORE_KEYS["GEMINI_API_KEY"], Clouds.gemini),
    (r"aiplatform.*enerateContent", GOOGLE_TOKEN, Clouds.gemini),
    (r"aiplatform.*awPredict", GOOGLE_TOKEN, Clouds.invoke),
    (r"oauth2.googleapis.com/token", LOGIN, Clouds.google_token),
    (r"/converse(-stream)?", AWS_SESSION, Clouds.converse),
    (r"/invoke(-with-response-stream)?", AWS_SESSION, Clouds.invoke),
    (r"sts\..*amazonaws.com/", "Credential=A", Clouds.assume_role),
    (r"login.microsoftonline.com/.*/openid-configuration", "", Clouds.entra_endpoints),
    (r"login.microsoftonline.com/.*/token", LOGIN, Clouds.entra_token),
    (r"cohere.com/v2/chat", MORE_KEYS["CO_API_KEY"], Clouds.cohere),
    (r"/api/chat", "", Clouds.ollama),
    (r"/feature-extraction", MORE_KEYS["HF_TOKEN"], Clouds.vector),
    (r"/audio/speech", _OPENAI, Clouds.speech),
    (r"/audio/transcriptions", _OPENAI, Clouds.transcript),
    (r"/images/(generations|edits)", _OPENAI, Clouds.image),
    (r"/v1/batches(/.+)?", _OPENAI, Clouds.batch),
    (r"/v1/files/.+/content", _OPENAI, Clouds.content),
]


def _frames(*events):
    """An AWS event stream."""

    def frame(kind, data):
        pairs = {":message-type": "event", ":event-type": kind}.items()
        head = b"".join(
            struct.pack(f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), 7, len(v), v.encode())
            for k, v in pairs
        )
        body = json.dumps(data).encode()
        message = struct.pack(">II", len(head) + len(body) + 16, len(head))
        message += struct.pack(">I", zlib.crc32(message)) + head + body
        return message + struct.pack(">I", zlib.crc32(message))

    kind = {"content-type": "application/vnd.amazon.eventstream"}
    return Reply(pieces=[frame(*pair) for pair in events], headers=kind)
