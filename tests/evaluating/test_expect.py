"""`ls.expect` and `ls.wrap_evaluator` outside a traced test, where they log nothing."""

import asyncio
import functools
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from langsmith.evaluation import EvaluationResult

import pytest_lsproxy as ls
from lsproxy.errors import LsproxyError

VECTORS = {"cat": [3, 4], "kitten": [4, 3], "invoice": [-4, 3]}


def embed(texts):
    return [VECTORS[text] for text in texts]


async def embed_async(texts):
    return embed(texts)


CHECKS = [
    ("to_equal", [1], {}, 1, 2),
    ("to_be", ["a"], {}, "a", "b"),
    ("to_be_truthy", [], {}, 0.1, 0),
    ("to_be_falsy", [], {}, False, True),
    ("to_be_greater_than", [0.5], {}, 0.6, 0.5),
    ("to_be_greater_than_or_equal", [0.5], {}, 0.5, 0.4),
    ("to_be_less_than", [0.5], {}, 0, 0.5),
    ("to_be_less_than_or_equal", [0.5], {}, 0.5, True),
    ("to_be_close_to", [0.3], {}, 0.1 + 0.2, 0.31),
    ("to_be_defined", [], {}, 0, None),
    ("to_contain", ["serv"], {}, "observability", "platform"),
    ("to_match", [r"\d"], {}, "a1", "ab"),
    ("to_be_relative_close_to", ["hello world!"], {}, "hello world", "goodbye moon"),
    ("to_be_relative_close_to", ["0123456789"], {"threshold": 0.9}, "012345678", "01234567"),
    ("to_be_relative_close_to", [""], {}, "", "a"),
    ("to_be_absolute_close_to", ["dog"], {}, "dig", "cat"),
    ("to_be_absolute_close_to", ["dog"], {"max_distance": 0}, "dog", "dig"),
    ("to_be_semantic_close_to", ["cat"], {"embedder": embed}, "kitten", "invoice"),
    ("to_be_semantic_close_to", ["cat"], {"embedder": embed, "threshold": 1}, "cat", "kitten"),
    ("to_be_semantic_close_to", ["cat"], {"embedder": embed_async}, "kitten", ""),
    *(
        ("to_be_semantic_close_to", ["cat"], {"embedder": embedder}, "kitten", "invoice")
        for embedder in (SimpleNamespace(embed_documents=embed), SimpleNamespace(encode=embed))
    ),
]


@pytest.mark.parametrize("name, arguments, options, good, bad", CHECKS)
def test_each_check_and_its_negation(name, arguments, options, good, bad):
    starts = [ls.expect]
    if hasattr(ls.expect(0).evaluated_by(lambda: 0), name):
        starts.append(lambda score: ls.expect("answer").evaluated_by(lambda: score))
    for start in starts:
        for expectation in (start(good), start(bad).not_, start(good).not_.not_):
            getattr(expectation, name)(*arguments, **options)
        for expectation in (start(bad), start(good).not_):
            with pytest.raises(AssertionError):
                getattr(expectation, name)(*arguments, **options)


def test_a_failure_shows_both_values_the_score_and_the_comment():
    def judge(outputs):
        return {"key": "quality", "score": 0.2, "comment": "Wrong city.\n\x1b[2JSee a map."}

    with pytest.raises(AssertionError) as raised:
        ls.expect("Lyon").evaluated_by(judge, reference_outputs="Paris").to_be_greater_than(0.5)
    assert str(raised.value).splitlines() == [
        "Expected quality to be greater than 0.5",
        "  score:     0.2",
        "  comment:   Wrong city.",
        "             \\x1b[2JSee a map.",
        "  actual:    'Lyon'",
        "  reference: 'Paris'",
    ]
    with pytest.raises(AssertionError, match=r"(?s)not to be less than 1\b.*more characters"):
        ls.expect("x" * 10**6).not_.evaluated_by(judge).to_be_less_than(1)


class Judge:
    async def __call__(self, *, reference_outputs, actual):
        return (actual, reference_outputs) == ("out", "ref")


@pytest.mark.parametrize(
    "evaluator",
    [
        lambda: True,
        lambda outputs: outputs == "out",
        lambda actual, /: actual == "out",
        lambda reference_outputs, *, inputs: (inputs, reference_outputs) == ("in", "ref"),
        lambda outputs, strict=3, **rest: (strict, rest) == (3, {}),
        lambda **every: every == {"inputs": "in", "outputs": "out", "reference_outputs": "ref"},
        functools.partial(lambda outputs, tone: tone == "dry", tone="dry"),
        functools.partial(lambda inputs: inputs == "preset", inputs="preset"),
        Judge(),
        lambda outputs: Judge()(actual=outputs, reference_outputs="ref"),
        ls.wrap_evaluator(Judge()),
    ],
)
def test_an_evaluator_gets_the_arguments_that_it_names(evaluator):
    ls.expect("out").evaluated_by(evaluator, inputs="in", reference_outputs="ref").to_be(True)


@pytest.mark.parametrize(
    "result, key, score",
    [
        ({"score": 0}, None, 0),
        ({"key": "tone", "value": "dry"}, None, "dry"),
        (EvaluationResult(key="k", score=0.5), None, 0.5),
        ([{"key": "a", "score": 1}, {"key": "b", "score": 2}], "b", 2),
        ({"results": [EvaluationResult(key="a", score=1), {"key": "b", "score": 2}]}, "a", 1),
    ],
)
def test_the_forms_of_a_result(result, key, score):
    ls.expect("out").evaluated_by(lambda: result, key=key).to_equal(score)
    assert ls.wrap_evaluator(lambda: result)(outputs="out") is result


def test_an_evaluator_runs_once_for_several_checks():
    calls = []
    score = ls.expect("out").evaluated_by(lambda: calls.append(1) or 0.5)
    score.not_.to_be_less_than(0.1)
    score.to_be_less_than(0.9)
    assert calls == [1]


def test_async_evaluators_share_one_loop_in_sync_tests_and_use_the_test_s_own_otherwise():
    loops = []

    async def judge():
        loops.append(asyncio.get_running_loop())
        return 1

    async def async_test():
        await ls.expect("a").to_equal("a")
        await ls.expect("a").evaluated_by(judge).to_be(1)
        assert await ls.wrap_evaluator(judge)({"actual": "a"}) == 1
        with pytest.raises(AssertionError):
            await ls.expect("cat").to_be_semantic_close_to("invoice", embedder=embed_async)
        with pytest.raises(LsproxyError, match="async def"):
            await ls.expect("a").evaluated_by(lambda: judge()).to_be(1)
        return asyncio.get_running_loop()

    ls.expect("a").evaluated_by(judge).to_be(1)
    ls.expect("a").evaluated_by(judge).to_be(1)
    own = asyncio.run(async_test())
    assert loops[0] is loops[1] and loops[2:] == [own, own]


@pytest.mark.parametrize("error", [ZeroDivisionError, SystemExit, pytest.skip.Exception])
def test_an_async_evaluator_s_exception_reaches_the_test(error):
    async def judge():
        raise error

    with pytest.raises(error):
        ls.expect("a").evaluated_by(judge).to_be(1)
    ls.expect("out").evaluated_by(Judge(), reference_outputs="ref").to_be(True)


def negated(result):
    return ls.expect("out").evaluated_by(lambda: result).not_.to_be_less_than(0.5)


MISTAKES = {
    "has no score": lambda: negated(None),
    "returned [], which": lambda: negated([]),
    "got no score, so it cannot be checked. Timed out": lambda: negated(
        {"score": None, "comment": "Timed out"}
    ),
    "got no score": lambda: negated(float("nan")),
    "must be a number, not '1'": lambda: ls.expect(1).to_be_less_than("1"),
    "scored 'a', 'b'": lambda: negated([{"key": "a", "score": 1}, {"key": "b", "score": 1}]),
    "takes `answer`, which nothing supplies": lambda: ls.expect(1).evaluated_by(lambda answer: 1),
    "'context'. Leave it out": lambda: ls.expect(1).evaluated_by(lambda: 1, context="c"),
    "is a function, not a dict": lambda: ls.wrap_evaluator({}),
    "Name the arguments": lambda: ls.wrap_evaluator(lambda outputs: 1)("out"),
    "two strings, not None": lambda: ls.expect("a").not_.to_be_relative_close_to(None),
    "similarity from 0 to 1": lambda: ls.expect("a").to_be_relative_close_to("a", threshold=90),
    "counts edits": lambda: ls.expect("a").to_be_absolute_close_to("a", max_distance=0.1),
    "An embedder is": lambda: ls.expect("a").to_be_semantic_close_to("b", embedder=3),
    "ls.expect(await ...)": lambda: ls.expect(embed_async([])),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_an_error_and_never_a_pass(cause):
    with pytest.raises(LsproxyError, match=re.escape(cause)):
        MISTAKES[cause]()


def test_a_value_of_the_wrong_kind_fails_even_when_negated():
    with pytest.raises(AssertionError, match="Expected a string, not None"):
        ls.expect(None).not_.to_be_relative_close_to("a")
    with pytest.raises(AssertionError, match="Expected a number to compare, not nan"):
        ls.expect(float("nan")).not_.to_be_less_than(1)


def test_importing_the_package_loads_nothing_else():
    code = "import sys, pytest_lsproxy; print([m for m in sys.modules if 'lsproxy' in m])"
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True) == "['pytest_lsproxy']\n"
    )


def test_every_public_name_is_there():
    assert all(callable(getattr(ls, name)) for name in ls.__all__)
    assert set(ls.__all__) == set(ls._HOMES) <= set(dir(ls))
    assert not hasattr(ls, "describe")
