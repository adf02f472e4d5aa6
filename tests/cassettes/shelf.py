"""Cassettes for a test to read, written by the real store without an engine."""

import json

from lsproxy import settings
from lsproxy.cassettes import names
from lsproxy.cassettes.cassette import Answer, Cassette
from lsproxy.cassettes.key import STRICT, key_of
from lsproxy.cassettes.store import Store
from lsproxy.providers.http import Body, Request, Response


def chat(prompt="Hello", system=None, host="api.openai.com", **fields):
    messages = [{"role": "system", "content": system}] if system else []
    body = {"model": "gpt-4o-mini", "messages": [*messages, {"role": "user", "content": prompt}]}
    return post(body | fields, "/v1/chat/completions", host)


def post(body, path="/v1/things", host="api.openai.com", **more):
    return Request("POST", host, path, body=Body("json", body), **more)


def said(text):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}}
    return Response(200, body=Body("json", {"choices": [choice | {"finish_reason": "stop"}]}))


def streamed(*pieces):
    chunks = [{"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in pieces]
    events = [f"data: {json.dumps(chunk)}\n\n" for chunk in chunks] + ["data: [DONE]\n\n"]
    return Response(200, {"content-type": "text/event-stream"}, Body("events", events))


class Shelf:
    def __init__(self, root):
        self.store = Store(settings.load(root, {}))

    def put(self, scope, request, *replies, rules=STRICT, recorded="2026-01-04T09:30:00Z", **used):
        """Returns the key. A reply is a text or a Response."""
        usage = {"model": "gpt-4o-mini", "input_tokens": 12, "output_tokens": 7, "cost": 0.002}
        answers = tuple(
            Answer(said(reply) if type(reply) is str else reply, recorded, usage=usage | used)
            for reply in replies or ["Fine"]
        )
        key = key_of(request, rules)
        self.store.write(names.folder_of(scope), Cassette(scope, key, request, answers, rules))
        return key

    def remove(self, scope):
        folder = names.folder_of(scope)
        for key in self.store.keys(folder):
            self.store.remove(folder, key)

    def file(self, scope, key):
        return self.store.settings.cassettes / names.folder_of(scope) / f"{key}.json"
