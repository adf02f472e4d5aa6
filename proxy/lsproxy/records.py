"""What the run log holds. Every value is JSON data, already redacted.

Ids are UUID strings, times are seconds since the epoch, and costs are US dollars.
"""

from typing import Any, Literal, NotRequired, Required, TypedDict

Verdict = Literal["passed", "failed", "error", "skipped", "xfailed", "xpassed"]
# In a result's metadata: the user's own dataset that its case was read from.
DATASET = "lsproxy_dataset"


class Run(TypedDict, total=False):
    """One invocation of a suite. Runs that share a `name` report into one experiment."""

    id: Required[str]
    started: Required[float]
    ended: float
    name: str
    prefix: str  # of the experiment's name
    git: dict[str, Any]  # commit, branch, and whatever else is known: dirty, remote_url
    metadata: dict[str, Any]


class Destination(TypedDict):
    """A LangSmith client that a test named. It tells keys apart by `key_hash`, and holds none."""

    api_url: str
    key_hash: str
    workspace_id: NotRequired[str | None]
    web_url: NotRequired[str | None]


class Suite(TypedDict, total=False):
    """Where a test reports: a dataset, at the environment's LangSmith unless `destination` says."""

    suite: Required[str]
    destination: Destination
    experiment_metadata: dict[str, Any]


class LlmCall(TypedDict, total=False):
    """Cached tokens are part of `input_tokens`, and reasoning tokens of `output_tokens`."""

    provider: str
    model: str
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int
    cost: float | None  # None when the price is unknown
    replayed: bool
    key: str


class Span(TypedDict, total=False):
    id: Required[str]
    parent_id: Required[str | None]
    name: Required[str]
    kind: Required[str]  # LangSmith's run type: chain, llm, tool, retriever, embedding...
    started: Required[float]
    ended: Required[float]
    inputs: dict[str, Any]
    outputs: dict[str, Any] | None
    error: str | None
    metadata: dict[str, Any]
    tags: list[str]
    events: list[dict[str, Any]]
    attachments: dict[str, "Attachment"]
    llm: LlmCall


class Feedback(TypedDict, total=False):
    key: Required[str]
    score: float | bool | None
    value: Any
    comment: str | None
    correction: Any
    metadata: dict[str, Any]
    span_id: str  # what it judges, when that is not the whole test
    evaluator_id: str  # the root of the trace, among `evaluator_spans`, that produced it


class Attachment(TypedDict):
    mime_type: str
    base64: str


class Result(Suite, total=False):
    """One repetition of one test. It is also the root span of its trace, and `id` is that span's.

    `inputs` and `reference_outputs` are absent when they are not known, as for a test that was
    skipped before its fixtures ran. Its example in LangSmith then keeps what it has.
    """

    id: Required[str]
    node_id: Required[str]
    name: Required[str]
    outcome: Required[Verdict]
    started: Required[float]
    ended: Required[float]
    repetition: int  # from 0
    error: str | None
    example_id: str  # only when the user gave one
    inputs: dict[str, Any]
    reference_outputs: dict[str, Any] | None
    outputs: dict[str, Any] | None
    metadata: dict[str, Any]
    tags: list[str]
    split: list[str]
    attachments: dict[str, Attachment]
    spans: list[Span]  # all under the root, in any order
    evaluator_spans: list[Span]  # traces of their own, whose roots have no parent
    feedback: list[Feedback]


class UploadStatus(TypedDict):
    """`problem` is one line that says why some tests were not sent and what to do, or is empty."""

    sent: int
    unsent: int
    urls: dict[str, str]  # each suite's experiment
    problem: str


def pass_feedback(outcome: Verdict) -> Feedback:
    return {"key": "pass", "score": {"passed": 1, "xpassed": 1, "skipped": None}.get(outcome, 0)}
