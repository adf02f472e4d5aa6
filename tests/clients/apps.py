"""An app's own environment, made of links to what is installed here."""

import os
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement


def environment_with(folder, *names):
    """A real venv with these distributions and those that they need. Returns its Python."""
    venv.create(folder, symlinks=True)
    paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    waiting, seen = list(names), set()
    while waiting:
        distribution = metadata.distribution(waiting.pop())
        if distribution.name in seen:
            continue
        seen.add(distribution.name)
        needs = map(Requirement, distribution.requires or ())
        waiting += [n.name for n in needs if not n.marker or n.marker.evaluate({"extra": ""})]
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (link := Path(paths["purelib"], top)).exists():
                os.symlink(distribution.locate_file(top), link)
    return Path(paths["scripts"], "python")
