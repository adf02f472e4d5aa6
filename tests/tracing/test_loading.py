"""What a suite with no traced test pays for."""

SUITE = """
    import sys
    from calls import saw

    def test_plain():
        saw("modules", list(sys.modules))
"""


def test_an_unmarked_suite_loads_neither_langsmith_nor_what_runs_a_traced_test(project):
    project.write("test_app.py", SUITE)
    loaded = set(project.pytest().expect(passed=1).seen["modules"])
    assert "pytest_lsproxy.tracing.plugin" in loaded
    unneeded = ("case", "deadline", "direct", "privacy", "reporter")
    assert not loaded & {"langsmith", *(f"pytest_lsproxy.tracing.{name}" for name in unneeded)}
