"""The cassettes that differ from a git revision, and what they held then."""

import contextlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import IO

from lsproxy.cassettes import cassette as cassette_format
from lsproxy.cassettes.cassette import Cassette
from lsproxy.cassettes.catalog import Place
from lsproxy.cassettes.store import Store
from lsproxy.errors import LsproxyError

_CASSETTE = re.compile(r"(?s)(?:(.*)/)?([0-9a-f]{20})\.json")


@dataclass(frozen=True)
class History:
    """`touched` may differ from the revision; those of them in `held` were in it."""

    store: Store
    revision: str
    touched: set[Place]
    held: dict[Place, slice]
    data: bytes | mmap

    def read(self, folder: str, key: str) -> Cassette:
        where = f"{self.store.settings.cassettes.name}/{folder}/{key}.json at {self.revision}"
        return cassette_format.loads(self.data[self.held[folder, key]], where)


@contextlib.contextmanager
def since(store: Store, revision: str) -> Iterator[History]:
    """Files that git does not track, or ignores, count as added."""
    root = Path(store.root).resolve()
    git = _Git(next(folder for folder in (root, *root.parents) if folder.is_dir()))
    inside = root.relative_to(git.folder).as_posix()
    tree = git.tree(revision)
    options = ("--raw", "-z", "--no-abbrev", "--no-renames", "--relative")
    fields = git.run("diff", *options, tree, "--", inside).split("\0")
    untracked = git.run("ls-files", "--others", "-z", "--", inside).split("\0")

    def place_of(path: str) -> Place | None:
        match = _CASSETTE.fullmatch(path.removeprefix(f"{inside}/"))
        return match and (match[1] or "", match[2])

    blobs = {
        place: change.split()[2]
        for change, path in zip(fields[::2], fields[1::2], strict=False)
        if (place := place_of(path))
    }
    touched = {*blobs, *filter(None, map(place_of, untracked))}
    blobs = {place: blob for place, blob in blobs.items() if blob.strip("0")}
    if not blobs:
        yield History(store, revision, touched, {}, b"")
        return
    # On disk, since a revision's cassettes need not fit in memory.
    with tempfile.TemporaryFile() as file:
        git.run("cat-file", "--batch", given="\n".join(blobs.values()) + "\n", into=file)
        with mmap(file.fileno(), 0, access=ACCESS_READ) as data:
            held = {}
            for place in blobs:
                size = data.readline().split()[-1]
                if not size.isdigit():
                    raise LsproxyError(f"This clone lacks files of {revision}. Run `git fetch`.")
                held[place] = slice(data.tell(), data.tell() + int(size))
                data.seek(int(size) + 1, os.SEEK_CUR)
            yield History(store, revision, touched, held, data)


def revisions(folder: Path, start: str) -> list[str]:
    """Branches and tags, for a shell to complete."""
    names = _Git(folder).run("for-each-ref", "--format=%(refname:short)").split()
    return [name for name in ("HEAD", *names) if name.startswith(start)]


@dataclass(frozen=True)
class _Git:
    folder: Path

    def tree(self, revision: str) -> str:
        """`main...` is where the current branch left main, as in a pull request."""
        self.run("rev-parse", "--git-dir")
        name, dots, tip = revision.partition("...")
        if ".." in name or tip not in ("", "HEAD"):
            raise LsproxyError(
                f"{revision} is a range, and the comparison is always with the files as they are "
                "now. Give one revision, such as main, or main... for where this branch began."
            )
        try:
            found = self.run("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
            return (self.run("merge-base", found.strip(), "HEAD") if dots else found).strip()
        except LsproxyError:
            if revision == "HEAD":  # nothing has been committed yet
                return self.run("hash-object", "-t", "tree", "--stdin").strip()
            raise LsproxyError(
                f"git knows no revision {revision}. Check the name; a shallow clone may need "
                "`git fetch --unshallow`."
            ) from None

    def run(self, *arguments: str, given: str = "", into: IO[bytes] | None = None) -> str:
        try:
            done = subprocess.run(
                ["git", "--no-optional-locks", "--literal-pathspecs", *arguments],
                cwd=self.folder,
                input=given.encode(),
                stdout=into or subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except OSError as error:
            raise LsproxyError(f"git cannot be run: {error.strerror}. Install it.") from None
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
            raise LsproxyError(
                f"git cannot read the history of {self.folder}: {cause}\n"
                "Cassettes can be compared only inside a git repository."
            )
        return os.fsdecode(done.stdout or b"")
