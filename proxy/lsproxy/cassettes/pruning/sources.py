"""The project's own files: when they last changed, and what the tests among them name."""

import ast
import contextlib
import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from lsproxy import git
from lsproxy.cassettes.usage import Usage
from lsproxy.settings import Settings

# What tools write as a run ends, or after it.
_OUTPUTS = (".pyc", ".log", ".out", ".xml", ".html", ".lcov")
_SOURCES = (".py", ".toml", ".ini", ".cfg")
_MAKES_NAMES = re.compile(r"(?<![.\w])(globals|locals|setattr|exec)\(")


def changed_at(path: str | Path) -> int:
    """In nanoseconds. Unlike mtime, ctime survives no copy or move; on Windows it is the birth."""
    found = os.stat(path)
    return max(found.st_ctime_ns, found.st_mtime_ns) if os.name == "nt" else found.st_ctime_ns


class Sources:
    """Paths are relative to the project's root, with forward slashes."""

    def __init__(self, settings: Settings):
        self.root, self._cassettes = settings.root, settings.cassettes
        self.changed: dict[str, int] = {}
        self._texts: dict[str, str] = {}
        self._trees: dict[str, ast.Module | None] = {}
        self._last_source = self._last_other = (0, "")
        for name, tracked in self._from_git() or self._walk():
            hidden = any(part.startswith(".") for part in name.split("/"))
            if not tracked and (hidden or name.endswith(_OUTPUTS)):
                continue
            with contextlib.suppress(OSError):
                when = self.changed[name] = changed_at(self.root / name)
                if tracked or name.endswith(_SOURCES):
                    self._last_source = max(self._last_source, (when, name))
                else:
                    self._last_other = max(self._last_other, (when, name))

    def change_since(self, run: Usage) -> str | None:
        """A file that is no longer as `run` saw it. The run itself may write untracked ones."""
        for (when, name), limit in (self._last_source, run.started), (self._last_other, run.ended):
            if when >= limit:
                return name
        return next((name for name in run.census.tests if self.is_newer(name, run)), None)

    def is_newer(self, name: str, run: Usage) -> bool:
        try:
            return changed_at(self.root / name) >= run.started
        except OSError:
            return True

    def exists(self, name: str) -> bool:
        return os.path.lexists(self.root / name)

    def test_files(self, patterns: list[str]) -> list[str]:
        python = (name for name in self.changed if name.endswith(".py"))
        return [name for name in python if any(map(PurePosixPath(name).match, patterns))]

    def text(self, name: str) -> str:
        if name not in self._texts:
            try:
                self._texts[name] = (self.root / name).read_text("utf-8", "replace")
            except OSError:
                self._texts[name] = ""
        return self._texts[name]

    @cached_property
    def words(self) -> set[str]:
        """Every name in the project's Python."""
        python = (name for name in self.changed if name.endswith(".py"))
        return {word for name in python for word in re.findall(r"\w+", self.text(name))}

    def makes_names(self, name: str) -> bool:
        """Whether a file may define tests that its text does not name."""
        return _MAKES_NAMES.search(self.text(name)) is not None

    def listed_parameters(self, name: str, inner: list[str]) -> set[str]:
        """A test's parameters whose values are written out, and so are the same everywhere."""
        if name not in self._trees:
            try:
                self._trees[name] = ast.parse((self.root / name).read_bytes())
            except (OSError, SyntaxError, ValueError):
                self._trees[name] = None
        found: set[str] = set()
        if (module := self._trees[name]) is None:
            return found
        body = module.body
        for part in inner:
            kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
            nodes = [node for node in body if isinstance(node, kinds) and node.name == part]
            if len(nodes) != 1:
                return set()
            body = nodes[0].body
            for decorator in nodes[0].decorator_list:
                found.update(_listed(decorator, module))
        return found

    def _from_git(self) -> list[tuple[str, bool]]:
        """Each file that git does not ignore, and whether it is tracked."""
        command = ["ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard", "."]
        if self._cassettes.is_relative_to(self.root):
            command.append(f":(exclude,literal){self._cassettes.relative_to(self.root).as_posix()}")
        listing = git.ask(self.root, *command)
        return [(line[2:], line[0] != "?") for line in os.fsdecode(listing).split("\0") if line]

    def _walk(self) -> Iterator[tuple[str, bool]]:
        for folder, children, files in os.walk(self.root):
            if "pyvenv.cfg" in files or Path(folder) == self._cassettes:
                children.clear()
                continue
            children[:] = [c for c in children if not c.startswith(".") and c != "node_modules"]
            for name in files:
                yield Path(folder, name).relative_to(self.root).as_posix(), False


def _listed(decorator: ast.expr, module: ast.Module) -> list[str]:
    match decorator:
        case ast.Call(func=ast.Attribute(attr="parametrize"), args=[parameters, values, *_]):
            pass
        case _:
            return []
    if isinstance(values, ast.Name):
        values = _constant(values.id, module) or values
    ids = [keyword.value for keyword in decorator.keywords if keyword.arg == "ids"]
    if not all(map(_is_written_out, [values, *ids])):
        return []
    texts = (str(node.value) for node in ast.walk(parameters) if isinstance(node, ast.Constant))
    return re.findall(r"\w+", " ".join(texts))


def _is_written_out(node: ast.expr | None) -> bool:
    match node:
        case ast.List() | ast.Tuple() | ast.Set():
            return all(map(_is_written_out, node.elts))
        case ast.Dict():
            return all(map(_is_written_out, [*node.keys, *node.values]))
        case ast.UnaryOp():
            return _is_written_out(node.operand)
        case ast.Call(func=ast.Attribute(attr="param")):
            ids = [keyword.value for keyword in node.keywords if keyword.arg == "id"]
            return all(map(_is_written_out, ids or node.args))
    return isinstance(node, ast.Constant)


def _constant(name: str, module: ast.Module) -> ast.expr | None:
    """The value of a name that is assigned once, and otherwise only handed to `parametrize`."""
    values, others = [], 0
    for statement in module.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=id)]) | ast.AnnAssign(target=ast.Name(id=id)):
                values += [statement.value] if id == name else []
    for node in ast.walk(module):
        match node:
            case ast.Name():
                others += node.id == name
            case ast.alias():
                others += (node.asname or node.name) in (name, "*")
            case ast.Call(func=ast.Attribute(attr="parametrize"), args=[_, ast.Name(id=id), *_]):
                others -= id == name
    return values[0] if len(values) == others == 1 else None
