import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from lsproxy.errors import LsproxyError
from pytest_lsproxy.evaluating.closeness import cosine, edit_distance, relative_similarity

texts = st.text("abc é😀", max_size=90)


@given(texts, texts)
@settings(deadline=None, database=None, max_examples=300)
def test_edit_distance_agrees_with_rapidfuzz(one, other):
    assert edit_distance(one, other) == Levenshtein.distance(one, other)
    similarity = Levenshtein.normalized_similarity(one, other)
    assert relative_similarity(one, other) == pytest.approx(similarity)


def test_only_the_part_that_differs_counts_towards_the_limit():
    same = "lorem ipsum " * 100_000
    assert edit_distance(f"{same}cat{same}", f"{same}dog{same}") == 3
    with pytest.raises(LsproxyError, match="50,000 by 50,000"):
        edit_distance("a" * 50_001, "b" * 50_001)


def test_cosine():
    assert cosine([[3, 4], [4, 3]]) == 0.96
    assert cosine([[1, 0], [-2, 0]]) == -1
    assert cosine([[0.1, 0.2, 0.7]] * 2) == 1


@pytest.mark.parametrize(
    "vectors",
    [None, [1, 2], [[1]], [[1], [1], [1]], [[1], [1, 2]], [[0], [1]], [[float("nan")], [1]]],
    ids=str,
)
def test_vectors_that_have_no_cosine_are_refused(vectors):
    with pytest.raises(LsproxyError, match="two vectors"):
        cosine(vectors)
