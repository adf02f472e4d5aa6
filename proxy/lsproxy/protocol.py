"""The control channel between a run and its engine: one JSON object a line, over loopback.

A message is {"op": name, ...arguments}. Its reply is {"ok": value} or {"error": text}, unless the
message has "quiet": true. The first message of a connection carries the owner's "token".

    status                          what the engine is and has done
    stop                            end the engine
    join    run, settings, environ  become a worker of a run -> `Joined`
    environ name, value, own        a key or base-URL variable changed in the worker's process
    begin   scope                   calls now belong to this `Scope`, until its `end`
    poll                            -> `Progress`
    calls                           -> a `CallSummary` for each call of the current scope
    end     outcome                 waits for calls in flight, then stores -> `Progress`
    tally                           -> the `Tally` of the whole run
    log.*                           the run log: see `lsproxy.engine.logbook`
"""

from typing import Any, Literal, NotRequired, Required, TypedDict

from lsproxy.settings import Mode

Outcome = Literal["passed", "failed", "skipped"]
Source = Literal["hit", "borrowed", "recorded", "live", "fault", "miss"]


class Scope(TypedDict, total=False):
    """What is running. `name` is a test's node id, or `where::@what` for anything wider."""

    name: Required[str]
    shared: bool  # may run again, or on several workers, within one run
    mode: Mode
    mask: list[str]
    pace: float
    faults: list[Any]
    twins: list[str]  # other live cases whose ids have the same parts in another order
    traced: bool
    command: str  # what runs this scope again, less the mode


class Joined(TypedDict):
    port: int
    trust_folder: str
    trust_bundle: str
    authority: str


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
