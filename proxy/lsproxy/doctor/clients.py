"""Trying each installed client against an engine that can send nothing on."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from lsproxy.cassettes.redaction import Redactor
from lsproxy.doctor import probes
from lsproxy.doctor.findings import Finding
from lsproxy.errors import LsproxyError
from lsproxy.routing.attachment import Attachment
from lsproxy.settings import Settings

_SECONDS = 120
_MOST_AT_ONCE = 4
_QUIET = {
    "PYTHONDONTWRITEBYTECODE": "1",  # the app's environment may be inside the project
    **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), probes.KEY),
}
_ADVICE = {
    "certificate": "It does not trust lsproxy's authority. Unset any variable, or setting of its "
    "own, that names a CA bundle, and put your own authority in SSL_CERT_FILE.",
    "directly": "Unset whatever makes it ignore the proxy variables, or give it a base URL under "
    "$LSPROXY_URL.",
}


def app_python(root: Path, environ: Mapping[str, str]) -> str:
    """That of the active environment, or of the project's `.venv`, or else our own."""
    folders = filter(None, [environ.get("VIRTUAL_ENV"), root / ".venv"])
    path = [os.path.join(folder, scripts) for folder in folders for scripts in ("bin", "Scripts")]
    return shutil.which("python", path=os.pathsep.join(path)) or sys.executable


def examine(python: str) -> Iterator[Finding]:
    """Changes `os.environ` meanwhile."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        versions = _run([python, "-c", _source()], folder)
        if not isinstance(versions, dict):
            raise LsproxyError(f"{python} cannot be used: {versions}. Name another with --python.")
        yield _plugin(python, versions)
        commands = {c: [python, "-c", _source(), c] for c in probes.CALLS if c in versions}
        if curl := shutil.which("curl"):
            commands["curl"] = [curl, "-sS", "-d", probes.model_of("curl"), probes.CHAT]
        # Every host is one to record, and nothing is recorded, so every call is refused.
        sealed = Settings(folder, folder / "none", mode="replay", hosts=("*",), block_network=True)
        redactor = Redactor((), os.environ)
        with (
            Attachment(sealed, loopback=True) as attachment,
            ThreadPoolExecutor(min(_MOST_AT_ONCE, os.cpu_count() or 1)) as pool,
        ):
            attachment.begin({"name": "doctor"})
            reasons = pool.map(lambda command: _run(command, folder), commands.values())
            for client, reason in zip(commands, reasons, strict=True):
                arrived = probes.model_of(client) in json.dumps(attachment.link.ask("calls"))
                subject = f"{client} {versions.get(client, '')}".strip()
                yield Finding(subject, "" if arrived else _advice(redactor.text(str(reason))))


def _plugin(python: str, versions: Mapping[str, str]) -> Finding:
    subject = f"Python {versions['python']} at {python}"
    if tuple(map(int, versions["python"].split(".")[:2])) < (3, 11):
        return Finding(subject, "The pytest plugin needs Python 3.11. `lsproxy run` still works.")
    if "lsproxy" not in versions:
        return Finding(f"{subject}, which has no lsproxy: use `lsproxy run -- pytest`")
    return Finding(subject)


def _advice(reason: str) -> str:
    usual = "It failed before it reached the proxy. Check that it works without lsproxy."
    advice = next((text for sign, text in _ADVICE.items() if sign in reason.lower()), usual)
    return f"{reason[:300].rstrip('.')}. {advice}"


def _source() -> str:
    """Not its path, which would put its neighbours on the app's `sys.path`."""
    return Path(probes.__file__).read_text(encoding="utf-8")


def _run(command: list[str], folder: Path) -> Any:
    """The JSON on its last line, or else its complaint."""
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | _QUIET,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"It gave no answer in {_SECONDS} seconds"
    except OSError as error:
        return error.strerror
    try:
        return json.loads(done.stdout.splitlines()[-1])
    except (ValueError, IndexError):
        lines = done.stderr.strip().splitlines() or [f"It ended with status {done.returncode}"]
        return lines[0] if lines[0].startswith("curl") else lines[-1]
