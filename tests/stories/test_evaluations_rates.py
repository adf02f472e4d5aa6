"""Pass rates that repeat, and the means in the summary."""

import re

RATE = """
    import pytest_lsproxy as ls
    from calls import ask, saw

    answers = []

    @ls.test(inputs={"question": "Right?"}, repetitions=10, min_pass_rate=0.8)
    def test_mostly_right(inputs):
        answers.append(ask(inputs["question"]))
        saw("answers", answers)
        ls.expect(answers[-1]).evaluated_by(is_right).to_be(True)

    def is_right(outputs):
        return outputs.startswith("yes")
"""


def test_a_pass_rate_is_recorded_once_then_replayed_and_extended(project, llm):
    said = [f"{'no' if n in (2, 7, 11, 12) else 'yes'} {n}" for n in range(15)]
    llm.say = lambda _: said[len(llm.requests) - 1]
    project.write("test_rate.py", RATE)
    first = project.pytest().expect(passed=1)
    assert first.seen["answers"] == said[:10] and len(llm.requests) == 10
    assert re.search(r"is_right\D+0\.8", first.stdout)

    assert project.pytest(offline=True).expect(passed=1).seen == first.seen

    project.edit("test_rate.py", "repetitions=10", "repetitions=15")
    more = project.pytest().expect(failed=1).says("11 of 15", "min_pass_rate is 0.8")
    assert more.seen["answers"] == said and len(llm.requests) == 15
    assert re.search(r"is_right\D+0\.73.*-0\.0[67]", more.stdout), more.stdout


def test_the_summary_gives_each_suite_s_means_and_their_change(project):
    suite = """
        import os
        import pytest_lsproxy as ls

        @ls.test(test_suite_name="Cats")
        @ls.each([{"score": 0.2}, {"score": 0.4}])
        def test_cats(inputs):
            ls.log_feedback(key="quality", score=inputs["score"] + float(os.environ["BONUS"]))

        @ls.test(test_suite_name="Dogs")
        def test_dogs():
            ls.log_feedback(key="quality", score=0.9)
    """
    project.write("test_means.py", suite)
    first = project.pytest(env={"BONUS": 0}).expect(passed=3).stdout
    assert re.search(r"(?s)Cats.*?quality\D+0\.3\d*\b.*Dogs.*?quality\D+0\.9", first), first
    second = project.pytest(env={"BONUS": 0.25}).expect(passed=3).stdout
    assert re.search(r"quality\D+0\.55.*\+0\.25", second), second
