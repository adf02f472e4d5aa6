"""A case's id names its cassette folder and its example, so it must not move."""

import re
from pathlib import Path

from lsproxy.cassettes.names import folder_of
from pytest_lsproxy.evaluating.cases import Columns, cases


def ids(*rows):
    return [case.id for case in cases(enumerate(rows), Columns(), Path())]


def test_an_id_is_readable_and_is_its_own_folder_name():
    (name,) = ids({"question": "What is the capital of France?"})
    assert name == "what_is_the_capital_of_france_2cf1977c"
    assert folder_of(f"test_a.py::test_a[{name}]").endswith(f"/{name}")


def test_only_its_own_inputs_move_an_id():
    one, two = {"q": "One", "n": 1}, {"q": "Two", "n": 2}
    assert ids({"q": "New"}, two, one)[:0:-1] == ids(one, two)
    assert ids({"inputs": {"n": 1, "q": "One"}, "outputs": {"a": 1}}) == ids(one)
    assert ids({"q": "One", "n": "1"}) != ids(one)


def test_objects_give_the_same_id_in_every_process():
    first, second = object(), object()
    assert ids({"x": first, "file": Path("/a/x.png")}) == ids({"x": second, "file": Path("x.png")})


def test_repeated_inputs_are_numbered_among_themselves():
    same = {"q": "Again"}
    first, _, second, third = ids(same, {"q": "Other"}, same, same)
    assert [first] == ids(same)
    assert (second, third) == (f"{first}.2", f"{first}.3")


def test_a_row_can_name_itself():
    assert ids({"id": 7, "q": "a"}, {"name": "Greets", "inputs": {}}) == ["7", "Greets"]


def test_an_id_tells_of_the_last_message():
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Café?"}]
    assert ids({"messages": messages})[0].startswith("cafe_be_brief_")


def test_an_id_repeats_no_key_address_or_long_number():
    text = "Mail ada@example.com sk-AbCdEfGhIjKlMnOpQrStUv 4111 1111-1111 now"
    assert re.fullmatch("mail_now_[0-9a-f]{8}", ids({"q": text})[0])
