"""Reading `@pytest.mark.lsproxy(mode=, mask=, pace=, faults=)`."""

import re
from collections.abc import Callable
from typing import Any

import pytest

from lsproxy.errors import LsproxyError
from lsproxy.protocol import Fault
from lsproxy.settings import check_mode, check_patterns

_HEADER = re.compile(r"[\w-]+: [ -~]*", re.ASCII)


def read(item: pytest.Item | pytest.Collector) -> dict[str, Any]:
    """The nearest marker wins each argument, except that masks add up."""
    found: dict[str, Any] = {}
    for marker in item.iter_markers("lsproxy"):
        if marker.args:
            raise LsproxyError('The lsproxy marker takes named arguments, as in mode="replay".')
        for name, value in marker.kwargs.items():
            if name not in _CHECKS:
                known = ", ".join(_CHECKS)
                raise LsproxyError(f"The lsproxy marker has no {name!r}. It takes: {known}.")
            try:
                value = _CHECKS[name](value)
            except ValueError as error:
                raise LsproxyError(f"The lsproxy marker's {name} {error}.") from None
            if name == "mask":
                found[name] = [*value, *found.get(name, ())]
            found.setdefault(name, value)
    return found


def _mask(value: Any) -> tuple[str, ...]:
    return check_patterns([value] if isinstance(value, str) else value)


def _pace(value: Any) -> float:
    if not isinstance(value, int | float) or not 0 <= value <= 1000:
        raise ValueError("must be True, or a number by which to multiply the recorded waits")
    return float(value)


def _faults(value: Any) -> list[Fault]:
    return [_fault(each) for each in (value if isinstance(value, list | tuple) else [value])]


def _fault(value: Any) -> Fault:
    match value:
        case None:
            return {}
        case int() if 200 <= value <= 599:
            return {"status": int(value)}
        case (int(status), dict(headers)) if 200 <= status <= 599:
            if all(_HEADER.fullmatch(f"{name}: {text}") for name, text in headers.items()):
                return {
                    "status": status,
                    "headers": {k.lower(): str(v) for k, v in headers.items()},
                }
        case "timeout" | "reset":
            return {"hang_up": value}
        case str() if cut := re.fullmatch(r"cut:(\d+)", value):
            return {"cut": int(cut[1])}
    raise ValueError(
        f"cannot hold {value!r}. Give one entry for each call: a status, (status, headers), "
        '"timeout", "reset", "cut:N", or None for no fault'
    )


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "mode": check_mode,
    "mask": _mask,
    "pace": _pace,
    "faults": _faults,
}
