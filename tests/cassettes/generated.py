"""Hypothesis strategies for calls, and settings that make every run the same and quick."""

import json

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from lsproxy.providers.http import Body, Request

seeded = settings(
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

texts = st.text('ab é😀"\\/\n\r\t\x7f\u2028\ud800%&=+<', max_size=12)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=12,
)
objects = st.dictionaries(texts, values, max_size=4)


def post(body, path="/v1/chat/completions", query="", headers=()):
    sent = Body("json", json.loads(json.dumps(body)))
    return Request("POST", "api.openai.com", path, query, dict(headers), sent)
