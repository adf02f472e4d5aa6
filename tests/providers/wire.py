"""One call in each wire format, whole and streamed, all saying the same thing."""

import json

from lsproxy.providers import bodies, frames
from lsproxy.providers.http import Body, Request, Response

ARGUMENTS = '{"city": "Oslo"}'
CITY = {"city": "Oslo"}


def post(url, body):
    host, _, path = url.partition("/")
    return Request("POST", host, "/" + path, body=Body("json", body))


def answered(data, content_type, status=200, **headers):
    headers["content-type"] = content_type
    return Response(status, headers, bodies.read_response(data, headers))


def whole(value, status=200, **headers):
    return answered(json.dumps(value).encode(), "application/json", status, **headers)


def sse(*values):
    text = "".join(f"data: {v if isinstance(v, str) else json.dumps(v)}\n\n" for v in values)
    return answered(text.encode(), "text/event-stream")


def lines(*values):
    return answered("".join(json.dumps(v) + "\n" for v in values).encode(), "application/x-ndjson")


def framed(*listed):
    return answered(b"".join(map(frames.encode, listed)), "application/vnd.amazon.eventstream")


def chunks(*values):
    return framed(*({"headers": {":event-type": "chunk"}, "chunk": value} for value in values))


def aws_events(*values):
    pairs = (next(iter(value.items())) for value in values)
    return framed(*({"headers": {":event-type": kind}, "json": body} for kind, body in pairs))


def delta(finish=None, index=0, **fields):
    return {"id": "r", "choices": [{"index": index, "delta": fields, "finish_reason": finish}]}


_FUNCTION = {"name": "weather", "arguments": ARGUMENTS}
_CALL = {"id": "c", "type": "function", "function": _FUNCTION}
_CHAT = {
    "model": "m",
    "messages": [
        {"role": "developer", "content": "Be brief"},
        {"role": "user", "content": [{"type": "text", "text": "Hi"}, {"type": "image_url"}]},
        {"role": "assistant", "content": None, "tool_calls": [_CALL]},
        {"role": "tool", "tool_call_id": "c", "content": "Rain"},
    ],
}
_CHAT_USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
_CHAT_STREAM = [
    {"choices": [], "prompt_filter_results": []},
    delta(role="assistant", content="", reasoning_content="Hm"),
    delta(content="It "),
    delta(content="rains"),
    delta(tool_calls=[{"index": 0, "id": "c", "function": {"name": "weather", "arguments": ""}}]),
    delta(tool_calls=[{"index": 0, "function": {"arguments": ARGUMENTS[:5]}}]),
    delta(tool_calls=[{"index": 0, "function": {"arguments": ARGUMENTS[5:]}}]),
    delta("tool_calls") | {"usage": _CHAT_USAGE},
]
_CHAT_REPLY = {"content": "It rains", "reasoning_content": "Hm", "tool_calls": [_CALL]}

_CALL_ITEM = {"type": "function_call", "call_id": "c", "id": "fc", **_FUNCTION}
_RESPONSES = {
    "model": "m",
    "instructions": "Be brief",
    "input": [
        {
            "role": "user",
            "content": [{"type": "input_text", "text": "Hi"}, {"type": "input_image"}],
        },
        _CALL_ITEM,
        {"type": "function_call_output", "call_id": "c", "output": "Rain"},
    ],
}
_OUTPUT = [
    {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]},
    {"type": "message", "content": [{"type": "output_text", "text": "It rains"}]},
    _CALL_ITEM,
]
_USAGE = {"input_tokens": 10, "output_tokens": 5}
_RESPONSE = {"id": "r", "status": "completed", "output": _OUTPUT, "usage": _USAGE, "error": None}

_USE = {"type": "tool_use", "id": "c", "name": "weather", "input": CITY}
_CLAUDE = {
    "system": [{"type": "text", "text": "Be brief"}],
    "messages": [
        {"role": "user", "content": [{"type": "text", "text": "Hi"}, {"type": "image"}]},
        {"role": "assistant", "content": [_USE]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c", "content": "Rain"}],
        },
    ],
}
_CLOUD_CLAUDE = _CLAUDE | {"anthropic_version": "2023"}
_CLAUDE_WHOLE = {
    "type": "message",
    "content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "It rains"}, _USE],
    "stop_reason": "tool_use",
    "usage": _USAGE,
}


def _claude_block(index, block, kind, field, *pieces):
    yield {"type": "content_block_start", "index": index, "content_block": block}
    for piece in pieces:
        yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, field: piece}}
    yield {"type": "content_block_stop", "index": index}


_CLAUDE_STREAM = [
    {"type": "message_start", "message": {"id": "r", "usage": _USAGE | {"output_tokens": 1}}},
    {"type": "ping"},
    *_claude_block(0, {"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", "Hm"),
    *_claude_block(1, {"type": "text", "text": ""}, "text_delta", "text", "It ", "rains"),
    *_claude_block(2, _USE | {"input": {}}, "input_json_delta", "partial_json", "", ARGUMENTS),
    {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use"},
        "usage": {"input_tokens": None, "output_tokens": 5},
    },
]

_GEMINI_CALL = {"functionCall": {"id": "c", "name": "weather", "args": CITY}}
_GEMINI = {
    "system_instruction": {"parts": [{"text": "Be brief"}]},
    "contents": [
        {"parts": [{"text": "Hi"}, {"inline_data": {"mime_type": "image/png"}}]},
        {"role": "model", "parts": [_GEMINI_CALL]},
        {"role": "user", "parts": [{"functionResponse": {"id": "c", "response": "Rain"}}]},
    ],
}
_PARTS = [{"text": "Hm", "thought": True}, {"text": "It "}, {"text": "rains"}, _GEMINI_CALL]


def _gemini_last(parts):
    return {
        "candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5},
    }


_GEMINI_STREAM = [
    *({"candidates": [{"content": {"parts": [part]}}]} for part in _PARTS[:-1]),
    _gemini_last(_PARTS[-1:]),
]

_TOOL_USE = {"toolUse": {"toolUseId": "c", "name": "weather", "input": CITY}}
_CONVERSE = {
    "system": [{"text": "Be brief"}, {"cachePoint": {}}],
    "messages": [
        {"role": "user", "content": [{"text": "Hi"}, {"image": {}}]},
        {"role": "assistant", "content": [_TOOL_USE]},
        {
            "role": "user",
            "content": [{"toolResult": {"toolUseId": "c", "content": [{"text": "Rain"}]}}],
        },
    ],
}
_AWS_USAGE = {"usage": {"inputTokens": 10, "outputTokens": 5}}
_THOUGHT = {"reasoningContent": {"reasoningText": {"text": "Hm"}}}
_CONVERSE_WHOLE = {
    "output": {"message": {"content": [_THOUGHT, {"text": "It rains"}, _TOOL_USE]}},
    "stopReason": "tool_use",
    **_AWS_USAGE,
}
_CONVERSE_STREAM = [
    {"messageStart": {"role": "assistant"}},
    {"contentBlockDelta": {"delta": {"reasoningContent": {"text": "Hm"}}}},
    {"contentBlockDelta": {"contentBlockIndex": 1, "delta": {"text": "It "}}},
    {"contentBlockDelta": {"contentBlockIndex": 1, "delta": {"text": "rains"}}},
    {"contentBlockStart": {"contentBlockIndex": 2, "start": _TOOL_USE}},
    {"contentBlockDelta": {"contentBlockIndex": 2, "delta": {"toolUse": {"input": ARGUMENTS}}}},
    {"metadata": _AWS_USAGE},
    {"messageStop": {"stopReason": "tool_use"}},
]

_COHERE_END = {"finish_reason": "TOOL_CALL", "usage": {"billed_units": _USAGE}}
_COHERE_REPLY = {"tool_plan": "Hm", "content": [{"text": "It rains"}], "tool_calls": [_CALL]}
_COHERE_STREAM = [
    {"type": "message-start", "id": "r", "delta": {"message": {"role": "assistant"}}},
    {"type": "tool-plan-delta", "delta": {"message": {"tool_plan": "Hm"}}},
    {"type": "content-delta", "delta": {"message": {"content": {"text": "It rains"}}}},
    {"type": "tool-call-start", "index": 0, "delta": {"message": {"tool_calls": _CALL}}},
    {"type": "message-end", "delta": _COHERE_END},
]

_OLLAMA_CALL = {"id": "c", "function": {"name": "weather", "arguments": CITY}}
_OLLAMA = {
    "model": "m",
    "messages": [
        {"role": "system", "content": "Be brief"},
        {"role": "user", "content": "Hi", "images": ["AAAA"]},
        {"role": "assistant", "tool_calls": [_OLLAMA_CALL]},
        {"role": "tool", "tool_call_id": "c", "content": "Rain"},
    ],
}
_OLLAMA_END = {"done": True, "done_reason": "stop", "prompt_eval_count": 10, "eval_count": 5}
_OLLAMA_REPLY = {"content": "It rains", "thinking": "Hm", "tool_calls": [_OLLAMA_CALL]}

AWS = "bedrock-runtime.us-east-1.amazonaws.com/model/m"
GOOGLE = "generativelanguage.googleapis.com/v1beta/models/m"
VERTEX = "us-east5-aiplatform.googleapis.com/v1/projects/p/locations/l/publishers/x/models/m"
CHAT = post("api.openai.com/v1/chat/completions", _CHAT)
GEMINI = post(f"{GOOGLE}:streamGenerateContent", _GEMINI)

# name: (provider, request, response)
WHOLE = {
    "chat": (
        "openai",
        CHAT,
        whole({"choices": [{"message": _CHAT_REPLY}], "usage": _CHAT_USAGE}),
    ),
    "responses": ("openai", post("api.openai.com/v1/responses", _RESPONSES), whole(_RESPONSE)),
    "messages": (
        "anthropic",
        post("api.anthropic.com/v1/messages", _CLAUDE | {"model": "m"}),
        whole(_CLAUDE_WHOLE),
    ),
    "vertex claude": ("google", post(f"{VERTEX}:rawPredict", _CLOUD_CLAUDE), whole(_CLAUDE_WHOLE)),
    "bedrock claude": ("aws", post(f"{AWS}/invoke", _CLOUD_CLAUDE), whole(_CLAUDE_WHOLE)),
    "gemini": ("google", post(f"{VERTEX}:generateContent", _GEMINI), whole(_gemini_last(_PARTS))),
    "gemini array": ("google", GEMINI, whole(_GEMINI_STREAM)),
    "converse": ("aws", post(f"{AWS}/converse", _CONVERSE), whole(_CONVERSE_WHOLE)),
    "nova": ("aws", post(f"{AWS}/invoke", _CONVERSE), whole(_CONVERSE_WHOLE)),
    "cohere": (
        "cohere",
        post("api.cohere.com/v2/chat", _CHAT),
        whole({"message": _COHERE_REPLY, **_COHERE_END}),
    ),
    "ollama": (
        "ollama",
        post("OLLAMA_HOST/api/chat", _OLLAMA),
        whole({"model": "m", "message": _OLLAMA_REPLY, **_OLLAMA_END}),
    ),
}
# name: (provider, request, framing, events). Only the last event of each says that it is over.
STREAMS = {
    "chat stream": ("openai", CHAT, sse, _CHAT_STREAM),
    "azure stream": (
        "azure",
        post("r.openai.azure.com//openai/deployments/m/chat/completions", _CHAT | {"model": None}),
        sse,
        _CHAT_STREAM,
    ),
    "mistral stream": (
        "mistral",
        post("api.mistral.ai/v1/chat/completions", _CHAT),
        sse,
        _CHAT_STREAM,
    ),
    "responses stream": (
        "openai",
        WHOLE["responses"][1],
        sse,
        [
            {"type": "response.created", "response": {"id": "r", "status": "in_progress"}},
            {"type": "response.output_text.delta", "delta": "It rains"},
            *({"type": "response.output_item.done", "item": item} for item in _OUTPUT),
            {"type": "response.completed", "response": _RESPONSE | {"output": []}},
        ],
    ),
    "messages stream": ("anthropic", WHOLE["messages"][1], sse, _CLAUDE_STREAM),
    "vertex claude stream": (
        "google",
        post(f"{VERTEX}:streamRawPredict", _CLOUD_CLAUDE),
        sse,
        _CLAUDE_STREAM,
    ),
    "bedrock claude stream": (
        "aws",
        post(f"{AWS}/invoke-with-response-stream", _CLOUD_CLAUDE),
        chunks,
        _CLAUDE_STREAM,
    ),
    "gemini stream": ("google", GEMINI, sse, _GEMINI_STREAM),
    "converse stream": (
        "aws",
        post(f"{AWS}/converse-stream", _CONVERSE),
        aws_events,
        _CONVERSE_STREAM,
    ),
    "nova stream": (
        "aws",
        post(f"{AWS}/invoke-with-response-stream", _CONVERSE),
        chunks,
        _CONVERSE_STREAM,
    ),
    "cohere stream": ("cohere", WHOLE["cohere"][1], sse, _COHERE_STREAM),
    "ollama stream": (
        "ollama",
        WHOLE["ollama"][1],
        lines,
        [{"message": _OLLAMA_REPLY, "done": False}, {"model": "m", "message": {}, **_OLLAMA_END}],
    ),
}
CALLS = WHOLE | {
    name: (provider, request, framing(*events))
    for name, (provider, request, framing, events) in STREAMS.items()
}
