import json
import shutil
from pathlib import Path

import pytest

from tests.project import CHECKOUT

HERE = Path(__file__).parent
FENCE = f"--require {json.dumps(str(HERE / 'fence.cjs'))}"
EXAMPLE = CHECKOUT / "examples/jest"
PACKAGES = HERE / "packages"

# As `calls.py` is for Python.
CALLS = """
const CHAT = "https://api.openai.com/v1/chat/completions";
const headers = {
  authorization: `Bearer ${process.env.OPENAI_API_KEY}`,
  "content-type": "application/json",
};
const chat = (content) => ({ model: "gpt-4o-mini", messages: [{ role: "user", content }] });
const text = (completion) => completion.choices[0].message.content;

async function ask(prompt, options) {
  const body = JSON.stringify(chat(prompt));
  const response = await fetch(CHAT, { method: "POST", headers, body, ...options });
  if (!response.ok) throw new Error(await response.text());
  return text(await response.json());
}

function request(url, options, body) {
  return new Promise((resolve, reject) => {
    const read = (response) => resolve(require("stream/consumers").text(response));
    require(url.split(":")[0]).request(url, options, read).on("error", reject).end(body);
  });
}

async function askByAgent(prompt, agent, url = CHAT) {
  const options = { method: "POST", headers, agent };
  return text(JSON.parse(await request(url, options, JSON.stringify(chat(prompt)))));
}

function saw(name, value) {
  require("fs").appendFileSync(process.env.SEEN_FILE, JSON.stringify([name, value]) + "\\n");
  return value;
}

module.exports = { CHAT, ask, askByAgent, chat, headers, request, saw, text };
"""


@pytest.fixture
def node(project):
    """A project with `calls.cjs`. Its `install(folder)` lends it that folder's packages."""
    if not shutil.which("node"):
        pytest.skip("Node is not installed")

    def install(folder):
        if not (folder / "node_modules").is_dir():
            pytest.skip(f"run `npm ci` in {folder.relative_to(CHECKOUT)}")
        (project.root / "node_modules").symlink_to(folder / "node_modules")

    project.install = install
    project.write("calls.cjs", CALLS)
    project.write("package.json", "{}")
    project.env |= {
        "NODE_OPTIONS": FENCE,
        "NO_COLOR": "1",
        "npm_config_offline": "true",
        "npm_config_update_notifier": "false",
    }
    return project


def run(project, *command, mode="auto", **options):
    return project.lsproxy("run", "--mode", mode, "--", *command, **options)


def replay(project, *command, **options):
    """With no key and no network."""
    result = run(project, *command, mode="replay", offline=True, **options)
    assert not project.dead_end.requests and not project.dead_end.tunnels
    return result
