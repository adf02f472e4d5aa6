"""A run's tally, as the few lines that end its output."""

from collections.abc import Mapping

from lsproxy.errors import printable
from lsproxy.plurals import dollars
from lsproxy.protocol import Source, Tally

_WORDS: dict[Source, str] = {
    "hit": "replayed",
    "borrowed": "borrowed from other tests",
    "recorded": "recorded",
    "live": "live and not stored",
    "fault": "given a fault",
    "miss": "missed",
}
_MOST_HOSTS = 8


def counts(sources: Mapping[Source, int]) -> str:
    parts = [f"{sources[source]} {words}" for source, words in _WORDS.items() if source in sources]
    return ", ".join(parts) or "no LLM calls"


def lines(tally: Tally, mode: str) -> list[str]:
    money = [f"{word} {dollars(tally[word])}" for word in ("spent", "saved") if tally[word]]
    if tally["unpriced"]:
        money.append(f"{tally['unpriced']} at an unknown price")
    found = [f"lsproxy ({mode}): " + "; ".join(filter(None, [counts(tally["sources"]), *money]))]
    if hosts := tally["other_hosts"]:
        named = [f"{host} ({count})" for host, count in list(hosts.items())[:_MOST_HOSTS]]
        more = f" and {len(hosts) - _MOST_HOSTS} more" if len(hosts) > _MOST_HOSTS else ""
        found.append(f"Other hosts reached, not recorded: {', '.join(named)}{more}")
    return [printable(line) for line in (*found, *tally["notes"], *tally["problems"])]
