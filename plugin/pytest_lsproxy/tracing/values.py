"""The user's objects as JSON data, and which of a test's arguments are data at all."""

import base64
import dataclasses
import datetime
import enum
import mimetypes
import os
import re
import uuid
from collections import deque
from collections.abc import Mapping
from numbers import Integral, Number
from pathlib import Path, PurePath
from typing import Any

from lsproxy.errors import LsproxyError
from lsproxy.records import Attachment

MACHINERY: Any = object()

_SIMPLE = frozenset({str, float, bool, type(None)})
_DEEPEST = 100
_LONGEST_INTEGER = 2048  # bits; Python refuses to write far longer ones in decimal


def plain(value: Any) -> Any:
    """A copy as JSON data. An object that has no data to give is shown as text."""
    return _Copier(None).copy(value)


def data(value: Any, root: Path) -> Any:
    """As `plain`, but a client, a mock, a temporary path and the like are `MACHINERY`.

    A dict loses such entries. Anything else that holds one is machinery itself.
    """
    return _Copier(root).copy(value)


def as_dict(outputs: Any) -> dict[str, Any] | None:
    return outputs if outputs is None or isinstance(outputs, dict) else {"output": outputs}


def attachment(name: str, given: Any) -> Attachment:
    """From a path, or from a media type and bytes or a path, as a pair or a dict."""
    if isinstance(given, Mapping):
        given = (given.get("mime_type"), given.get("data"))
    media, content = given if isinstance(given, tuple | list) and len(given) == 2 else (None, given)
    if isinstance(content, os.PathLike):
        media = media or mimetypes.guess_type(content)[0]
        try:
            content = Path(content).read_bytes()
        except OSError as error:
            raise LsproxyError(f"The attachment {name!r} cannot be read: {error}.") from None
    if not isinstance(content, bytes | bytearray):
        raise LsproxyError(
            f"The attachment {name!r} must be a pathlib.Path, or a media type and its bytes, "
            'such as ("image/png", data).'
        )
    encoded = base64.b64encode(content).decode()
    return {"mime_type": str(media or "application/octet-stream"), "base64": encoded}


class _Copier:
    """With a project's `root`, it looks for machinery."""

    def __init__(self, root: Path | None):
        self._root = root
        self._inside: set[int] = set()

    def copy(self, value: Any) -> Any:
        kind = type(value)
        if kind in _SIMPLE:
            return value
        if kind is int:
            return value if value.bit_length() < _LONGEST_INTEGER else hex(value)
        if id(value) in self._inside or len(self._inside) > _DEEPEST:
            return "..."
        self._inside.add(id(value))
        try:
            if kind is dict:
                return self._entries(value)
            return self._items(value) if kind is list else self._other(value, kind)
        except Exception:  # The user's own methods ran, and no trace is worth failing a test for.
            return MACHINERY if self._root else f"<{kind.__name__}>"
        finally:
            self._inside.discard(id(value))

    def _entries(self, entries: Mapping[Any, Any]) -> dict[str, Any]:
        return {
            name if type(name) is str else str(plain(name)): copied
            for name, item in entries.items()
            if (copied := item if type(item) in _SIMPLE else self.copy(item)) is not MACHINERY
        }

    def _items(self, items: Any) -> Any:
        copied = [item if type(item) in _SIMPLE else self.copy(item) for item in items]
        return MACHINERY if self._root and any(item is MACHINERY for item in copied) else copied

    def _fields(self, fields: Mapping[str, Any]) -> Any:
        copied = self._entries(fields)
        return copied if len(copied) == len(fields) else MACHINERY

    def _other(self, value: Any, kind: type) -> Any:
        # Asked of the type, as a mock claims every attribute, and with a spec any class.
        if issubclass(kind, enum.Enum):
            return self.copy(value.value)
        if issubclass(kind, str):
            is_secret = any(base.__name__ == "LangSmithSecret" for base in kind.__mro__)
            return "[LANGSMITH SECRET]" if is_secret else str.__str__(value)
        if issubclass(kind, Integral):
            return self.copy(int(value))
        if issubclass(kind, Number) and not issubclass(kind, complex):
            return float(value)
        if issubclass(kind, bytes | bytearray):
            return base64.b64encode(value).decode()
        if issubclass(kind, datetime.date | datetime.time):
            return value.isoformat()
        if issubclass(kind, datetime.timedelta):
            return value.total_seconds()
        if issubclass(kind, uuid.UUID | complex):
            return str(value)
        if kind is re.Pattern:
            return self.copy(value.pattern)
        if issubclass(kind, PurePath):
            return self._path(value)
        if self._root and _acts(value, kind):
            return MACHINERY
        if issubclass(kind, Mapping):
            return self._entries(value)
        if issubclass(kind, tuple) and hasattr(kind, "_asdict"):
            return self._fields(value._asdict())
        if issubclass(kind, set | frozenset):
            return self._items(sorted(value, key=repr))
        if issubclass(kind, list | tuple | deque):
            return self._items(value)
        if hasattr(kind, "model_dump"):
            return self._fields(value.model_dump(exclude_none=True, warnings=False))
        if dataclasses.is_dataclass(kind):
            # A field is kept out of the repr because it is secret, or large.
            shown = (field.name for field in dataclasses.fields(kind) if field.repr)
            return self._fields({name: getattr(value, name) for name in shown})
        for method in ("dict", "to_dict", "tolist"):
            if callable(getattr(kind, method, None)):
                return self.copy(getattr(value, method)())
        return MACHINERY if self._root else str(value)

    def _path(self, path: PurePath) -> Any:
        if not self._root or not path.is_absolute():
            return path.as_posix()
        inside = path.is_relative_to(self._root)
        return path.relative_to(self._root).as_posix() if inside else MACHINERY


def _acts(value: Any, kind: type) -> bool:
    """Models, chains and pytest's own fixtures have fields too."""
    is_fixture = kind.__module__.startswith(("_pytest", "pytest_"))
    return is_fixture or value is os.environ or callable(value) or hasattr(kind, "invoke")
