"""Checking a project's settings, the user's authority, and inherited variables. Dials nothing
but the project's own engine."""

import os
import ssl
import stat
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from lsproxy import git, services, settings
from lsproxy.doctor.findings import Finding
from lsproxy.errors import LsproxyError
from lsproxy.routing import daemon, environment, placeholders, trust

_TRUST_FILES = ("SSL_CERT_FILE", *trust.FILE_VARIABLES)
_ROUTING = (*map(str.upper, environment.PROXY_VARIABLES), *_TRUST_FILES, "SSL_CERT_DIR")


def examine(root: Path, environ: Mapping[str, str]) -> Iterator[Finding]:
    own = environment.own(environ)
    for subject, fixes in {
        "settings": _settings(root, own),
        "certificate authority": _authority(trust.home(own)),
        "proxy variables": _proxies(root, environ, own),
        "CA variables": _bundles(own),
        ".env files": _env_files(root),
    }.items():
        yield from [Finding(subject, fix) for fix in fixes] or [Finding(subject)]


def _settings(root: Path, environ: Mapping[str, str]) -> Iterator[str]:
    try:
        loaded = settings.load(root, environ)
    except LsproxyError as error:
        yield str(error)
        return
    if not settings.opted_in(root, environ):
        yield f"{root} has not opted in, so pytest goes live. Run `lsproxy init`."
    if loaded.mode == "off":
        yield "The mode is off, so every call goes live. Unset LSPROXY_MODE, or change `mode`."
    named = [(h.replace("*", "x"), 443) for provider in services.PROVIDERS for h in provider.hosts]
    named += services.base_urls(environ).values()
    for pattern in loaded.ignore_hosts:
        covers = any(services.matching([pattern], *server) for server in named)
        if covers or services.provider_at(services.address(pattern, 0)[0]):
            yield f"`ignore_hosts` has {pattern}, so its LLM calls always go live. Take it out."
    if git.ask(root, "check-ignore", str(loaded.cassettes / "test" / "key.json")):
        yield f"git ignores {loaded.cassettes}, so a clone has no cassettes. Edit .gitignore."


def _authority(home: Path) -> Iterator[str]:
    """It is made on first use, so there may be none yet."""
    if not (file := home / "authority.pem").exists():
        return
    again = f"Delete {home}: it will be made again."
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(file, password="")
    except OSError:
        yield f"{file} is damaged or unreadable. {again}"
    if sys.platform != "win32" and file.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        yield f"Other users may read the key in {file}. {again}"


def _proxies(root: Path, environ: Mapping[str, str], own: Mapping[str, str]) -> Iterator[str]:
    if "LSPROXY_URL" in environ and settings.ENGINE_VARIABLE not in environ:
        if running := daemon.find(root):
            running.link.close()
        if not running or environ["LSPROXY_URL"] != environment.url(running.status["port"]):
            yield (
                "This shell points at a proxy that has stopped, or is another project's. "
                'Run `eval "$(lsproxy env --unset)"`.'
            )
    # The values are not shown, as they may hold a password.
    for name, value in own.items():
        if name.lower() in ("https_proxy", "http_proxy", "all_proxy") and value:
            scheme = value.partition("://")[0].lower() if "://" in value else "http"
            overruled = name.lower() == "all_proxy" and "https_proxy" in map(str.lower, own)
            if not services.address(value, 0)[0]:
                yield f"{name} is not an address, so nothing can be recorded. Correct it."
            elif scheme not in ("http", "https") and not overruled:
                yield f"{name} names a proxy that lsproxy cannot tunnel through. Use an HTTP one."


def _bundles(environ: Mapping[str, str]) -> Iterator[str]:
    for name in filter(environ.get, _TRUST_FILES):
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(environ[name])
        except OSError:
            yield f"{name} names {environ[name]}, which is no file of PEM certificates. Correct it."
    for folder in filter(None, environ.get("SSL_CERT_DIR", "").split(os.pathsep)):
        if not os.path.isdir(folder):
            yield f"SSL_CERT_DIR names {folder}, which is not a folder. Correct it."


def _env_files(root: Path) -> Iterator[str]:
    for file in placeholders.env_files(root):
        if names := sorted(placeholders.defined_in([file]).intersection(_ROUTING)):
            yield (
                f"{file} sets {', '.join(names)}, which can undo lsproxy's routing when a test "
                "loads it. Set that in the shell instead, where lsproxy keeps it in force."
            )
