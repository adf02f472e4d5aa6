"""Installed outside the checkout, lsproxy records and replays."""

import shutil
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.project import CHECKOUT

PACKAGED = ("pyproject.toml", "README.md", ".gitignore", "proxy", "plugin")


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_an_installed_copy_records_and_replays(make_project, tmp_path, source):
    repository = make_project(None)
    for name in PACKAGED:
        copy = shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy
        copy(CHECKOUT / name, repository.root / name)
    repository.commit()

    folder = tmp_path / "venv"
    venv.create(folder, symlinks=True)
    paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    scripts, packages = Path(paths["scripts"]), Path(paths["purelib"])
    # Dependencies come from this environment. Its own .pth files, which lead to the checkout,
    # are not followed from another .pth file.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    target = f"git+{repository.root.as_uri()}"
    if source == "wheel":
        repository.python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path).ok()
        (target,) = tmp_path.glob("*.whl")
    offline = ("--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed")
    pip = (scripts / "python", "-m", "pip", "--disable-pip-version-check")
    repository.run(*pip, "install", *offline, target, offline=True).ok()

    project = make_project(None)
    project.write(
        "test_app.py",
        """
        import lsproxy, pytest_lsproxy
        from calls import ask, saw

        def test_one():
            saw("files", [lsproxy.__file__, pytest_lsproxy.__file__])
            saw("answer", ask("Hello"))
        """,
    )
    project.run(scripts / "lsproxy", "init").ok()
    command = (scripts / "python", "-m", "pytest", "-p", "lsproxy")
    seen = project.run(*command).expect(passed=1).seen
    assert all(Path(file).is_relative_to(packages) for file in seen["files"])
    assert project.run(*command, offline=True).expect(passed=1).seen == seen
