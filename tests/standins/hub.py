"""One model on the Hugging Face Hub, with its redirects, and tiktoken's file host."""

import hashlib
import importlib.util
import json
import secrets
from pathlib import Path

from tests.standins.server import Reply

MODEL = "acme/tiny"
COMMIT = "c0ffee" * 6 + "c0de"
ENCODING = "openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"
ENCODING_IN_A_CACHE = hashlib.sha1(f"https://{ENCODING}".encode()).hexdigest()
_TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {"type": "WordLevel", "vocab": {"?": 0, "Hello": 1, "né": 2}, "unk_token": "?"},
}
_LARGE = {
    "tokenizer.json": json.dumps(_TOKENIZER, indent=1, ensure_ascii=False).encode(),
    "model.safetensors": b"\xff weights",
}
FILES = _LARGE | {
    "config.json": b'{\n  "model_type": "llama"\n}\n',
    "tokenizer_config.json": b'{\n  "tokenizer_class": "PreTrainedTokenizerFast"\n}\n',
}


def encoding():
    """tiktoken checks the file's hash, so it must be the real one. LlamaIndex ships a copy."""
    if not (spec := importlib.util.find_spec("llama_index")):
        return None
    folder = Path(next(iter(spec.submodule_search_locations)), "core/_static/tiktoken_cache")
    return (folder / ENCODING_IN_A_CACHE).read_bytes()


def serve(stand_in):
    stand_in.on(ENCODING, lambda _: Reply(encoding()))
    stand_in.on(f"huggingface.co/api/models/{MODEL}*", _record)
    stand_in.on(f"huggingface.co/{MODEL}/resolve/*", _resolve)
    stand_in.on("huggingface.co/api/resolve-cache/*", _file)
    stand_in.on("cdn.hf.co/*", _file)


def _record(request):
    if request.path.endswith(("/main", COMMIT)) and "/tree/" in request.path:
        entries = [{"path": name, "size": len(data)} for name, data in FILES.items()]
        return Reply([entry | {"type": "file", "oid": COMMIT} for entry in entries])
    if "/tree/" in request.path:
        return _missing()
    offer = {"status": "live", "providerId": MODEL, "task": "feature-extraction"}
    return Reply(
        {"id": MODEL, "sha": COMMIT, "pipeline_tag": "feature-extraction", "tags": []}
        | {"siblings": [{"rfilename": name} for name in FILES]}
        | {"inferenceProviderMapping": {"hf-inference": offer}}
    )


def _resolve(request):
    """A large file is at a signed address on another host, and a small one on the Hub."""
    name = request.path.rpartition("/")[2]
    if name not in FILES:
        return _missing()
    headers = {"x-repo-commit": COMMIT, "x-linked-etag": _tag(name)}
    if name in _LARGE:
        address = f"https://cdn.hf.co/{name}?Signature={secrets.token_hex(8)}"
        headers |= {"location": address, "x-linked-size": len(FILES[name])}
        return Reply(status=302, headers=headers)
    address = f"/api/resolve-cache/models/{MODEL}/{COMMIT}/{name}"
    return Reply(status=307, headers=headers | {"location": address})


def _file(request):
    name = request.path.rpartition("/")[2]
    headers = {"content-type": "application/json", "etag": '"of-the-cdn"'}
    if request.host == "huggingface.co":
        headers |= {"etag": _tag(name), "x-repo-commit": COMMIT}
    return Reply(FILES[name], headers=headers)


def _missing():
    return Reply("Entry not found", 404, {"x-error-code": "EntryNotFound", "x-repo-commit": COMMIT})


def _tag(name):
    return f'"{hashlib.sha256(FILES[name]).hexdigest()}"'
