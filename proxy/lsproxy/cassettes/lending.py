"""Finding another scope's answer to the same call, so that it is paid for once."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from os.path import commonpath

from lsproxy.cassettes import names
from lsproxy.cassettes.cassette import Answer, BrokenCassette, Cassette
from lsproxy.cassettes.importing import losses, scopes
from lsproxy.cassettes.key import Rules, key_of
from lsproxy.cassettes.store import Store
from lsproxy.providers import state
from lsproxy.providers.http import Request

# A call that thousands of tests make must not cost thousands of reads for each of them.
_MOST_LENDERS = 64
_MOST_RANKED = 256


@dataclass(frozen=True)
class Loan:
    folder: str
    cassette: Cassette


class Holdings:
    """Which folders hold each key. Built from file names at the first miss, never at start-up."""

    def __init__(self, store: Store):
        self.store = store
        self.folders: dict[str, list[str]] = {}
        self._holders: dict[str, dict[str, None]] = defaultdict(dict)
        self._words: dict[str, set[str]] = {}
        for folder, keys in store.walk():
            for key in keys:
                self.add(folder, key)
        self.has_imports = any(folder.startswith(scopes.IMPORTED) for folder in self.folders)

    def add(self, folder: str, key: str) -> None:
        if folder not in self._holders[key]:
            self._holders[key][folder] = None
            self.folders.setdefault(folder, []).append(key)

    def holders(self, key: str) -> Iterable[str]:
        return self._holders.get(key, ())

    def is_gone(self, scope: str) -> bool:
        """Whether a scope's test has plainly been renamed or moved: its file no longer names it."""
        path, inner, _ = names.split(scope)
        if not path.endswith(".py") or ".." in path.split("/") or path.startswith("/"):
            return False
        if path not in self._words:
            try:
                source = (self.store.settings.root / path).read_text("latin-1")
            except OSError:
                source = ""
            # A test that a class inherits, or a module imports wholesale, is not named there.
            inherits = re.search(r"import \*|class Test\w*\((?!(unittest\.)?\w*TestCase\))", source)
            self._words[path] = set(re.findall(r"\w+", source)) | ({"*"} if inherits else set())
        words = self._words[path]
        named = [name for name in inner if name.isascii() and not name.startswith("@")]
        return not words or ("*" not in words and not words.issuperset(named))


class Borrower:
    """One scope's loans. It keeps to one lender for as long as that one has what it needs."""

    def __init__(self, scope: str, folder: str, twins: Iterable[str]):
        self.scope, self.folder, self._twins = scope, folder, set(twins)
        self._lender = ""

    def borrow(
        self,
        holdings: Holdings,
        request: Request,
        key: str,
        earlier: tuple[Answer, ...],
        *,
        own_key: bool,
    ) -> Loan | None:
        """A cassette that starts with the `earlier` answers of this scope, and has more."""
        stateless = state.is_stateless(request)
        any_case = state.is_embedding(request)
        case = names.split(self.scope)[2]
        best = None
        for loan in self._offers(holdings, request, key):
            theirs, answers = loan.cassette.scope, loan.cassette.answers
            responses = [answer.response for answer in answers[: len(earlier)]]
            if len(answers) <= len(earlier) or responses != [a.response for a in earlier]:
                continue
            same_case = case is None or case == names.split(theirs)[2]
            # This test under an old name is no other test: all that it recorded is this one's.
            if self._is_respelled(theirs) or (same_case and holdings.is_gone(theirs)):
                best = loan
                break
            answer = answers[len(earlier)]
            if scopes.may_be_of(theirs, self.scope):
                refused = own_key and answer.response.status in (401, 403)
                if not refused or scopes.is_named_for(theirs, self.scope):
                    best = loan
                    break
            # A test that sends a wrong key on purpose must not get what a right key got.
            good = answer.response.status < 300 and (own_key or not answer.own_key)
            if best is None and stateless and good and (same_case or any_case):
                best = loan
                if loan.folder == self._lender:
                    break
        if best:
            self._lender = best.folder
        return best

    def _offers(self, holdings: Holdings, request: Request, key: str) -> Iterator[Loan]:
        case = self.folder.rpartition("/")[2]
        others = [(folder, key) for folder in holdings.holders(key) if folder != self.folder]
        notes: dict[str, set[str]] = defaultdict(set)
        endings: tuple[str, ...] = ()
        if holdings.has_imports:
            endings = scopes.folder_endings(self.scope)
            rules = Rules.of(holdings.store.settings)
            for variant in losses.variants(request):
                notes[key_of(variant, rules)].add(variant.headers[losses.NOTE])
            for other in notes.keys() - {key}:
                others += [(folder, other) for folder in holdings.holders(other)]

        def distance(place: tuple[str, str]) -> tuple[object, ...]:
            folder = place[0]
            named = [not folder.endswith(ending) for ending in endings]
            near = len(commonpath([folder, self.folder]))
            return named, folder != self._lender, not folder.endswith(f"/{case}"), -near, place

        if len(others) > _MOST_RANKED:
            likely = (f"/{case}", self._lender or self.folder, *endings)
            namesakes = [place for place in others if place[0].endswith(likely)]
            others = list({*namesakes[:_MOST_RANKED], *others[:_MOST_LENDERS]})
        for folder, other in sorted(others, key=distance)[:_MOST_LENDERS]:
            try:
                cassette = holdings.store.read(folder, other)
            except BrokenCassette:
                continue  # its own test reports it
            if not cassette:
                continue
            if (note := cassette.request.headers.get(losses.NOTE)) is None:
                if other == key:
                    yield Loan(folder, cassette)
            elif other == key or note in notes[other]:
                # A copy is kept under the whole request, which has lost nothing.
                answers = tuple(replace(answer, request=request) for answer in cassette.answers)
                yield Loan(folder, replace(cassette, answers=answers))

    def _is_respelled(self, theirs: str) -> bool:
        """pytest has changed the order in which it joins a case's ids, from [a-b] to [b-a], or
        theirs was imported from a file name, where [a/b] is [a-b]."""
        *test, case = names.split(self.scope)
        *their_test, their_case = names.split(theirs)
        return (
            test == their_test
            and theirs not in self._twins
            and isinstance(case, str)
            and isinstance(their_case, str)
            and (
                sorted(case.split("-")) == sorted(their_case.split("-"))
                or scopes.as_in_file_names(case) == their_case
            )
        )
