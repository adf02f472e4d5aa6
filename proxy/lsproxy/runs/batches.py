"""Tests packed into batches within LangSmith's limits, and sent so that each arrives once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from lsproxy.runs import traces
from lsproxy.runs.service import Refused, Service, sift

T = TypeVar("T")

_COMFORTABLE = 2 * 2**20  # bytes: a slow link still shows progress, and a retry costs little
_SLACK = 100  # bytes, for the form's closing boundary


@dataclass
class Parcel:
    """One test, ready to send."""

    number: int
    experiment: str
    items: list[bytes]
    doubtful: bool  # an earlier try may have delivered it

    @property
    def weight(self) -> tuple[int, int]:
        return len(self.items), sum(map(len, self.items))


def pack(service: Service, parcels: Iterable[Parcel]) -> list[list[Parcel]]:
    """A test is split between batches only when it is too large for one, and then it is alone."""
    return list(_fill(service, parcels, lambda parcel: parcel.weight))


def deliver(service: Service, batch: Sequence[Parcel]) -> dict[int, Refused]:
    """Sends the batch, and gives the tests that LangSmith will not take, by number."""

    def send(parcels: Sequence[Parcel]) -> None:
        items = [item for parcel in parcels for item in parcel.items]
        if (largest := max(map(len, items))) > service.batch_bytes - _SLACK:
            limit = f"over LangSmith's limit of {service.batch_bytes:,}"
            raise Refused(413, f"a span of {largest:,} bytes is {limit}")
        for some in _fill(service, items, lambda item: (1, len(item))):
            try:
                service.ingest(traces.form(some), traces.CONTENT_TYPE)
            except Refused as refusal:
                # One duplicate has a whole batch refused, so only a test alone is known to be one.
                alone = len(parcels) == 1
                if not (
                    refusal.status == 409 and alone and (parcels[0].doubtful or service.stumbled)
                ):
                    raise

    return {parcel.number: refusal for parcel, refusal in sift(send, batch)}


def _fill(
    service: Service, things: Iterable[T], weigh: Callable[[T], tuple[int, int]]
) -> Iterator[list[T]]:
    room = min(_COMFORTABLE, service.batch_bytes - _SLACK)
    batch: list[T] = []
    count = size = 0
    for thing in things:
        items, length = weigh(thing)
        if batch and (count + items > service.batch_items or size + length > room):
            yield batch
            batch, count, size = [], 0, 0
        batch.append(thing)
        count, size = count + items, size + length
    if batch:
        yield batch
