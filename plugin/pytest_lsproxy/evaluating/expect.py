"""`ls.expect`: assertions on a value, on an evaluator's score for it, and on its closeness."""

import copy
import operator
import re
from collections.abc import Awaitable, Callable
from numbers import Number
from typing import Any, Self

from lsproxy.errors import LsproxyError, printable
from pytest_lsproxy.evaluating import closeness
from pytest_lsproxy.evaluating.awaiting import Done, in_event_loop, must_await, owe
from pytest_lsproxy.evaluating.evaluators import Judgement, is_async, unwrapped

Test = Callable[[Any], object]

_LONGEST_SHOWN = 2000
__tracebackhide__ = True


class _Comparisons:
    """Each check runs at once and raises AssertionError, and may be awaited all the same. Only
    with an async evaluator inside an async test must it be."""

    _negated = False

    @property
    def not_(self) -> Self:
        """The opposite: `ls.expect(answer).not_.to_contain("sorry")`."""
        opposite = copy.copy(self)
        opposite._negated = not self._negated
        return opposite

    def to_equal(self, expected: Any) -> Awaitable[None]:
        return self._check(f"to equal {_shown(expected)}", lambda value: value == expected)

    to_be = to_equal

    def to_be_truthy(self) -> Awaitable[None]:
        return self._check("to be truthy", bool)

    def to_be_falsy(self) -> Awaitable[None]:
        return self._check("to be falsy", operator.not_)

    def to_be_greater_than(self, bound: float) -> Awaitable[None]:
        return self._compare("greater than", operator.gt, bound)

    def to_be_greater_than_or_equal(self, bound: float) -> Awaitable[None]:
        return self._compare("at least", operator.ge, bound)

    def to_be_less_than(self, bound: float) -> Awaitable[None]:
        return self._compare("less than", operator.lt, bound)

    def to_be_less_than_or_equal(self, bound: float) -> Awaitable[None]:
        return self._compare("at most", operator.le, bound)

    def to_be_close_to(self, expected: float, digits: int = 2) -> Awaitable[None]:
        """Equal to `digits` decimals, as in Jest."""
        margin = 10**-digits / 2
        return self._compare(f"within {margin} of", lambda a, b: abs(a - b) < margin, expected)

    def _compare(self, words: str, holds: Callable[[Any, Any], Any], bound: Any) -> Awaitable[None]:
        _number(bound, "The bound")

        def test(value: Any) -> Any:
            if not _is_number(value):  # negated or not
                raise AssertionError(f"Expected a number to compare, not {_shown(value)}")
            return holds(value, bound)

        return self._check(f"to be {words} {bound}", test)

    def _check(self, claim: str, test: Test) -> Awaitable[None]:
        raise NotImplementedError

    def _settle(self, subject: str, claim: str, holds: object, facts: dict[str, str]) -> None:
        if bool(holds) == self._negated:
            lines = [f"Expected {subject} {'not ' * self._negated}{claim}"]
            lines += [f"  {name + ':':<10} {text}" for name, text in facts.items()]
            raise AssertionError(printable("\n".join(lines)))


class ScoreExpectation(_Comparisons):
    """Checks on an evaluator's score. The evaluator runs at the first, and only once."""

    def __init__(self, judgement: Judgement, key: str | None, negated: bool):
        self._judgement, self._key, self._negated = judgement, key, negated
        self._claims: list[str] = []  # shared with the copy that `not_` makes
        owe(
            lambda: bool(self._claims),
            f"evaluated_by({judgement.name}) checks nothing by itself. Follow it with a check, "
            "such as `.to_be_greater_than(0.5)`, or log its score with ls.wrap_evaluator.",
        )

    def _check(self, claim: str, test: Test) -> Awaitable[None]:
        self._claims.append(claim)
        if not self._judgement.feedback:
            if is_async(self._judgement.evaluator) and in_event_loop():
                return must_await(self._check_async(claim, test))
            self._judgement.run()
        self._check_score(claim, test)
        return Done()

    async def _check_async(self, claim: str, test: Test) -> None:
        await self._judgement.run_async()
        self._check_score(claim, test)

    def _check_score(self, claim: str, test: Test) -> None:
        feedback, given = self._chosen(), self._judgement.given
        score = feedback.get("value") if feedback.get("score") is None else feedback["score"]
        comment = f"{feedback.get('comment') or ''}"[:_LONGEST_SHOWN]
        if score is None or score != score:  # or a negated check would pass on no verdict at all
            raise LsproxyError(
                printable(f"{feedback['key']} got no score, so it cannot be checked. {comment}")
            )
        facts = {"score": _shown(score)}
        if comment:
            facts["comment"] = comment.replace("\n", "\n" + " " * 13)
        facts["actual"] = _shown(given["outputs"])
        for label, name in (("reference", "reference_outputs"), ("inputs", "inputs")):
            if given[name] is not None:
                facts[label] = _shown(given[name])
        self._settle(feedback["key"], claim, test(score), facts)

    def _chosen(self) -> dict[str, Any]:
        every = self._judgement.feedback
        chosen = [each for each in every if self._key in (None, each["key"])]
        if len(chosen) != 1:
            keys = ", ".join(repr(each["key"]) for each in every)
            raise LsproxyError(
                f"{self._judgement.name} scored {keys}. Name exactly one of them with "
                "`evaluated_by(evaluator, key=...)`."
            )
        return chosen[0]


class Expectation(_Comparisons):
    """Checks on one value. Those that give a score log it as the test's feedback."""

    def __init__(self, actual: Any):
        self._actual = actual
        self._uses: list[object] = []  # shared with the copy that `not_` makes
        owe(
            lambda: bool(self._uses),
            "ls.expect(...) checks nothing by itself. Call a check, such as `.to_be_truthy()`.",
        )

    def evaluated_by(
        self, evaluator: Callable[..., Any], *, key: str | None = None, **arguments: Any
    ) -> ScoreExpectation:
        """Turns to the evaluator's score for this value. `key` picks one of several scores.

        `arguments` go to the evaluator, besides or in place of the running test's `inputs` and
        `reference_outputs`.
        """
        self._uses.append(evaluator)
        judgement = Judgement(unwrapped(evaluator), {"outputs": self._actual, **arguments})
        return ScoreExpectation(judgement, key, self._negated)

    def to_be_defined(self) -> Awaitable[None]:
        """Not None."""
        return self._check("to be defined", lambda value: value is not None)

    def to_contain(self, part: Any) -> Awaitable[None]:
        return self._check(f"to contain {_shown(part)}", lambda value: part in value)

    def to_match(self, pattern: str | re.Pattern[str]) -> Awaitable[None]:
        """A regular expression is found somewhere in the text."""
        return self._check(f"to match {_shown(pattern)}", re.compile(pattern).search)

    def to_be_relative_close_to(
        self, expected: str, *, threshold: float = 0.9, key: str = "relative_similarity"
    ) -> Awaitable[None]:
        """`1 - edits / length of the longer text` is at least `threshold`."""
        _similarity(threshold)
        scores = self._scored(key, expected, closeness.relative_similarity)
        return scores.to_be_greater_than_or_equal(threshold)

    def to_be_absolute_close_to(
        self, expected: str, *, max_distance: int = 1, key: str = "edit_distance"
    ) -> Awaitable[None]:
        """At most `max_distance` characters must be inserted, deleted or replaced."""
        if _number(max_distance, "max_distance") < 0 or max_distance % 1:
            raise LsproxyError(f"max_distance counts edits, so it cannot be {max_distance}.")
        scores = self._scored(key, expected, closeness.edit_distance)
        return scores.to_be_less_than_or_equal(max_distance)

    def to_be_semantic_close_to(
        self,
        expected: str,
        *,
        threshold: float = 0.8,
        embedder: Any = None,
        key: str = "semantic_similarity",
    ) -> Awaitable[None]:
        """The cosine of the two texts' embeddings is at least `threshold`.

        `embedder` is a model's name at OPENAI_BASE_URL (text-embedding-3-small by default), a sync
        or async function from a list of texts to their vectors, or an object with
        `embed_documents` (LangChain) or `encode` (sentence-transformers).
        """
        from pytest_lsproxy.evaluating.embedders import as_function

        _similarity(threshold)
        embed = as_function(embedder)

        def measure(*texts: str) -> float:
            return closeness.cosine(embed(list(texts)))

        async def measure_async(*texts: str) -> float:
            return closeness.cosine(await embed(list(texts)))

        chosen: Callable[[str, str], Any] = measure_async if is_async(embed) else measure
        if "" in (self._actual, expected):  # providers refuse to embed empty text
            chosen = closeness.relative_similarity
        return self._scored(key, expected, chosen).to_be_greater_than_or_equal(threshold)

    def _scored(self, key: str, expected: str, measure: Callable[..., Any]) -> ScoreExpectation:
        self._uses.append(key)
        if not isinstance(expected, str):
            raise LsproxyError(f"Closeness compares two strings, not {_shown(expected)}.")
        if not isinstance(self._actual, str):
            raise AssertionError(f"Expected a string, not {_shown(self._actual)}")

        def evaluator(outputs: str, reference_outputs: str) -> Any:
            return measure(outputs, reference_outputs)

        async def evaluator_async(outputs: str, reference_outputs: str) -> Any:
            return await measure(outputs, reference_outputs)

        chosen = evaluator_async if is_async(measure) else evaluator
        chosen.__name__ = key
        return self.evaluated_by(chosen, reference_outputs=expected, inputs=None)

    def _check(self, claim: str, test: Test) -> Awaitable[None]:
        self._uses.append(claim)
        self._settle("the value", claim, test(self._actual), {"actual": _shown(self._actual)})
        return Done()


def expect(actual: Any) -> Expectation:
    """Starts an assertion: `ls.expect(answer).evaluated_by(judge).to_be_greater_than(0.5)`."""
    if isinstance(actual, Awaitable):
        getattr(actual, "close", lambda: None)()
        raise LsproxyError("ls.expect was given something to await. Write `ls.expect(await ...)`.")
    return Expectation(actual)


def _is_number(value: Any) -> bool:
    return isinstance(value, Number) and value == value


def _number(value: Any, what: str) -> Any:
    if not _is_number(value):
        raise LsproxyError(f"{what} must be a number, not {_shown(value)}.")
    return value


def _similarity(threshold: float) -> None:
    if not 0 <= _number(threshold, "threshold") <= 1:
        raise LsproxyError(f"threshold is a similarity from 0 to 1 (equal), not {threshold}.")


def _shown(value: Any) -> str:
    text = repr(value)
    more = len(text) - _LONGEST_SHOWN
    return f"{text[:_LONGEST_SHOWN]}... ({more:,} more characters)" if more > 0 else text
