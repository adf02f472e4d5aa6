"""Stand-ins for missing keys, so that an SDK starts. One never hides a real key."""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from lsproxy import services
from lsproxy.settings import Settings

ENV_FILE = re.compile(r"(?i)(?!.*\.(example|sample|template|dist)$)(\.env(\..+)?|.+\.env)")
_DEFINITION = re.compile(r"""(?mi)^[ \t]*(?:export\s+)?(\w+)[ \t]*[=:][ \t]*["']?[^\s"'#]""")
_AWS_PAIR = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_AWS_ELSEWHERE = (
    *("AWS_PROFILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_ROLE_ARN"),
    *("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
)


def needed(settings: Settings, environ: Mapping[str, str]) -> dict[str, str]:
    """For each key that the project has recorded with, and that is nowhere to be found."""
    recorded = _recorded(settings)
    missing = [name for name in recorded if not any(map(environ.get, aliases(name)))]
    in_files = defined_in(env_files(settings.root)) if missing else set()
    values = {}
    for name in missing:
        provider = services.provider_with_key(name)
        if in_files.intersection(aliases(name)):
            continue
        if settings.mode != "replay" and provider and _has_profile(provider, environ):
            continue
        for variable in _AWS_PAIR if name in _AWS_PAIR else [name]:
            values[variable] = (provider.key_prefix if provider else "") + services.PLACEHOLDER
    return values


def aliases(name: str) -> tuple[str, ...]:
    """`name` is among them."""
    provider = services.provider_with_key(name)
    return provider.keys if provider else (name,)


def env_files(root: Path) -> list[Path]:
    """Where dotenv libraries look: in the project, and in the folders above."""
    found = [folder / ".env" for folder in root.parents]
    for folder in {root, Path.cwd(), root / "tests"}:
        with contextlib.suppress(OSError):
            found += [folder / name for name in os.listdir(folder) if ENV_FILE.fullmatch(name)]
    return [path for path in found if os.path.isfile(path)]


def defined_in(files: Iterable[Path]) -> set[str]:
    names: set[str] = set()
    for path in files:
        with contextlib.suppress(OSError):
            names.update(_DEFINITION.findall(path.read_text("utf-8-sig", "replace").upper()))
    return names


def _recorded(settings: Settings) -> list[str]:
    try:
        files = sorted(os.listdir(settings.cassettes / services.KEYS_FOLDER))
    except OSError:
        return []
    # The folder is committed, so a stranger's pull request could name any variable.
    names = (file.removesuffix(".json") for file in files)
    return [name for name in names if name.isidentifier() and services.is_secret_variable(name)]


def _has_profile(provider: services.Provider, environ: Mapping[str, str]) -> bool:
    if _AWS_PAIR[0] in provider.keys and any(map(environ.get, _AWS_ELSEWHERE)):
        return True
    return any(os.path.exists(os.path.expanduser(path)) for path in provider.key_files)
