"""This process as a worker of a run: an engine to talk to, and its environment pointed there."""

import json
import os
from typing import Self

from lsproxy.protocol import Outcome, Progress, Scope, Tally
from lsproxy.routing import daemon, environment, launch, placeholders
from lsproxy.routing.link import Link
from lsproxy.routing.trust import BUNDLE, trust_for
from lsproxy.settings import ENGINE_VARIABLE, Settings

SESSION: Scope = {"name": "@session", "shared": True}


class Attachment:
    """`scope` holds the calls that no other does. `loopback` sends all of those through too."""

    def __init__(
        self,
        settings: Settings,
        scope: Scope = SESSION,
        *,
        run_id: str = "",
        loopback: bool = False,
    ):
        self.settings = settings
        self.run_id = run_id or os.urandom(16).hex()
        self.routed = not (settings.mode_forced and settings.mode == "off")
        self._launched: launch.Launched | None = None
        own = environment.own(os.environ)
        trust = trust_for(own)
        keys = self.placeholders = placeholders.needed(settings, own) if self.routed else {}
        self.link = self._connect(own)
        joining = {
            "run": self.run_id,
            "settings": settings.to_json(),
            "environ": own | keys,
            "trust": trust,
            "scope": scope,
        }
        try:
            if self._launched and os.path.exists(os.path.join(trust["folder"], BUNDLE)):
                self.link.tell("join", **joining)
                self.port: int = self._launched.port
            else:
                self.port = self.link.ask("join", **joining)
        except BaseException:
            self._disconnect()
            raise
        self.variables: environment.Changes = {
            ENGINE_VARIABLE: json.dumps(self.link.address),
            "LSPROXY_RUN_ID": self.run_id,
        }
        if self.routed:
            no_proxy = "" if loopback else environment.no_proxy_for(settings, own)
            self.variables |= environment.routing(
                self.port, trust, own, no_proxy, here=not loopback
            )
        undoable = environment.undoable(self.variables | keys, own)
        self.variables[environment.ORIGINAL] = undoable[environment.ORIGINAL]
        changes = environment.undoing(os.environ) | self.variables | keys
        self._before = {name: os.environ.get(name) for name in changes}
        environment.apply(changes, os.environ)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.link.after_fork)

    def begin(self, scope: Scope) -> None:
        self.link.tell("begin", scope=scope)

    def end(self, outcome: Outcome | None, *, unplayed: bool = False) -> Progress:
        progress: Progress = self.link.ask("end", outcome=outcome, unplayed=unplayed)
        return progress

    def tally(self, outcome: Outcome | None) -> Tally:
        """Ends every scope. `outcome` is None if the run was cut off."""
        tally: Tally = self.link.ask("tally", outcome=outcome)
        return tally

    def close(self) -> None:
        environment.apply(self._before, os.environ)
        self._disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _connect(self, own: dict[str, str]) -> Link:
        """The engine that we run under, or the project's, or else one of our own."""
        root = self.settings.root
        running = daemon.inherited(root, os.environ) or daemon.find(root)
        if running and running.status["build"] != launch.build():
            running.link.close()
            running = daemon.start(self.settings, own)
        if running:
            return running.link
        self._launched = launch.Launched(root, own)
        return self._launched.link

    def _disconnect(self) -> None:
        (self._launched or self.link).close()
