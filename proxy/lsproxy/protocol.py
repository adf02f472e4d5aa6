"""The control channel between a run and its engine: one JSON object a line, over loopback.

A message is {"op": name, ...arguments}. Its reply is {"ok": value} or {"error": text}, unless the
message has "quiet": true. The engine reads all that a worker has sent before it serves a call from
that worker's port, so a quiet `begin` needs no waiting. It sends a NUL byte, at any point,
when a call misses or has a problem: until one comes, `poll` has nothing to tell and `end` nothing
to wait for.

    hello   token                   the first message of a connection -> `Status`
    stop                            end the engine
    join    run, settings, environ, trust, scope
                                    become a worker of a run -> its proxy port
    environ name, value, own        a key or base-URL variable changed in the worker's process
    begin   scope                   calls now belong to this `Scope`, until its `end`
    poll                            -> `Progress`
    calls                           -> a `CallSummary` for each call of the current scope
    end     outcome                 waits for calls in flight, then stores -> `Progress`
    census                          which tests exist: see `lsproxy.cassettes.usage`
    tally                           ends the worker's scopes -> the `Tally` of the whole run
    log.*                           the run log: see `lsproxy.engine.logbook`
    chore.*                         work that needs our libraries: see `lsproxy.engine.chores`
"""

from typing import Any, Literal, NotRequired, Required, TypedDict

from lsproxy.settings import Mode

Outcome = Literal["passed", "failed", "skipped"]
Source = Literal["hit", "borrowed", "recorded", "live", "fault", "miss"]


class Fault(TypedDict, total=False):
    """What one call gets in place of its answer. An empty one lets the call through."""

    status: int
    headers: dict[str, str]
    hang_up: Literal["timeout", "reset"]
    cut: int  # events sent before the connection breaks


class Scope(TypedDict, total=False):
    """What is running. `name` is a test's node id, or `where::@what` for anything wider."""

    name: Required[str]
    shared: bool  # may run again, or on several workers, within one run
    mode: Mode
    mask: list[str]
    pace: float
    faults: list[Fault]
    twins: list[str]  # other live cases whose ids have the same parts in another order
    hosts: list[str]  # recorded in this scope, besides those of the settings
    block_network: bool
    foreign: bool  # another recorder serves it
    by_test: bool  # a Jest or Vitest test inside it has a scope of its own
    command: list[str]  # what runs this scope again: the text before a mode, and after it


class Trust(TypedDict):
    """Where a worker's clients look for certificates, and what the user trusted before."""

    home: str
    folder: str
    sources: list[str]


class Status(TypedDict):
    proof: str  # that this is the engine which the token was meant for
    build: str
    root: str
    pid: int
    port: int
    trust: Trust | None  # a daemon's
    mode: Mode | None  # of its calls that have no scope
    sources: dict[Source, int]


class Progress(TypedDict):
    """`problems` must fail the test, and are told once. The rest describes the current scope."""

    problems: list[str]
    replayed: int
    unplayed: NotRequired[list[str]]


class CallSummary(TypedDict):
    """`source` "live" is a call that went upstream and was not stored. Cost is in US dollars."""

    method: str
    url: str
    key: str
    source: Source
    status: int
    request: Any
    text: str
    model: str
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None


class Tally(TypedDict):
    sources: dict[Source, int]
    spent: float
    saved: float
    unpriced: int
    other_hosts: dict[str, int]
    notes: list[str]
    problems: list[str]  # that no test has been told of
