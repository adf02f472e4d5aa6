import subprocess
import sys

import pytest

from lsproxy.providers.conversation import Conversation, Usage
from lsproxy.providers.prices import cost

MILLION = 1_000_000


def priced(provider, model, usage):
    return cost(Conversation("chat", provider, model, (), usage=usage))


@pytest.mark.parametrize(
    "provider, model, usage, dollars",
    [
        ("openai", "gpt-4o-mini-2024-07-18", Usage(MILLION, MILLION), 0.15 + 0.60),
        ("openai", "gpt-4o-mini", Usage(MILLION, cache_read_tokens=MILLION), 0.075),
        ("azure", "gpt-4o-mini", Usage(MILLION), 0.15),
        ("anthropic", "claude-haiku-4-5", Usage(1000, 0, 0, 1000), 0.00125),
        ("openai", "anthropic/claude-haiku-4-5", Usage(1000), 0.001),
        ("aws", "amazon.nova-micro-v1:0", Usage(MILLION), 0.035),
    ],
)
def test_list_prices(provider, model, usage, dollars):
    assert priced(provider, model, usage) == pytest.approx(dollars)


@pytest.mark.parametrize(
    "provider, model, usage",
    [
        ("openai", "no-such-model", Usage(1, 1)),
        ("openai", "", Usage(1, 1)),
        ("ollama", "gpt-4o", Usage(1, 1)),
        ("openai", "gpt-4o", None),
        ("openai", "gpt-4o", Usage(1, cache_read_tokens=5)),
    ],
)
def test_an_unknown_cost_is_none_and_not_zero(provider, model, usage):
    assert priced(provider, model, usage) is None


def test_the_price_list_loads_only_when_asked():
    code = "import sys, lsproxy.providers.prices; sys.exit('genai_prices' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
