"""What a call cost, by the price list that ships with genai-prices."""

from functools import lru_cache
from typing import TYPE_CHECKING

from lsproxy.providers.conversation import Conversation

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider


def cost(conversation: Conversation) -> float | None:
    """US dollars at today's list price; None if the usage or the model's price is unknown."""
    used = conversation.usage
    if used is None or not (found := _listing(conversation.provider, conversation.model)):
        return None
    from genai_prices import Usage

    provider, model = found
    try:
        price = model.calc_price(
            Usage(
                input_tokens=used.input_tokens,
                output_tokens=used.output_tokens,
                cache_read_tokens=used.cache_read_tokens,
                cache_write_tokens=used.cache_write_tokens,
            ),
            provider,
        )
    except ValueError:  # Counts that contradict each other.
        return None
    return float(price.total_price)


@lru_cache(maxsize=1024)
def _listing(provider: str, model: str) -> "tuple[Provider, ModelInfo] | None":
    from genai_prices.data_snapshot import get_snapshot

    # A gateway speaks OpenAI's format for anyone's model, often as "maker/model".
    tries = [(model, provider), (model.rpartition("/")[2], provider)]
    for name, maker in [*tries, (tries[1][0], None)] if provider == "openai" else tries:
        try:
            return get_snapshot().find_provider_model(name.lower(), None, maker, None)
        except LookupError:
            continue
    return None
