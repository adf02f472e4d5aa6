"""An edited request never gets the old answer, and the miss says what to do."""

import re

import pytest

from tests.standins.llm import Reply

EDITS = """
    import copy, os, pytest
    from calls import CHAT, chat, post, saw

    SCHEMA = {"properties": {"reason": {"type": "string"}, "score": {"type": "number"}}}
    TOOL = {"type": "function", "function": {"name": "grade", "parameters": SCHEMA}}
    BODY = chat("Grade it", temperature=1, tools=[TOOL])
    BODY["messages"].insert(0, {"role": "system", "content": "Be fair"})

    def schema(body):
        return body["tools"][0]["function"]["parameters"]

    def backwards(table):
        items = list(table.items())
        table.clear()
        table.update(reversed(items))

    EDITS = {
        "prompt": lambda body: body["messages"][1].update(content="Grade it."),
        "spacing": lambda body: body["messages"][1].update(content="Grade  it"),
        "system": lambda body: body["messages"][0].update(content="Be harsh"),
        "message-order": lambda body: body["messages"].reverse(),
        "model": lambda body: body.update(model="gpt-4o"),
        "parameter": lambda body: body.update(temperature=0.9),
        "new-parameter": lambda body: body.update(seed=1),
        "schema": lambda body: schema(body)["properties"]["score"].update(type="integer"),
        "property-order": lambda body: backwards(schema(body)["properties"]),
        "harmless-float": lambda body: body.update(temperature=1.0),
        "harmless-key-order": backwards,
        "harmless-cache-key": lambda body: body.update(prompt_cache_key="a1b2"),
    }

    @pytest.mark.parametrize("edit", EDITS)
    def test_grade(edit):
        body = copy.deepcopy(BODY)
        if os.environ.get("EDITED"):
            EDITS[edit](body)
        saw(edit, post(CHAT, body))
"""


def test_only_edits_that_could_change_the_answer_miss(project, llm):
    project.write("test_app.py", EDITS)
    before = project.pytest().expect(passed=12).seen
    llm.reset()
    # The tests ignore the status, as an app that swallows errors would.
    after = project.pytest("--lsproxy-mode=replay", env={"EDITED": 1}).expect(failed=9, passed=3)
    for edit, answer in after.seen.items():
        assert answer == before[edit] if edit.startswith("harmless") else answer[0] == 400
    assert llm.tunnels == []


def test_a_miss_fails_at_once_and_gives_the_command_that_records_it(project, llm):
    project.write(
        "test_app.py",
        """
        import openai, pytest

        @pytest.mark.parametrize("city", ["New York"])
        def test_tour(city, lsproxy):
            messages = [{"role": "user", "content": f"Plan a day in {city}"}]
            try:
                openai.OpenAI().chat.completions.create(model="gpt-4o-mini", messages=messages)
            finally:
                print("attempts:", len(lsproxy.calls))

        def test_other():
            pass
        """,
    )
    result = project.pytest(env={"CI": "1"}).expect(failed=1, passed=1)
    result.says("test_app.py::test_tour[New York]", "api.openai.com/v1/chat/completions")
    result.says("BadRequestError", "attempts: 1")
    assert llm.tunnels == []

    project.run("bash", "-c", f"{result.advised_command} -p lsproxy", env={"CI": "1"}).expect(
        passed=1
    )
    assert len(llm.requests) == 1


def test_one_call_more_than_was_recorded_is_a_miss(project):
    project.write(
        "test_app.py",
        """
        import os
        from calls import CHAT, chat, post, saw

        def test_samples():
            saw("answers", [post(CHAT, chat("Roll")) for _ in range(int(os.environ["SAMPLES"]))])
        """,
    )
    two = project.pytest(env={"SAMPLES": 2}).expect(passed=1).seen["answers"]
    missed = project.pytest(env={"SAMPLES": 3, "CI": 1}).expect(failed=1).seen["answers"]
    assert missed[:2] == two and missed[2][0] == 400
    three = project.pytest(env={"SAMPLES": 3}).expect(passed=1).seen["answers"]
    assert three[:2] == two and three[2] not in two
    assert len(project.llm.requests) == 3


ACCOUNTS = """
    import json, os, pytest
    from calls import chat, post, saw

    URLS = {
        "bedrock": "https://bedrock-runtime.{}.amazonaws.com/model/nova-lite/converse",
        "azure": "https://{}.openai.azure.com/openai/deployments/mini/chat/completions",
        "vertex": "https://aiplatform.googleapis.com/v1/projects/{}/locations/global"
        "/publishers/google/models/gemini-2.5-flash:generateContent",
    }

    @pytest.mark.parametrize("cloud", URLS)
    def test_cloud(cloud):
        saw(cloud, post(URLS[cloud].format(os.environ["ACCOUNT"]), chat("Hello")))
"""


def test_a_mask_lets_account_details_in_a_host_or_path_differ(make_project, llm):
    llm.on("*", lambda request: Reply({"from": request.host + request.path}))
    plain, masked = make_project(), make_project("mask = ['us-(west|east)-\\d']")
    for project in (plain, masked):
        project.write("test_app.py", ACCOUNTS)
        seen = project.pytest(env={"ACCOUNT": "us-west-2"}).expect(passed=3).seen
    elsewhere = {"offline": True, "env": {"ACCOUNT": "us-east-1", "CI": 1}}
    assert masked.pytest(**elsewhere).expect(passed=3).seen == seen
    result = plain.pytest(**elsewhere).expect(failed=3)
    for failure in re.split(r"_{5,} test_cloud", result.stdout)[1:]:
        assert "us-west-2" in failure and "us-east-1" in failure and "mask" in failure


REQUIRED = """
    import os
    from calls import CHAT, chat, post, saw

    def test_tool():
        schema = {"required": list(set(os.environ["NAMES"].split()))}
        tool = {"type": "function", "function": {"name": "book", "parameters": schema}}
        saw("order", schema["required"])
        saw("answer", post(CHAT, chat("Book it", tools=[tool])))
"""


def test_a_list_built_from_a_set_can_be_compared_as_one(make_project):
    names = "city date seats name email"
    recording = {"NAMES": names, "PYTHONHASHSEED": 1}
    replaying = {"NAMES": names, "PYTHONHASHSEED": 2, "CI": 1}
    plain, unordered = make_project(), make_project("unordered = ['required']")
    for project in (plain, unordered):
        project.write("test_app.py", REQUIRED)
        before = project.pytest(env=recording).expect(passed=1).seen

    after = unordered.pytest(env=replaying).expect(passed=1).seen
    assert after["order"] != before["order"] and after["answer"] == before["answer"]
    unordered.pytest(env=replaying | {"NAMES": f"{names} phone"}).expect(failed=1)
    plain.pytest(env=replaying).expect(failed=1).says("unordered", "required")


@pytest.mark.parametrize(
    "settings, marker, fields",
    [
        ("", "@pytest.mark.lsproxy(mask=[r'day \\d+'])", "'It is day ' + DAY"),
        ("mask = ['day \\d+']", "", "'It is day ' + DAY"),
        ("ignore_fields = ['user']", "", "'It is a day', user=DAY"),
    ],
    ids=["marker", "mask", "ignore_fields"],
)
def test_what_varies_can_be_left_out_of_the_key(make_project, settings, marker, fields):
    project = make_project(settings)
    project.write(
        "test_app.py",
        f"""
        import os, pytest
        from calls import ask, saw

        DAY = os.environ["DAY"]

        {marker}
        def test_covered():
            saw("covered", ask({fields}))

        def test_not_covered():
            ask("It is night " + DAY)
        """,
    )
    seen = project.pytest(env={"DAY": 1}).expect(passed=2).seen
    assert project.pytest(env={"DAY": 2, "CI": 1}).expect(passed=1, failed=1).seen == seen


def test_among_calls_that_a_mask_makes_equal_each_gets_its_own_answer(make_project):
    project = make_project("mask = ['order \\d+']")
    project.write(
        "test_app.py",
        """
        import os
        from calls import ask, saw

        def test_orders():
            for number in os.environ["ORDERS"].split():
                saw(number, ask(f"Find order {number}"))
        """,
    )
    seen = project.pytest(env={"ORDERS": "111 222 333"}).expect(passed=1).seen
    assert project.pytest(offline=True, env={"ORDERS": "333 111 222"}).ok().seen == seen


def test_ids_that_the_client_made_up_do_not_cause_a_miss(project):
    project.write(
        "test_app.py",
        """
        import uuid
        from calls import CHAT, chat, post, saw

        def test_history():
            body, made_up = chat("Weather?"), f"pyd_ai_{uuid.uuid4().hex}"
            call = {"id": made_up, "type": "function", "function": {"name": "f", "arguments": "{}"}}
            body["messages"] += [
                {"role": "assistant", "tool_calls": [call]},
                {"role": "tool", "tool_call_id": made_up, "content": "Sunny"},
            ]
            saw("answer", post(CHAT, body))
        """,
    )
    seen = project.pytest().expect(passed=1).seen
    assert project.pytest(offline=True).expect(passed=1).seen == seen


@pytest.mark.parametrize("where", ["settings", "marker"])
def test_a_new_mask_asks_for_rekey_and_pays_for_nothing_again(project, llm, where):
    test = "import pytest, uuid\nfrom calls import ask, saw\n#\n"
    project.write("test_app.py", test + "def test_a(): saw('a', ask(f'Id {uuid.uuid4().hex}'))")
    for _ in range(3):
        project.pytest().expect(passed=1)
    if where == "marker":
        project.edit("test_app.py", "#", "@pytest.mark.lsproxy(mask=['[0-9a-f]{32}'])")
    else:
        project.write("lsproxy.toml", "mask = ['[0-9a-f]{32}']")
    command = re.findall(r"`(lsproxy rekey.*?)`", project.pytest().expect(failed=1).stdout)[-1]
    project.run("bash", "-c", command).ok()
    assert len({project.pytest().expect(passed=1).seen["a"] for _ in range(4)}) == 1
    project.lsproxy("prune").ok()
    project.pytest("--lsproxy-fail-unplayed").expect(passed=1)
    assert len(llm.requests) == 3


def test_a_miss_for_want_of_a_base_url_names_its_variable(project, llm):
    url = "os.environ.get('OPENAI_BASE_URL', 'https://api.openai.com/v1') + '/chat/completions'"
    project.write("test_app.py", f"import os\nfrom calls import ask\ndef test_a(): ask('A', {url})")
    project.pytest(env={"OPENAI_BASE_URL": f"{llm.url}/v1"}).expect(passed=1)
    project.pytest(offline=True).expect(failed=1).says("set OPENAI_BASE_URL")
