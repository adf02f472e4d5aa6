"""A project's settings, read once: a flag beats the environment, which beats the file."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, cast, get_args

from lsproxy.errors import LsproxyError

Mode = Literal["auto", "replay", "record", "off"]
MODES: tuple[Mode, ...] = get_args(Mode)

MARKER = ".lsproxy-cassettes"
STATE = ".lsproxy"
ENGINE_FILE = "engine.json"  # in STATE, while `lsproxy start` runs
ENGINE_VARIABLE = "LSPROXY_ENGINE"  # the same address, for the children of a run
_DAYS = {"h": 1 / 24, "d": 1, "w": 7, "y": 365}


@dataclass(frozen=True)
class Settings:
    root: Path
    cassettes: Path
    file: Path | None = None
    mode: Mode = "auto"
    mode_forced: bool = False  # by a flag or LSPROXY_MODE
    ci: bool = False
    hosts: tuple[str, ...] = ()
    ignore_hosts: tuple[str, ...] = ()
    block_network: bool = False
    mask: tuple[str, ...] = ()
    ignore_fields: tuple[str, ...] = ()
    unordered: tuple[str, ...] = ()
    redact: tuple[str, ...] = ()
    max_age: float | None = None  # days
    max_spend: float | None = None  # US dollars
    project: str | None = None  # the first part of a suite's name in LangSmith

    @property
    def state(self) -> Path:
        """The project's uncommitted folder. Call `make_state` before writing there."""
        return self.root / STATE

    def make_state(self) -> Path:
        self.state.mkdir(exist_ok=True)
        # A stranger's pull request can bring a link, and files here are written over.
        for path in (self.state, *self.state.iterdir()):
            if path.is_symlink():
                raise LsproxyError(f"{path} is a symbolic link, which is not followed. Remove it.")
        if not (ignore := self.state / ".gitignore").exists():
            ignore.write_text("*\n")
        return self.state

    def shown(self, path: Path) -> str:
        """As messages give it: from the project's root, if it is inside."""
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def mode_for(self, marked: Mode | None) -> Mode:
        """The mode of a test whose marker asks for `marked`."""
        if marked is None:
            return self.mode
        if self.mode_forced:
            return "off" if marked == "off" and self.mode != "replay" else self.mode
        return _unforced(marked, self.ci)

    def to_json(self) -> dict[str, Any]:
        return {k: str(v) if isinstance(v, Path) else v for k, v in asdict(self).items()}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Settings":
        values: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in data.items()}
        values |= {k: Path(data[k]) for k in ("root", "cassettes", "file") if data[k]}
        return cls(**values)


def load(
    start: Path | None = None, environ: Mapping[str, str] = os.environ, mode: str | None = None
) -> Settings:
    """The settings of the project that holds `start`. `mode` is the flag's value."""
    root = find_root(start or Path.cwd())
    file, table = _read_table(root)
    values = {name: _checked(name, value, f"{file}: {name}") for name, value in table.items()}

    folder = environ.get("LSPROXY_CASSETTES") or environ.get("LANGSMITH_TEST_CACHE")
    named = values.pop("cassettes", "cassettes")
    cassettes = Path(os.path.abspath(root / os.path.expanduser(folder or named)))
    if cassettes.is_file() or root.is_relative_to(cassettes):
        source = "LSPROXY_CASSETTES or LANGSMITH_TEST_CACHE" if folder else f"{file}: cassettes"
        raise LsproxyError(f"{source} must name a folder for cassettes alone, not {cassettes}.")

    ci = environ.get("CI", "").strip().lower() not in ("", "0", "false")
    forced = mode or environ.get("LSPROXY_MODE")
    if forced:
        values["mode"] = _checked("mode", forced, "The mode" if mode else "LSPROXY_MODE")
    else:
        values["mode"] = _unforced(values.get("mode", "auto"), ci)
    return Settings(root, cassettes, file, mode_forced=bool(forced), ci=ci, **values)


def find_root(start: Path) -> Path:
    """The repository's nearest folder that lsproxy is set up in, or else its nearest project."""
    start, project = start.resolve(), None
    for folder in (start, *start.parents):
        if is_set_up(folder):
            return folder
        is_top = os.path.exists(folder / ".git")
        if is_top or os.path.exists(folder / "pyproject.toml") or os.path.exists(folder / STATE):
            project = project or folder
        if is_top:
            break
    return project or start


def is_set_up(folder: Path) -> bool:
    """Cheap, and silent about a project's other files: it runs in every pytest there is."""
    signs = (folder / "lsproxy.toml", folder / "cassettes" / MARKER)
    return any(map(os.path.exists, signs)) or _mentions_table(folder / "pyproject.toml")


def opted_in(root: Path, environ: Mapping[str, str]) -> bool:
    return bool(
        environ.get("LSPROXY_MODE")
        or environ.get("LANGSMITH_TEST_CACHE")
        or ((folder := environ.get("LSPROXY_CASSETTES")) and (root / folder / MARKER).exists())
        or is_set_up(root)
    )


def check_mode(value: Any) -> Mode:
    if not isinstance(value, str) or value.strip().lower() not in MODES:
        raise ValueError(f"must be one of {', '.join(MODES)}")
    return cast(Mode, value.strip().lower())


def check_patterns(value: Any) -> tuple[str, ...]:
    for pattern in (patterns := _strings(value)):
        try:
            if re.compile(pattern).fullmatch(""):
                raise ValueError(f"has a pattern, '{pattern}', that matches empty text")
        except re.error as error:
            raise ValueError(f"has a bad regular expression, '{pattern}': {error}") from None
    return patterns


def days(value: Any) -> float:
    """An age such as 90, "90d", "12h", "6w" or "1y"."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([hdwy]?)", str(value).strip().lower())
    if not match:
        raise ValueError('must be a number of days, or an age such as "12h", "90d", "6w" or "1y"')
    return float(match[1]) * _DAYS[match[2] or "d"]


def _unforced(mode: Mode, ci: bool) -> Mode:
    return "replay" if ci and mode != "off" else mode


def _mentions_table(pyproject: Path) -> bool:
    try:
        data = pyproject.read_bytes()
    except OSError:
        return False
    table = rb"""(?mi)^(\xef\xbb\xbf)?[ \t]*(\[\s*)?tool\s*\.\s*["']?lsproxy["']?\s*[\].=]"""
    return b"lsproxy" in data.lower() and re.search(table, data) is not None


def _read_table(root: Path) -> tuple[Path | None, dict[str, Any]]:
    own, pyproject = root / "lsproxy.toml", root / "pyproject.toml"
    in_pyproject = _mentions_table(pyproject)
    if not own.exists() and not in_pyproject:
        return None, {}
    if own.exists() and in_pyproject:
        raise LsproxyError(f"Both {own} and {pyproject} hold lsproxy's settings. Keep one.")
    import tomllib

    file = pyproject if in_pyproject else own
    try:
        table = _lower(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError) as error:
        raise LsproxyError(f"{file} cannot be read as UTF-8 TOML: {error}. Correct it.") from None
    if in_pyproject or "tool" in table:
        table = _lower(table.get("tool"))
    if in_pyproject or "lsproxy" in table:
        table = _lower(table.get("lsproxy"))
    return file, table


def _lower(table: Any) -> dict[str, Any]:
    items = table.items() if isinstance(table, dict) else ()
    return {name.lower().replace("-", "_"): value for name, value in items}


def _checked(name: str, value: Any, where: str) -> Any:
    if name not in _CHECKS:
        from difflib import get_close_matches

        close = get_close_matches(name, _CHECKS, 1)
        advice = f"Did you mean {close[0]}?" if close else f"They are: {', '.join(_CHECKS)}."
        raise LsproxyError(f"{where} is not a setting. {advice}")
    try:
        return _CHECKS[name](value)
    except ValueError as error:
        # A `redact` entry may be the secret itself.
        given = "" if name in ("redact", "mask") else f", not {value!r}"
        raise LsproxyError(f"{where} {error}{given}.") from None


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("must be a string")
    return value


def _strings(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(v, str) and v for v in value):
        raise ValueError('must be a list of strings, such as ["a", "b"]')
    return tuple(value)


def _hosts(value: Any) -> tuple[str, ...]:
    hosts = tuple(re.sub(r"^https?://|/$", "", host.strip().lower()) for host in _strings(value))
    if not all(re.fullmatch(r"([\w.*-]+|\[[\da-f:]+\])(:\d+)?", host) for host in hosts):
        raise ValueError('must list hosts, such as "llm.example.com", "*.corp" or "localhost:8000"')
    return hosts


def _unordered(value: Any) -> tuple[str, ...]:
    fields = _strings(value)
    if {"messages", "contents", "*"} & set(fields):
        raise ValueError("must leave out the list of messages, whose order always counts")
    return fields


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be true or false")
    return value


def _dollars(value: Any) -> float:
    if type(value) not in (int, float) or not value >= 0:
        raise ValueError("must be a number of US dollars, such as 2.5")
    return float(value)


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "cassettes": _text,
    "mode": check_mode,
    "hosts": _hosts,
    "ignore_hosts": _hosts,
    "block_network": _flag,
    "mask": check_patterns,
    "ignore_fields": _strings,
    "unordered": _unordered,
    "redact": check_patterns,
    "max_age": days,
    "max_spend": _dollars,
    "project": _text,
}
