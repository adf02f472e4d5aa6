"""Lending the plugin to a pytest in another environment, without any of our dependencies."""

import hashlib
import importlib.util
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from lsproxy.errors import LsproxyError
from lsproxy.routing.trust import home

_PACKAGES = ("lsproxy", "pytest_lsproxy")
# Stands on the path for one package, where a link would need privileges on Windows.
_POINTER = """\
import importlib.util, sys
spec = importlib.util.spec_from_file_location(__name__, {file!a})
sys.modules[__name__] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[__name__])
"""
_PLUGIN = """\
import sys, pytest
if sys.version_info >= (3, 11) and getattr(pytest, "version_tuple", ())[:2] >= (8, 1):
    from pytest_lsproxy.hooks import *
else:
    sys.stderr.write(
        "lsproxy: the plugin needs Python 3.11 and pytest 8.1, so these tests share one scope.\\n"
    )
"""
# pytest loads one plugin of a name, so an app that has lsproxy too does not register it twice.
_RECORD = "lsproxy_guest-0.dist-info"
_FILES = {
    "lsproxy_guest.py": _PLUGIN,
    f"{_RECORD}/METADATA": "Metadata-Version: 2.1\nName: lsproxy-guest\nVersion: 0\n",
    f"{_RECORD}/entry_points.txt": "[pytest11]\nlsproxy = lsproxy_guest\n",
}


def variables(program: str, environ: Mapping[str, str]) -> dict[str, str]:
    """What `program` needs for any pytest that it starts to have the plugin."""
    beside_ours = os.path.dirname(program) == os.path.dirname(sys.executable)
    if program == sys.executable or (beside_ours and sys.prefix != sys.base_prefix):
        return {}
    path = [str(_folder(environ)), environ.get("PYTHONPATH", "")]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, path)),
        "LSPROXY_PYTHON": environ.get("LSPROXY_PYTHON") or sys.executable,
    }


def _folder(environ: Mapping[str, str]) -> Path:
    """Named for what it holds, so that it is never written twice."""
    files = dict(_FILES)
    for name in _PACKAGES:
        spec = importlib.util.find_spec(name)
        assert spec
        files[f"{name}.py"] = _POINTER.format(file=spec.origin)
    folder = home(environ) / "guests" / hashlib.sha256(ascii(files).encode()).hexdigest()[:16]
    if folder.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        try:
            for name, text in files.items():
                (draft / name).parent.mkdir(exist_ok=True)
                (draft / name).write_text(text)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        if not folder.exists():  # or else another run was first
            raise LsproxyError(
                f"{folder.parent} cannot be written: {error.strerror}. "
                "Set XDG_DATA_HOME to a folder that you can write to."
            ) from None
    return folder
