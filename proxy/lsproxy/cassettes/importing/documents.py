"""A recording file's YAML, JSON or TOML as plain data. No tag in it ever runs or imports code."""

import json
import re
import tomllib
from typing import Any

import yaml
from yaml.composer import Composer

from lsproxy.errors import LsproxyError

# What aliases may add to a document, in characters: a few lines of them can stand for gigabytes.
_MOST_REPEATED = 64 * 2**20
# cassetter writes YAML 1.2, where `2020-01-01` and `12:30` are strings. vcrpy writes 1.1, and
# quotes them. These read both.
_SCALARS = (
    ("null", r"~|null|", ["~", "n", ""]),
    ("bool", r"true|false", "tf"),
    ("int", r"-?(0|[1-9]\d*)", "-0123456789"),
    ("float", r"-?\d+(\.\d+(e[-+]\d+)?|e-\d+)|-?\.inf|\.nan", "-.0123456789"),
)
# Pickled objects whose first argument is all that they hold.
_WRAPPERS = re.compile(r"object/(new|apply):.*\.(BytesIO|iter|bytearray|istr)")


class Pickled:
    """Stands where the file has a Python object that is not plain data."""


class _Loader(Composer, yaml.CSafeLoader):
    """libyaml's parser under Python's composer: libyaml's own crashes on deep nesting."""

    yaml_implicit_resolvers = {}  # noqa: RUF012

    def __init__(self, stream: bytes):
        yaml.CSafeLoader.__init__(self, stream)
        Composer.__init__(self)
        self._repeated = 0
        self._sizes: dict[int, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        is_alias = self.check_event(yaml.AliasEvent)
        node = Composer.compose_node(self, parent, index)
        if is_alias:
            self._repeated += self._size(node)
            if self._repeated > _MOST_REPEATED:
                raise LsproxyError(f"its aliases repeat more than {_MOST_REPEATED >> 20} MB")
        return node

    def _size(self, node: Any) -> int:
        if isinstance(node, yaml.ScalarNode):
            return len(node.value) + 8
        if id(node) not in self._sizes:
            parts = node if isinstance(node, tuple) else node.value
            self._sizes[id(node)] = 8 + sum(map(self._size, parts))
        return self._sizes[id(node)]


def _python(loader: Any, tag: str, node: yaml.Node) -> Any:
    if tag in ("str", "unicode"):
        return loader.construct_scalar(node)
    if tag != "tuple" and not _WRAPPERS.fullmatch(tag):
        return Pickled()
    if isinstance(node, yaml.SequenceNode):
        items = loader.construct_sequence(node, deep=True)
    else:
        fields = loader.construct_mapping(node, deep=True)
        items = fields.get("args") or fields.get("state")
    if tag.endswith("bytearray"):
        return items[0].encode("latin-1") if isinstance(items[0], str) else items[0]
    return items if tag == "tuple" else items[0]


for _name, _pattern, _first in _SCALARS:
    _Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_name}", re.compile(f"(?a)(?:{_pattern})$"), list(_first)
    )
_Loader.add_multi_constructor("tag:yaml.org,2002:python/", _python)


def load(data: bytes, name: str) -> Any:
    try:
        if data.lstrip().startswith(b"{"):
            return json.loads(data)
        if ".toml" in name.lower()[-8:]:
            return tomllib.loads(data.decode())
        return yaml.load(data, _Loader)
    except RecursionError:
        raise LsproxyError("it is nested too deeply") from None
    except (yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise LsproxyError(_cause(data, error)) from None


def _cause(data: bytes, error: Exception) -> str:
    """Never the parser's own message, which may quote a secret."""
    if re.search(rb"(?m)^<{7} ", data):
        return "it has merge conflict markers"
    mark = getattr(error, "problem_mark", None)
    line = mark.line + 1 if mark else getattr(error, "lineno", None)
    return f"it is not valid YAML, JSON or TOML{f' (line {line})' if line else ''}"
