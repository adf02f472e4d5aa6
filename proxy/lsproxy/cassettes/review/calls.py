"""How one test's calls have changed, with old and new paired though their keys differ."""

from collections import defaultdict
from collections.abc import Callable
from typing import Literal, NamedTuple

from lsproxy.cassettes.differences import changes, wording
from lsproxy.cassettes.differences.changes import ABSENT, Change, Comparison
from lsproxy.cassettes.differences.wording import Line, one_line
from lsproxy.cassettes.key import STRICT
from lsproxy.cassettes.review.listing import SHORT_KEY
from lsproxy.cassettes.review.pairing import pairs
from lsproxy.cassettes.review.spending import Spending, arrow
from lsproxy.cassettes.review.transcript import Transcript

# similar: added, and told by how it differs from a call that is still there.
# repeated: recorded again, to the same effect.
Kind = Literal["changed", "similar", "added", "removed", "repeated", "rekeyed"]

_MOST_LINES = 12
_WIDTH = 400
_LONGEST = 120_000


class CallChange(NamedTuple):
    """Everything in it is safe to print."""

    kind: Kind
    title: str
    lines: list[Line]
    more: str = ""
    before: Spending = Spending()
    after: Spending = Spending()


def compare(
    olds: list[Transcript], news: list[Transcript], kept: Callable[[], list[Transcript]]
) -> list[CallChange]:
    """`kept` gives the test's calls in files that have not changed."""
    by_key = {(old.cassette.key, old.position): old for old in olds}
    matched, come = [], []
    for new in news:
        if old := by_key.pop((new.cassette.key, new.position), None):
            matched.append((old, new))
        else:
            come.append(new)
    paired, gone, come = _paired(list(by_key.values()), come, 0)
    found = [(new.order, _changed(old, new)) for old, new in matched + paired]
    found += [(old.order, _whole("removed", old)) for old in gone]

    # `auto` leaves the old cassette of an edited prompt in place until it is pruned.
    paired, _, come = _paired(kept() if come else [], come, 0.01)
    for old, new in paired:
        comparison = _requests(old, new)
        continues = all(c.old is ABSENT and c.place.is_prose for c in comparison.changes)
        if continues or not comparison.is_close:
            come.append(new)
        else:
            found.append((new.order, _described("similar", old, new, comparison)))
    found += [(new.order, _whole("added", new)) for new in come]
    return [change for _, change in sorted(found, key=lambda pair: pair[0]) if change]


def _words(call: Transcript) -> set[str]:
    half = _LONGEST // 2
    text = " ".join(f"{speaker}{at} {said}" for at, (speaker, said) in enumerate(call.prompt))
    text = text if len(text) < _LONGEST else text[:half] + text[-half:]
    return {*text.split(), call.model, call.request.path}


def _paired(
    olds: list[Transcript], news: list[Transcript], floor: float
) -> tuple[list[tuple[Transcript, Transcript]], list[Transcript], list[Transcript]]:
    """The pairs, and what is left of each side. A chat is never paired with an upload."""
    sorts: dict[str, tuple[list[Transcript], list[Transcript]]] = defaultdict(lambda: ([], []))
    for side, calls in enumerate((olds, news)):
        for call in calls:
            sort = call.conversation.kind if call.conversation else call.request.method
            sorts[sort][side].append(call)
    paired, gone, come = [], [], []
    for ours, theirs in sorts.values():
        chosen = {0: 0} if ours and theirs else {}
        if len(ours) * len(theirs) > 1:
            # An answer that is the same marks a call that only got a new key.
            sides = ([{*_words(c), c.reply, c.answer.recorded} for c in s] for s in (ours, theirs))
            chosen = pairs(next(sides), next(sides), floor)
        taken = set(chosen.values())
        paired += [(ours[at], theirs[new_at]) for new_at, at in chosen.items()]
        gone += [call for at, call in enumerate(ours) if at not in taken]
        come += [call for at, call in enumerate(theirs) if at not in chosen]
    return paired, gone, come


def _requests(old: Transcript, new: Transcript) -> Comparison:
    ours, theirs = (changes.outline(c.redactor.request(c.request), STRICT) for c in (old, new))
    return changes.compare(ours, theirs)


def _changed(old: Transcript, new: Transcript) -> CallChange | None:
    same_key = old.cassette.key == new.cassette.key
    if same_key and old.request == new.request and old.answer == new.answer:
        return None
    comparison = Comparison([], 0) if old.request == new.request else _requests(old, new)
    change = _described("changed", old, new, comparison)
    if change.lines or change.before != change.after:
        return change
    return change._replace(kind="repeated" if same_key else "rekeyed")


def _described(kind: Kind, old: Transcript, new: Transcript, comparison: Comparison) -> CallChange:
    lines, more = wording.lines(comparison.changes, _MOST_LINES, _WIDTH)
    answered, left = wording.lines(_answers(old, new, comparison), _MOST_LINES, _WIDTH)
    lines += answered
    more = ", ".join(f"{n} in the {part}" for n, part in ((more, "request"), (left, "answer")) if n)
    keys = arrow(old.cassette.key[:SHORT_KEY], new.cassette.key[:SHORT_KEY])
    return CallChange(kind, _title(new, keys), lines, more, old.spending, new.spending)


def _answers(old: Transcript, new: Transcript, asked: Comparison) -> list[Change]:
    ours, theirs = _outcome(old), _outcome(new)
    if any(c.place.field == "model" or c.place.part == "path" for c in asked.changes):
        del ours["answered by"]
    if not (ours["ended by"] and theirs["ended by"]):
        del ours["ended by"]
    found = [
        Change(changes.Place(name), ours[name], theirs[name])
        for name in ours
        if ours[name] != theirs[name]
    ]
    is_prose = new.conversation and new.conversation.kind == "chat"
    if not (found or is_prose) and old.answer.response.body != new.answer.response.body:
        return [Change(changes.Place("answer"), "[data]", "[other data]")]
    return found


def _outcome(call: Transcript) -> dict[str, str]:
    return {
        "status": str(call.answer.response.status),
        "answered by": call.model,
        "reasoning": "\n".join(text for speaker, text in call.replies if speaker == "reasoning"),
        "answer": call.reply,
        "ended by": call.conversation.finish_reason if call.conversation else "",
    }


def _whole(kind: Literal["added", "removed"], call: Transcript) -> CallChange:
    title = _title(call, call.cassette.key[:SHORT_KEY])
    turns = [*call.prompt[:-1][:1], *call.prompt[-1:], ("answer", call.reply)]
    texts = [(one_line(speaker, 40), one_line(text, _WIDTH)) for speaker, text in turns if text]
    more = f"and {len(call.prompt) - 2} more messages" if len(call.prompt) > 2 else ""
    if kind == "added":
        return CallChange(
            kind, title, [Line(s, "", t) for s, t in texts], more, after=call.spending
        )
    return CallChange(kind, title, [Line(s, t, "") for s, t in texts], more, before=call.spending)


def _title(call: Transcript, keys: str) -> str:
    number = f", answer {call.position + 1}" if len(call.cassette.answers) > 1 else ""
    return one_line(f"{call.model or call.address} ({keys}{number})", 200)
