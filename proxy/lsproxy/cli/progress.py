"""The progress bar of a long command."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click


@contextmanager
def progress(total: int, label: str) -> Iterator[Callable[[int], None]]:
    """Yields what advances it by some steps. It shows only on a terminal's stderr."""
    screen = sys.stderr if sys.stderr.isatty() else io.StringIO()
    with click.progressbar(length=total, label=label, file=screen) as bar:
        yield bar.update
