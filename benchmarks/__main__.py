"""Runs the benchmark and prints its table. Each part's latest samples are kept in .lsproxy/."""

import argparse
import json
from dataclasses import asdict

from benchmarks import commands, measure, page, port, replays
from lsproxy import settings
from tests.project import CHECKOUT

PARTS = {
    part.__name__: part
    for part in (
        *(replays.traced, replays.ordinary, replays.shared, replays.small, replays.idle),
        *(port.hits, port.flat, port.recording),
        *(commands.upkeep, commands.moving, commands.cases, commands.runs),
    )
}

parser = argparse.ArgumentParser(prog="benchmark", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"By default all: {', '.join(PARTS)}.")
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--scale", type=float, default=1, help="0.01 only checks that it runs.")
parser.add_argument("--publish", action="store_true", help="Put every part's in docs/speed.md.")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part called {', '.join(unknown)}")

kept = settings.load(CHECKOUT).make_state() / f"benchmark-{options.scale:g}"
kept.mkdir(exist_ok=True)


def rows(parts: list[str]) -> list[measure.Row]:
    return [measure.Row(**row) for name in parts for row in json.loads((kept / name).read_text())]


for name in options.parts or PARTS:
    with measure.bench(options.rounds, options.scale) as bench:
        (kept / name).write_text(json.dumps([asdict(row) for row in PARTS[name](bench)]))
print(page.table(rows(options.parts or list(PARTS))))
if options.publish:
    page.publish(rows(list(PARTS)), CHECKOUT / "docs")
