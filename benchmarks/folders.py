"""Large cassette folders, written directly: recording them would take too long."""

import json
from dataclasses import replace

from benchmarks import suites
from lsproxy import settings
from lsproxy.cassettes import cassette, names
from lsproxy.cassettes.answers import answer_of
from lsproxy.cassettes.key import key_of
from lsproxy.cassettes.store import Store
from lsproxy.providers.http import Body, Request, Response
from tests.project import Project

_JSON = {"content-type": "application/json"}


def body(number: int, edited: bool = False) -> dict:
    system = f"You answer questions about orders{', briefly' * edited}."
    messages = [
        {"role": "system", "content": system},
        {"role": "user", "content": f"{suites.prose(number, 25)} #{number}"},
    ]
    return {"model": "gpt-4o-mini", "messages": messages}


def completion(number: int) -> dict:
    message = {"role": "assistant", "content": suites.reply(f"#{number}")}
    return {
        "id": f"chatcmpl-{number}",
        "model": "gpt-4o-mini",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 50, "completion_tokens": 90, "total_tokens": 140},
    }


def scope_of(number: int) -> str:
    return f"tests/test_part{number // 1000}.py::test_case[{number // 2}]"


def fill(project: Project, numbers: range, scope: str = "", edited: bool = False) -> None:
    """Two cassettes a test, unless they all belong to `scope`."""
    store = Store(settings.load(project.root, {}))
    store.set_up()
    priced = answer_of(_request(0, False), _response(0))
    for number in numbers:
        request, name = _request(number, edited), scope or scope_of(number)
        answer = replace(priced, response=_response(number), wire=[])
        made = cassette.Cassette(name, key_of(request), request, (answer,))
        project.write(store.path(names.folder_of(name), made.key), cassette.dumps(made))


def bodies_file(project: Project, numbers: range) -> str:
    lines = "\n".join(json.dumps(body(number)) for number in numbers)
    return str(project.write("bodies.jsonl", lines.encode()))


def _request(number: int, edited: bool) -> Request:
    data = Body("json", body(number, edited))
    return Request("POST", "api.openai.com", "/v1/chat/completions", "", _JSON, data)


def _response(number: int) -> Response:
    return Response(200, _JSON, Body("json", completion(number)))
