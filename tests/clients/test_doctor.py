"""`lsproxy doctor` tries the app's clients, and says what to fix."""

import re
import sys
from importlib import metadata

import pytest

from lsproxy.doctor import probes
from tests.clients.apps import environment_with


def lines(result, status):
    return re.findall(rf"(?m)^{status} +(.+)", result.stdout)


def test_every_installed_client_passes_with_no_call_and_no_file(project, llm):
    before = project.files("**/*")
    result = project.lsproxy("doctor").ok().says("Nothing to fix.", sys.executable)
    installed = [name for name in probes.CALLS if list(metadata.distributions(name=name))]
    assert {"openai", "boto3"} < set(installed)
    result.says("ok urllib", *(f"ok {name} {metadata.version(name)}" for name in installed))
    assert (llm.tunnels, llm.requests) == ([], [])
    assert project.files("**/*") == before


def test_it_tries_the_projects_own_environment_and_names_each_broken_client(project, llm):
    python = environment_with(project.root / ".venv", "requests", "httpx")
    (packages,) = project.root.glob(".venv/lib/*/site-packages")
    project.write(packages / "odd.pth", "import os; os.environ.pop('REQUESTS_CA_BUNDLE', 0)\n")
    project.write(packages / "odd2.pth", "import os; os.environ.pop('CURL_CA_BUNDLE', 0)\n")
    project.write(packages / "openai-1.0.dist-info/METADATA", "Name: openai\nVersion: 1.0\n")
    direct = "import socket; socket.create_connection(('api.openai.com', 443))"
    project.write(packages / "openai.py", direct)
    project.write(packages / "cohere-1.0.dist-info/METADATA", "Name: cohere\nVersion: 1.0\n")
    result = project.lsproxy("doctor").refused(f"{python}, which has no lsproxy", "3 things to fix")
    requests, openai, cohere = lines(result, "FIX")
    assert requests.startswith("requests") and "does not trust" in requests
    assert openai.startswith("openai 1.0: It dialled api.openai.com:443 directly")
    assert "No module named 'cohere'" in cohere
    assert any(line.startswith("httpx") for line in lines(result, "ok"))
    assert llm.tunnels == []


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    return environment_with(tmp_path_factory.mktemp("empty"))


def test_it_names_each_fault_in_the_surroundings(make_project, empty, llm):
    project = make_project("ignore_hosts = ['*.openai.com', 'weather.example']")
    project.write(".gitignore", "cassettes/\n")
    project.write(".env", "\ufeffSSL_CERT_FILE=/company.pem\r\nOPENAI_API_KEY=x\r\n")
    inherited = {
        "https_proxy": f"socks5://me:hunter2@127.0.0.1:{project.dead_end.port}",
        "REQUESTS_CA_BUNDLE": project.write("empty.pem", ""),
        "SSL_CERT_DIR": project.root / "gone",
        "LSPROXY_URL": project.dead_end.url,
    }
    result = project.lsproxy("doctor", "--python", empty, env=inherited).refused(
        "`ignore_hosts` has *.openai.com",
        "git ignores",
        "points at a proxy that has stopped",
        "https_proxy names a proxy that lsproxy cannot tunnel through",
        "REQUESTS_CA_BUNDLE names",
        "SSL_CERT_DIR names",
        ".env sets SSL_CERT_FILE,",
        "7 things to fix",
    )
    assert "hunter2" not in result.text and llm.tunnels == project.dead_end.tunnels == []


def test_it_goes_on_past_bad_settings_and_names_a_bad_authority(make_project, empty, tmp_path):
    project = make_project("mood = 'auto'")
    project.write(tmp_path / "lsproxy/authority.pem", "").chmod(0o644)
    result = project.lsproxy("doctor", "--python", empty, env={"XDG_DATA_HOME": tmp_path})
    result.refused("Did you mean mode?", "is damaged or unreadable", "Other users may read")


def test_it_refuses_a_python_that_is_none(make_project):
    result = make_project(None).lsproxy("doctor", "--python", "nowhere/python")
    result.refused("Run `lsproxy init`", "cannot be used", "--python")
