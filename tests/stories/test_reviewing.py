"""docs/reviewing.md, followed with a real engine."""

import json
import re

from tests.manual import blocks, text_of

PAGE = "docs/reviewing.md"
MISS, DIFF = blocks(PAGE, "text")
APP = """
    import os
    from calls import CHAT, chat, post

    def test_plan():
        body = chat("Plan a day in Oslo", stream=True, stream_options={"include_usage": True})
        system = f"Be {os.environ.get('STYLE', 'brief')}.\\nToday is {os.environ['DAY']}."
        body["messages"].insert(0, {"role": "system", "content": system})
        post(CHAT, body)
"""


def phrases(excerpt):
    return [" ".join(part.split()) for part in re.split("[\n…]", excerpt)]


def test_the_advice_in_a_miss_cures_it(project, llm):
    project.write("test_app.py", APP)
    project.pytest(env={"DAY": "2027-01-04"}).expect(passed=1)
    project.commit()
    project.pytest(env={"DAY": "2027-01-05", "CI": 1}).expect(failed=1).says(*phrases(MISS))
    [setting] = re.findall("mask = .*", MISS)
    project.pytest(env={"DAY": "2027-01-05"}).expect(passed=1).says(setting, "lsproxy rekey")
    project.git("clean", "-fq", "cassettes")

    project.write("lsproxy.toml", setting)
    later = {"DAY": "2031-12-25", "CI": 1}
    project.pytest(env=later).expect(failed=1).says("other matching settings", "lsproxy rekey")
    project.lsproxy("rekey").ok()
    project.pytest(offline=True, env=later).expect(passed=1)
    project.lsproxy("diff").ok().says("1 call rekeyed")


def test_the_commands_on_the_page(project, llm):
    project.write("test_app.py", APP)
    project.env["DAY"] = "2027-01-04"
    llm.say = lambda _: "Start at the museum, then have lunch."
    project.pytest().expect(passed=1)
    project.commit()
    llm.say = lambda _: "Start at the fjord, then have lunch."
    project.pytest("--lsproxy-mode=record", env={"STYLE": "thorough"}).expect(passed=1)

    commands = "".join(blocks(PAGE, "sh")).splitlines()
    results = {command: project.run("bash", "-c", command).ok() for command in commands}
    results["lsproxy diff"].says(*phrases(DIFF))
    for command, result in results.items():
        text = result.stdout or (project.root / "comment.md").read_text(encoding="utf-8")
        assert "Start at the fjord, then have lunch." in text
        if "--json" in command:
            assert all(f"`{field}`" in text_of(PAGE) for field in json.loads(text)[0])
