"""The cassette folder. A `folder` is a scope's relative path inside it."""

import contextlib
import os
import re
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path

from lsproxy.cassettes import cassette as cassette_format
from lsproxy.cassettes.cassette import BrokenCassette, Cassette
from lsproxy.errors import LsproxyError
from lsproxy.services import KEYS_FOLDER
from lsproxy.settings import MARKER, Settings

_NAME = re.compile(r"[0-9a-f]{20}\.json")
_CACHE_BYTES = 8 * 2**20
_SET_UP = {
    MARKER: "This folder holds lsproxy cassettes. Commit all of it, this file included.\n",
    # A test's folder may be called "build" or "env", which projects ignore.
    ".gitignore": "!*/\n!*.json\n*.tmp\n",
}


class Store:
    """Reads see the disk as it is now. Each write is atomic; `locked` makes several so."""

    def __init__(self, settings: Settings):
        self.settings = settings
        self.root = str(settings.cassettes)
        self._cache: dict[str, tuple[tuple[int, ...], Cassette]] = {}
        self._cached_bytes = 0

    def path(self, folder: str, key: str) -> str:
        return f"{self.root}/{folder}/{key}.json"

    def shown(self, folder: str, key: str = "") -> str:
        """A cassette's path, or a folder's, as messages give it."""
        return self.settings.shown(Path(self.path(folder, key) if key else f"{self.root}/{folder}"))

    def read(self, folder: str, key: str) -> Cassette | None:
        path = self.path(folder, key)
        try:
            found = os.lstat(path)
            stamp = (found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino)
            if (cached := self._cache.get(path)) and cached[0] == stamp:
                return cached[1]
            self._refuse_links(folder)
            if not stat.S_ISREG(found.st_mode):
                raise BrokenCassette(f"{self.shown(folder, key)} is not a plain file. Remove it.")
            with open(path, "rb", buffering=0) as file:
                data = file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            where = self.shown(folder, key)
            raise BrokenCassette(f"{where} cannot be read: {error.strerror}.") from None
        cassette = cassette_format.loads(data, _Shown(self, folder, key))
        if cassette.key != key:
            raise BrokenCassette(
                f"{self.shown(folder, key)} is broken: it holds the recording of another key, "
                f"{cassette.key!r}. Give it that name again, or delete it."
            )
        self._cached_bytes += len(data)
        if self._cached_bytes > _CACHE_BYTES:
            self._cache, self._cached_bytes = {}, len(data)
        if len(data) <= _CACHE_BYTES:
            self._cache[path] = (stamp, cassette)
        return cassette

    def keys(self, folder: str) -> list[str]:
        try:
            names = os.listdir(f"{self.root}/{folder}")
        except OSError:
            return []
        return sorted(name[:-5] for name in names if _NAME.fullmatch(name))

    def walk(self) -> Iterator[tuple[str, list[str]]]:
        """Every folder that holds cassettes, with their keys. Opens none, and follows no link."""
        waiting = [""]
        while waiting:
            folder, keys = waiting.pop(), []
            with contextlib.suppress(OSError), os.scandir(f"{self.root}/{folder}") as entries:
                for entry in entries:
                    if _NAME.fullmatch(entry.name):
                        keys.append(entry.name[:-5])
                    elif entry.is_dir(follow_symlinks=False):
                        waiting.append(f"{folder}/{entry.name}" if folder else entry.name)
            if keys:
                yield folder, keys

    def write(self, folder: str, cassette: Cassette) -> None:
        self.set_up()
        self.write_file(folder, f"{cassette.key}.json", cassette_format.dumps(cassette))

    def remove(self, folder: str, key: str) -> None:
        """Removes a cassette, and the folders that this leaves empty."""
        self._refuse_links(folder)
        try:
            Path(self.path(folder, key)).unlink(missing_ok=True)
        except OSError as error:
            where = self.shown(folder, key)
            raise LsproxyError(f"{where} cannot be removed: {error.strerror}.") from None
        with contextlib.suppress(OSError):
            while folder:
                os.rmdir(f"{self.root}/{folder}")
                folder = folder.rpartition("/")[0]

    def set_up(self) -> None:
        """Marks the folder as ours, which opts its project in."""
        if not os.path.lexists(f"{self.root}/{MARKER}"):
            for name, text in reversed(_SET_UP.items()):
                if not os.path.lexists(f"{self.root}/{name}"):
                    self.write_file("", name, text.encode())

    def note_key_variable(self, name: str) -> None:
        """Lets a clone with no keys know which placeholder to set, without reading a cassette."""
        if not os.path.lexists(f"{self.root}/{KEYS_FOLDER}/{name}.json"):
            self.write_file(KEYS_FOLDER, f"{name}.json", b"{}\n")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Shuts out every other writer in this project. Hold it briefly, and never twice."""
        from filelock import FileLock

        try:
            lock = FileLock(self.settings.make_state() / "cassettes.lock").acquire()
        except OSError as error:
            where = self.settings.state
            raise LsproxyError(f"{where} cannot be written: {error.strerror}.") from None
        with lock:
            yield

    def write_file(self, folder: str, name: str, data: bytes) -> None:
        self._refuse_links(folder)
        parent = Path(self.root, folder)
        draft = parent / f".{secrets.token_hex(8)}.tmp"
        try:
            parent.mkdir(parents=True, exist_ok=True)
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(parent / name)
        except OSError as error:
            with contextlib.suppress(OSError):
                draft.unlink()
            raise LsproxyError(
                f"{self.shown(folder)}/{name} cannot be written: {error.strerror}. "
                "Make room or allow writing there, then record again."
            ) from None

    def _refuse_links(self, folder: str) -> None:
        """A link in a stranger's pull request could lead anywhere."""
        while folder:
            if os.path.islink(f"{self.root}/{folder}"):
                raise BrokenCassette(
                    f"{self.shown(folder)} is a symbolic link, which lsproxy does not follow. "
                    "Replace it with a folder."
                )
            folder = folder.rpartition("/")[0]


class _Shown:
    """A cassette's name, worked out only if a message needs it."""

    def __init__(self, store: Store, folder: str, key: str):
        self._store, self._place = store, (folder, key)

    def __str__(self) -> str:
        return self._store.shown(*self._place)
