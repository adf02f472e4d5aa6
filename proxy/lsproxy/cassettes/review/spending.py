"""Tokens and cost, added up and put in words."""

from collections.abc import Iterable
from typing import NamedTuple

from lsproxy import plurals
from lsproxy.cassettes.cassette import Answer


class Spending(NamedTuple):
    """`unpriced` counts the model calls whose cost is unknown, and so is not in `cost`."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    unpriced: int = 0

    @classmethod
    def of(cls, answer: Answer) -> "Spending":
        if not (used := answer.usage):
            return cls(1)
        tokens = used["input_tokens"] or 0, used["output_tokens"] or 0
        return cls(1, *tokens, used["cost"] or 0.0, int(used["cost"] is None))

    @classmethod
    def total(cls, parts: Iterable["Spending"]) -> "Spending":
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def tokens(self) -> str:
        if self.unpriced and not (self.input_tokens or self.output_tokens):
            return "unknown"
        return f"{self.input_tokens:,} in, {self.output_tokens:,} out"

    @property
    def dollars(self) -> str:
        known = plurals.dollars(self.cost)
        if not self.unpriced:
            return known
        return f"{known} + {self.unpriced:,} unpriced" if self.cost else "unknown"

    def __str__(self) -> str:
        return f"tokens {self.tokens}; cost {self.dollars}"

    def since(self, old: "Spending") -> str:
        tokens, dollars = arrow(old.tokens, self.tokens), arrow(old.dollars, self.dollars)
        if old.cost and old.dollars != self.dollars and not (old.unpriced or self.unpriced):
            dollars += f" ({self.cost / old.cost - 1:+.0%})"
        return f"tokens {tokens}; cost {dollars}"


def arrow(old: str, new: str) -> str:
    return new if old == new else f"{old} → {new}"
