"""Values that differ from run to run, and the settings that leave them out of a key."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lsproxy.cassettes.differences.changes import Change
from lsproxy.cassettes.key import MASKED, Rules, key_of
from lsproxy.providers.http import Request

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
# A moment is a run of these. Its mask covers them all, as tomorrow the date will differ too.
_MOMENTS = (
    ("a date", r"\d{4}-\d\d-\d\d"),
    ("a date", r"\d{4}/\d\d/\d\d"),
    ("a date", r"\d\d?[/.-]\d\d?[/.-]\d{4}"),
    ("a date", r"\d\d?/\d\d?/\d\d"),
    ("a date", rf"{_DAY} {_MONTH},? \d{{4}}"),
    ("a date", rf"{_MONTH} +{_DAY},? \d{{4}}"),
    ("a date", rf"{_MONTH} \d{{4}}"),
    ("a date", rf"{_MONTH} +{_DAY}"),
    ("a date", rf"{_DAY} {_MONTH}"),
    ("a time", r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?[AaPp][Mm]"),
    ("a time", r"\d\d:\d\d:\d\d (?:[A-Z]{3,4} )?\d{4}"),
    ("a time", r"\d\d?:\d\d[\d:.]*[+-]\d\d:?\d\d"),
    ("a time", r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"),
    ("a time", r"20\d{6}[T_-]?\d{6}"),
    ("a time", r"[12]\d{9}(?:\d{3}|\.\d+)?"),
    ("a weekday", r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day"),
    ("a weekday", r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b"),
)
_PIECE = "|".join(f"({pattern})(?!\\d)" for _, pattern in _MOMENTS)
_MOMENT = rf"(?<![0-9A-Za-z])(?:{_PIECE})(?:(?:,? +|,? at |T)(?:{_PIECE}))*"
_LEAD = r"(?:[^\W\d]{1,20}[^\w\n\0]{1,4}){1,2}\Z|[^\W\d]{1,20}\Z"

_UUID = ("a UUID", r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_HEX = r"(?<![0-9A-Za-z])[0-9a-f]{6,}(?![0-9A-Za-z])"
_REGIONS = (
    ("a region", r"\b(?:us|eu|ap|ca|sa|me|af|il|mx)(?:-gov)?-[a-z]+-\d\b"),
    ("a region", r"\b(?:us|europe|asia|australia|me|africa|[a-z]+america)-[a-z]+\d+\b"),
)
# A file's own name stays in the key: only the folders that the system makes up are masked.
_TEMP = r"(?:(?:/private)?/var/folders/[^/]+/[^/]+/T|/tmp|[A-Z]:\\[^:\n]*?\\Temp)"
_SHAPES = {
    "host": (
        *_REGIONS,
        ("an account", r"^[\w-]+(?=\.(?:openai|cognitiveservices|services\.ai)\.azure\.com)"),
        ("an account", r"^[\w.-]+(?=\.(?:databricks|snowflakecomputing)\.com)"),
        ("a port", r":\d{4,5}$"),
    ),
    "path": (
        ("an account", r"/projects/[^/]+(?=/locations/)"),
        ("an account", r"/accounts/[^/]+"),
        ("an account", r":\d{12}:"),
        ("a region", r"/locations/[^/]+"),
        ("a region", r"/model/(?:us|eu|apac|global)\."),
        *_REGIONS,
    ),
    "body": (
        ("a temporary path", _TEMP + r"[/\\]+pytest-of-[^/\\]+[/\\]+pytest-\d+(?:.popen-gw\d+)?"),
        ("a temporary path", _TEMP + r"[/\\]+[\w.-]*tmp[\w.-]{6,}"),
        ("a temporary path", _TEMP + r"[/\\]+[\w-]+_[a-z0-9_]{8}\b"),
        _UUID,
        ("a port", r"(?:localhost|127\.0\.0\.1|\[::1\]):\d+"),
        ("a memory address", r" at 0x[0-9a-fA-F]+"),
    ),
}
_SHAPES["query"] = _SHAPES["body"]
# A date or a hash in these names a version, and a schema's values tell the model what to write.
_MEANT = re.compile(r"(?i)(.*\.)?(model|model_?id|.*version|sha256)")
_IDENTIFIER = re.compile(r"(?i)(.*[._])?(id|uuid|nonce|timestamp|user)|metadata\..*")
_REACH = 160
_LONGEST = 20_000


@dataclass(frozen=True)
class Cure:
    """Under `rules`, the two requests have one key. `causes` are such as "a date"."""

    rules: Rules
    causes: tuple[str, ...]


def cure(old: Request, new: Request, rules: Rules, changes: list[Change]) -> Cure | None:
    """None unless every change is volatile, and the proposed rules do make the keys agree."""
    proposed = rules
    causes: dict[str, None] = {}
    for change in changes:
        remedies = _remedies(change)
        if not remedies:
            return None
        for cause, setting, entry in remedies:
            causes[cause] = None
            if entry not in (entries := getattr(proposed, setting)):
                proposed = replace(proposed, **{setting: (*entries, entry)})
    if causes and key_of(old, proposed) == key_of(new, proposed):
        return Cure(proposed, tuple(causes))
    return None


def _remedies(change: Change) -> list[tuple[str, str, str]]:
    """Each is a cause, a setting and an entry for it."""
    place = change.place
    field = re.sub(r"[*?[]", r"[\g<0>]", place.field)
    if place.part not in _SHAPES or _MEANT.fullmatch(place.field):
        return []
    if change.reordered:
        if not field or (place.is_prose and not _holds_only_text(change)):
            return []
        name = field.rpartition(".")[2]
        return [("a list in another order", "unordered", name if name == "required" else field)]
    is_tag = bool(field) and not place.is_prose
    if not change.is_text:
        numbers = all(type(side) in (int, float) for side in (change.old, change.new))
        is_time = numbers and all(re.fullmatch(_MOMENT, str(n)) for n in (change.old, change.new))
        is_clock = is_tag and is_time and field != "seed"
        return [("a time", "ignore_fields", field)] if is_clock else []
    masks = []
    for old, new in _passages(change):
        found = _masks(old, new, place.part)
        if not found:
            return []
        masks += found
    if is_tag and _IDENTIFIER.fullmatch(field):
        return [(cause, "ignore_fields", field) for cause, _ in masks]
    return [(cause, "mask", pattern) for cause, pattern in masks]


def _holds_only_text(change: Change) -> bool:
    """Unlike a conversation's turns, or the texts to embed, whose order is that of the answer."""
    return "." in change.place.field and all(type(item) is str for item in change.old)


def _passages(change: Change) -> Iterator[tuple[str, str]]:
    """Each group of nearby edits, with enough around it to hold any value that they are in."""
    edits, first = change.edits, 0
    for last, edit in enumerate(edits):
        if last + 1 == len(edits) or edits[last + 1].start - edit.end > _REACH:
            back = min(_REACH, edits[first].start)
            yield (
                change.old[edits[first].start - back : edit.end + _REACH],
                change.new[edits[first].new_start - back : edit.new_end + _REACH],
            )
            first = last + 1


def _masks(old: str, new: str, part: str) -> list[tuple[str, str]]:
    """The causes and patterns that make two passages the same, or none."""
    if len(old) + len(new) > _LONGEST:
        return []
    found = []
    for cause, pattern in _SHAPES[part]:
        if re.findall(pattern, old) != re.findall(pattern, new):
            found.append((cause, pattern))
            old, new = re.sub(pattern, MASKED, old), re.sub(pattern, MASKED, new)
    for finder in (_hex_masks, _moment_masks) if part in ("body", "query") else ():
        for cause, pattern in list(finder(old, new)):
            found.append((cause, pattern))
            old, new = re.sub(pattern, MASKED, old), re.sub(pattern, MASKED, new)
    return found if old == new else []


def _hex_masks(old: str, new: str) -> Iterator[tuple[str, str]]:
    for ours, theirs in zip(re.finditer(_HEX, old), re.finditer(_HEX, new), strict=False):
        both = ours[0] + theirs[0]
        if ours[0] != theirs[0] and not (both.isdigit() or both.isalpha()):
            yield "a random id", f"{_lead(theirs)}[0-9a-f]{{{len(theirs[0])}}}"


def _moment_masks(old: str, new: str) -> Iterator[tuple[str, str]]:
    for ours, theirs in zip(re.finditer(_MOMENT, old), re.finditer(_MOMENT, new), strict=False):
        if ours[0] == theirs[0]:
            continue
        pattern, at, causes = _lead(theirs), 0, []
        olds = [piece[0] for piece in re.finditer(_PIECE, ours[0])]
        for piece in re.finditer(_PIECE, theirs[0]):
            cause, shape = _MOMENTS[(piece.lastindex or 1) - 1]
            pattern += _literal(theirs[0][at : piece.start()]) + shape
            causes += [] if piece[0] in olds else [cause]
            at = piece.end()
        yield from ((cause, pattern) for cause in causes)


def _lead(value: re.Match[str]) -> str:
    """Ties a mask to the words before its value: a prompt's other dates and numbers must count."""
    before = value.string[max(0, value.start() - 50) : value.start()]
    lead = re.search(_LEAD, before.rpartition(MASKED)[2])
    return _literal(lead[0]) if lead else r"(?<![\w-])" if before else "^"


def _literal(text: str) -> str:
    return re.sub(r"[\\.^$*+?{}[\]|()]", r"\\\g<0>", text)
