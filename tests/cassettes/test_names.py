import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lsproxy.cassettes.names import folder_of
from tests.cassettes.generated import seeded

ODD = ["a", "A", "é", "e\u0301", ".", "..", "/", "\\", ":", "::", "[", "]", " ", "~", "_", "\0"]
ODD += ["con", "NUL.txt", ".json", "\ud800", "x" * 70]
odd = st.lists(st.sampled_from(ODD), max_size=4).map("".join)


@seeded
@given(odd, odd, odd)
def test_every_folder_stays_inside_and_has_a_name_that_every_file_system_takes(path, test, case):
    for part in folder_of(f"{path}/t.py::test{test}[{case}]").split("/"):
        assert re.fullmatch(r"(?!\.)[\w@.~-]{1,60}(?<!\.)", part, re.ASCII)
        assert not re.fullmatch(r"(?i)(con|nul)(\..*)?|.*\.json", part)


@seeded
@given(st.sets(odd, min_size=2))
def test_cases_get_different_folders_even_where_letter_case_is_ignored(cases):
    folders = {folder_of(f"t.py::test_a[{case}]").lower() for case in cases}
    assert len(folders | {folder_of("t.py::test_a")}) == len(cases) + 1


@pytest.mark.parametrize(
    "scope, folder",
    [
        ("tests/test_app.py::TestChat::test_hello[fr]", "tests/test_app/TestChat/test_hello/fr"),
        ("tests/test_app.py::@client", "tests/test_app/@client"),
        ("t.py::test_a[openai/GPT 4]", "t/test_a/openai_GPT_4~0f440502"),
    ],
)
def test_committed_folders_keep_their_names(scope, folder):
    assert folder_of(scope) == folder
