import pytest

from lsproxy import settings
from lsproxy.cassettes.pruning.sources import Sources


@pytest.mark.parametrize(
    ("before", "values", "listed"),
    [
        ("", "[(1, 2), pytest.param(3, 4, id='x')]", True),
        ("CASES: list = [(1, 2)]", "CASES", True),
        ("", "[(-1, {'a': [2]}), pytest.param(Case(), 4, id='x', marks=slow)]", True),
        ("", "load()", False),
        ("", "[(os.getenv('MODEL'), 2)]", False),
        ("", "[(1, 2)], ids=[sys.platform]", False),
        ("", "[(1, 2), *EXTRA]", False),
        ("", "[(1, 2) if FAST else (3, 4)]", False),
        ("from data import CASES", "CASES", False),
        ("CASES = [(1, 2)]\nif TORCH: CASES.append((3, 4))", "CASES", False),
        ("CASES = [(1, 2)]\nif TORCH: CASES += [(3, 4)]", "CASES", False),
        ("CASES = [(1, 2)]\ntry: from data import CASES\nexcept ImportError: pass", "CASES", False),
        ("def broken(:", "[(1, 2)]", False),
    ],
)
def test_only_cases_that_are_written_out_are_the_same_everywhere(tmp_path, before, values, listed):
    test = f"    @pytest.mark.parametrize('a, b', {values})\n    async def test_it(a, b): pass"
    (tmp_path / "test_a.py").write_text(f"{before}\nclass TestA:\n{test}\n")
    found = Sources(settings.load(tmp_path, {})).listed_parameters(
        "test_a.py", ["TestA", "test_it"]
    )
    assert found == ({"a", "b"} if listed else set())
