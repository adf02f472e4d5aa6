"""Whose recording a file is, from the names that pytest-recording and cassetter give them.

tests/cassettes/test_app/TestChat.test_hello[fr].yaml    tests/test_app.py::TestChat::test_hello[fr]
tests/fixtures/greeting.yaml                             @imported/tests/fixtures/greeting
"""

import ast
import re
from functools import lru_cache
from pathlib import Path

from lsproxy.cassettes import names
from lsproxy.cassettes.importing import files

IMPORTED = "@imported/"

_NOT_IN_FILE_NAMES = re.compile(r"""[<>?%*:|"'/\\]""")


def owner(path: Path, root: Path) -> str | None:
    """The scope of the test that recorded `path`, if the project plainly has that test."""
    name, bracket, case = files.stem(path.name).partition("[")
    for folder in path.parent.parents:
        module = folder / f"{path.parent.name}.py"
        if folder.is_relative_to(root) and module.is_file():
            inner, has_cases = _tests(module).get(name, (None, False))
            # Its cases share the one file.
            if inner is None or (has_cases and not bracket):
                return None
            return f"{module.relative_to(root).as_posix()}::{inner}{bracket}{case}"
    return None


def unowned(path: Path, root: Path) -> str:
    shown = path.relative_to(root if path.is_relative_to(root) else path.parent.parent)
    return IMPORTED + as_in_file_names(files.stem(shown.as_posix()), keep="/")


def as_in_file_names(text: str, keep: str = "") -> str:
    return _NOT_IN_FILE_NAMES.sub(lambda match: match[0] if match[0] in keep else "-", text)


def is_named_for(theirs: str, scope: str) -> bool:
    return theirs.startswith(IMPORTED) and theirs.rpartition("/")[2] == _old_name(scope)[1]


def may_be_of(theirs: str, scope: str) -> bool:
    """Any test may have recorded an imported file, unless its name gives another parameter id."""
    _, bracket, case = theirs.rpartition("/")[2].partition("[")
    return theirs.startswith(IMPORTED) and _old_name(scope)[1].endswith(bracket + case)


def folder_endings(scope: str) -> tuple[str, str]:
    """How an imported folder ends if it is named for this test's file and name, or name alone."""
    module, name = _old_name(scope)
    return f"/{names.folder_of(f'{module}/{name}')}", f"/{names.folder_of(name)}"


def _old_name(scope: str) -> tuple[str, str]:
    path, inner, case = names.split(scope)
    name = ".".join(inner[-2:]) + ("" if case is None else f"[{case}]")
    return path.rpartition("/")[2].removesuffix(".py"), as_in_file_names(name)


@lru_cache(maxsize=8)
def _tests(module: Path) -> dict[str, tuple[str, bool]]:
    """By a test's old name: its name inside the module, and whether it is parametrized."""
    try:
        tree = ast.parse(module.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return {}
    found = {}
    waiting: list[tuple[ast.stmt, list[str], bool]] = [(node, [], False) for node in tree.body]
    for node, outer, has_cases in waiting:
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            inner = [*outer, node.name]
            has_cases |= any("parametrize" in ast.unparse(mark) for mark in node.decorator_list)
            if isinstance(node, ast.ClassDef):
                waiting += [(child, inner, has_cases) for child in node.body]
            elif node.name.startswith("test"):
                found[".".join(inner[-2:])] = ("::".join(inner), has_cases)
    return found
