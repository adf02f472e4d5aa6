"""Stand-ins for missing keys, so that an SDK starts. One never hides a real key."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from lsproxy import services
from lsproxy.settings import Settings

ENV_FILE = re.compile(r"(?i)(?!.*\.(example|sample|template|dist)$)(\.env(\..+)?|.+\.env)")
_DEFINITION = re.compile(
    r"""(?m)^[ \t]*(?:export\s+)?(\w+)[ \t]*[=:][ \t]*(?:"([^"]+)"|'([^']+)'|([^\s"'#]\S*))"""
)
_GOOGLE_FILE = os.path.join(os.path.dirname(__file__), f"{services.PLACEHOLDER}.json")


def needed(settings: Settings, environ: Mapping[str, str]) -> dict[str, str]:
    """For each key that the project has recorded with, and that is nowhere to be found. With a
    cloud's key come the account's settings, which are part of every recorded address."""
    missing = [name for name in _keys(settings) if not any(map(environ.get, aliases(name)))]
    in_files = defined_in(env_files(settings.root)) if missing else set()
    values: dict[str, str] = {}
    for name in missing:
        provider = services.provider_with_key(name) or services.Provider((), (name,))
        if in_files.intersection(provider.keys) or _may_be_elsewhere(provider, settings, environ):
            continue
        key = provider.key_prefix + services.PLACEHOLDER
        values |= dict.fromkeys((name, *provider.together), key)
        values |= _account(provider, settings)
    if services.GOOGLE_FILE in values:
        values[services.GOOGLE_FILE] = _GOOGLE_FILE
    return {k: v for k, v in values.items() if not environ.get(k) and k not in in_files}


def aliases(name: str) -> tuple[str, ...]:
    """`name` is among them."""
    provider = services.provider_with_key(name)
    return provider.keys if provider else (name,)


def displacers(name: str) -> set[str]:
    """The variables that make ours give way, as soon as one has a value of the user's."""
    owners = (p for p in services.PROVIDERS if name in (*p.keys, *p.together, *p.account))
    return {name, *(key for provider in owners for key in provider.keys)}


def env_files(root: Path) -> list[Path]:
    """Where dotenv libraries look: in the project, and in the folders above."""
    found = [folder / ".env" for folder in root.parents]
    for folder in {root, Path.cwd(), root / "tests"}:
        with contextlib.suppress(OSError):
            found += [folder / name for name in os.listdir(folder) if ENV_FILE.fullmatch(name)]
    return [path for path in found if os.path.isfile(path)]


def definitions(files: Iterable[Path]) -> Iterator[tuple[str, str]]:
    for path in files:
        with contextlib.suppress(OSError):
            for name, *spellings in _DEFINITION.findall(path.read_text("utf-8-sig", "replace")):
                yield name.upper(), "".join(spellings)


def defined_in(files: Iterable[Path]) -> set[str]:
    return {name for name, _ in definitions(files)}


def recorded(settings: Settings) -> list[str]:
    """The variables that recordings were made with."""
    try:
        files = sorted(os.listdir(settings.cassettes / services.KEYS_FOLDER))
    except OSError:
        return []
    return [file.removesuffix(".json") for file in files]


def account_setting(settings: Settings, name: str) -> str:
    path = settings.cassettes / services.KEYS_FOLDER / f"{name}.json"
    try:
        value = "" if path.is_symlink() else json.loads(path.read_bytes())["value"]
        return value if services.is_account_setting(name, value) else ""
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return ""


def _keys(settings: Settings) -> list[str]:
    # The folder is committed, so a stranger's pull request could name any variable.
    names = (name for name in recorded(settings) if name.isidentifier())
    return [n for n in names if services.is_secret_variable(n) or services.provider_with_key(n)]


def _account(provider: services.Provider, settings: Settings) -> dict[str, str]:
    return {name: value for name in provider.account if (value := account_setting(settings, name))}


def _may_be_elsewhere(
    provider: services.Provider, settings: Settings, environ: Mapping[str, str]
) -> bool:
    """A replay has no use for a profile, and is better off without the sign-in that it starts."""
    if settings.mode == "replay":
        return False
    # A cloud machine's own role leaves no trace, and only its metadata server could tell.
    if settings.mode == "record" and provider.elsewhere:
        return True
    files = (os.path.expanduser(os.path.expandvars(path)) for path in provider.key_files)
    return any(map(environ.get, provider.elsewhere)) or any(map(os.path.exists, files))
