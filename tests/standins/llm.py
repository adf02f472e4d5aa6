"""Enough of OpenAI and Anthropic for their SDKs, on any host. No two answers are alike, so a stale
or swapped one shows."""

import base64
import email
import json
import random
import re
import secrets
import struct

from tests.standins.server import Reply, Request, StandIn, event, stream

__all__ = ["ANTHROPIC_KEY", "KEYS", "LLM", "OPENAI_KEY", "Reply", "Request", "event", "stream"]

OPENAI_KEY = "sk-proj-StandIn0penAI4q8Zt2Lm9Xw7Rb3Kd6Vy1Hn5Jc"
ANTHROPIC_KEY = "sk-ant-api03-StandIn7Gf2Qs9Wd4Tk8Pz3Mx6Bv1Ln5Yh"
KEYS = {"OPENAI_API_KEY": OPENAI_KEY, "ANTHROPIC_API_KEY": ANTHROPIC_KEY}
INPUT_TOKENS, OUTPUT_TOKENS = 12, 7


class LLM(StandIn):
    """Answers "Answer <nonce> to: <end of the last message>". Given tools, it calls the first one,
    unless the last message is a tool's result. Set `keys` to None to let any request in, and `say`
    to choose the text."""

    def __init__(self):
        super().__init__()
        self.reset()

    def reset(self):
        super().reset()
        self.keys = set(KEYS.values())
        self.say = lambda prompt: f"Answer {_nonce()} to: {prompt[-60:]}"

    def default(self, request: Request) -> Reply:
        for method, path, answer in _ROUTES:
            if request.method == method and re.search(f"{path}$", request.path):
                return self._refusal(request) or answer(self, request)
        return super().default(request)

    def _refusal(self, request):
        names = ("authorization", "x-api-key", "api-key")
        key = next((request.headers[n] for n in names if n in request.headers), "")
        key = key.removeprefix("Bearer ")
        if self.keys is None or key in self.keys:
            return None
        error = {"type": "authentication_error", "message": f"Incorrect API key provided: {key}"}
        return Reply({"type": "error", "error": error}, 401)

    def _turn(self, body):
        """(text, None), or (None, (tool name, its input))."""
        messages = body.get("messages") or body.get("input") or ""
        last = messages if isinstance(messages, str) else messages[-1]
        has_result = re.search(r'"(tool|tool_result|function_call_output)"', json.dumps(last))
        if body.get("tools") and not has_result:
            tool = body["tools"][0].get("function", body["tools"][0])
            schema = tool.get("parameters") or tool.get("input_schema") or {}
            return None, (tool["name"], {name: _nonce() for name in schema.get("properties", ())})
        content = last if isinstance(last, str) else last.get("content", last.get("output"))
        return self.say(content if isinstance(content, str) else json.dumps(content)), None

    def chat(self, request):
        body = request.json
        head = {"id": f"chatcmpl-{_nonce()}", "created": 1_800_000_000, "model": body.get("model")}
        usage = {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        choices, chunks = [], []
        for index in range(body.get("n") or 1):
            text, tool = self._turn(body)
            message = {"role": "assistant", "content": text}
            if tool:
                name, arguments = tool[0], json.dumps(tool[1])
                call = {"id": f"call_{_nonce()}", "type": "function"}
                message["tool_calls"] = [
                    call | {"function": {"name": name, "arguments": arguments}}
                ]
                parts = [call | {"function": {"name": name, "arguments": ""}}]
                parts += [{"function": {"arguments": part}} for part in _parts(arguments)]
                deltas = [{"tool_calls": [{"index": 0} | part]} for part in parts]
            else:
                deltas = [{"content": part} for part in _parts(text)]
            end = {"index": index, "finish_reason": "tool_calls" if tool else "stop"}
            choices.append(end | {"message": message})
            for delta in [{"role": "assistant", "content": ""}, *deltas]:
                chunks.append(
                    {"choices": [{"index": index, "delta": delta, "finish_reason": None}]}
                )
            chunks.append({"choices": [end | {"delta": {}}]})
        if not body.get("stream"):
            return Reply(head | {"object": "chat.completion", "choices": choices, "usage": usage})
        if (body.get("stream_options") or {}).get("include_usage"):
            chunks.append({"choices": [], "usage": usage})
        head["object"] = "chat.completion.chunk"
        return stream([*(event(head | chunk) for chunk in chunks), event("[DONE]")])

    def responses(self, request):
        body = request.json
        text, tool = self._turn(body)
        item = {"id": f"item_{_nonce()}", "status": "completed"}
        where = {"item_id": item["id"], "output_index": 0}
        if tool:
            item |= {"type": "function_call", "call_id": f"call_{_nonce()}", "name": tool[0]}
            item["arguments"], empty = json.dumps(tool[1]), {"arguments": ""}
            parts = _parts(item["arguments"])
            middle = [("function_call_arguments.delta", where | {"delta": p}) for p in parts]
        else:
            part = {"type": "output_text", "text": text, "annotations": []}
            item |= {"type": "message", "role": "assistant", "content": [part]}
            empty = {"content": []}
            where |= {"content_index": 0, "logprobs": []}
            middle = [
                ("content_part.added", where | {"part": part | {"text": ""}}),
                *(("output_text.delta", where | {"delta": piece}) for piece in _parts(text)),
                ("output_text.done", where | {"text": text}),
            ]
        response = {
            "id": f"resp_{_nonce()}",
            "object": "response",
            "created_at": 1_800_000_000,
            "model": body.get("model"),
            "status": "completed",
            "output": [item],
            "usage": {
                "input_tokens": INPUT_TOKENS,
                "output_tokens": OUTPUT_TOKENS,
                "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            },
        }
        if not body.get("stream"):
            return Reply(response)
        begun = response | {"status": "in_progress", "output": [], "usage": None}
        events = [
            ("created", {"response": begun}),
            ("output_item.added", {"output_index": 0, "item": item | empty}),
            *middle,
            ("output_item.done", {"output_index": 0, "item": item}),
            ("completed", {"response": response}),
        ]
        return _typed(
            (f"response.{name}", data | {"sequence_number": number})
            for number, (name, data) in enumerate(events)
        )

    def messages(self, request):
        body = request.json
        text, tool = self._turn(body)
        if tool:
            block = {
                "type": "tool_use",
                "id": f"toolu_{_nonce()}",
                "name": tool[0],
                "input": tool[1],
            }
            empty, parts = {"input": {}}, _parts(json.dumps(tool[1]))
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in parts]
        else:
            block, empty = {"type": "text", "text": text}, {"text": ""}
            deltas = [{"type": "text_delta", "text": part} for part in _parts(text)]
        end = {"stop_reason": "tool_use" if tool else "end_turn", "stop_sequence": None}
        head = {"id": f"msg_{_nonce()}", "type": "message", "role": "assistant"}
        head["model"] = body.get("model")
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        if not body.get("stream"):
            return Reply(head | end | {"content": [block], "usage": usage})
        begun = head | dict.fromkeys(end) | {"content": [], "usage": usage | {"output_tokens": 1}}
        return _typed(
            [
                ("message_start", {"message": begun}),
                ("content_block_start", {"index": 0, "content_block": block | empty}),
                ("ping", {}),
                *(("content_block_delta", {"index": 0, "delta": delta}) for delta in deltas),
                ("content_block_stop", {"index": 0}),
                ("message_delta", {"delta": end, "usage": {"output_tokens": OUTPUT_TOKENS}}),
                ("message_stop", {}),
            ]
        )

    def embeddings(self, request):
        body = request.json
        inputs = body["input"] if isinstance(body["input"], list) else [body["input"]]
        data = []
        for index in range(len(inputs)):
            vector = [random.randrange(-1024, 1024) / 1024 for _ in range(8)]
            if body.get("encoding_format") == "base64":
                vector = base64.b64encode(struct.pack("<8f", *vector)).decode()
            data.append({"object": "embedding", "index": index, "embedding": vector})
        usage = {"prompt_tokens": INPUT_TOKENS, "total_tokens": INPUT_TOKENS}
        return Reply({"object": "list", "model": body.get("model"), "data": data, "usage": usage})

    def upload(self, request):
        head = f"content-type: {request.headers['content-type']}\r\n\r\n".encode()
        parts = email.message_from_bytes(head + request.body).get_payload()
        file = next(part for part in parts if part.get_filename())
        size = len(file.get_payload(decode=True))
        facts = {"id": f"file-{_nonce()}", "object": "file", "created_at": 1_800_000_000}
        facts |= {"purpose": "user_data", "status": "processed"}
        return Reply(facts | {"filename": file.get_filename(), "bytes": size})

    def models(self, request):
        return Reply({"object": "list", "data": [{"id": f"model-{_nonce()}", "object": "model"}]})


_ROUTES = [
    ("POST", "/chat/completions", LLM.chat),
    ("POST", "/responses", LLM.responses),
    ("POST", "/v1/messages", LLM.messages),
    ("POST", "/embeddings", LLM.embeddings),
    ("POST", "/v1/files", LLM.upload),
    ("GET", "/v1/models", LLM.models),
]


def _nonce():
    return secrets.token_hex(6)


def _parts(text):
    return [text[start : start + 8] for start in range(0, len(text), 8)]


def _typed(events):
    return stream([event({"type": name} | data, name) for name, data in events])
