"""The commands and the snippet of docs/clients.md."""

import shlex

from tests.clients.apps import environment_with
from tests.manual import blocks

PAGE = "docs/clients.md"


def test_the_commands_work_in_an_apps_own_environment(project, tmp_path):
    python = environment_with(tmp_path, "pytest")
    launcher = f"#!/bin/sh\nexec {shlex.quote(str(python))} -m pytest\n"
    project.write(python.with_name("pytest"), launcher).chmod(0o755)
    project.write("test_app.py", "from calls import ask\ndef test_app(lsproxy): ask('Hello')")
    active = {"VIRTUAL_ENV": tmp_path, "PATH": f"{python.parent}:{project.environ()['PATH']}"}
    active["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = None
    result = project.run("sh", "-ec", "".join(blocks(PAGE, "sh")), env=active).ok()
    result.says(f"{python}, which has no lsproxy", "Nothing to fix", "1 recorded", "1 passed")


def test_the_base_url_snippet_records(project):
    (snippet,) = blocks(PAGE, "python")
    project.write("test_app.py", f"{snippet}\ndef test_app(): client.models.list()")
    project.pytest().expect(passed=1).says("1 recorded")
