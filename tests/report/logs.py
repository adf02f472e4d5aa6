"""Run logs to report on, and the data in a report."""

import base64
import json
import re
import uuid
import zlib

from lsproxy.runs.log import RunLog

START = 1_800_000_000


def span(name, kind="chain", parent=None, started=0, seconds=0.25, **fields):
    times = {"started": START + started, "ended": START + started + seconds}
    return {"id": name, "parent_id": parent, "name": name, "kind": kind, **times, **fields}


def call(question="Hello", answer="Hi", cost=0.002, replayed=True, name="chat", **fields):
    llm = {"model": "gpt-4o-mini", "input_tokens": 30, "output_tokens": 12}
    return span(
        name,
        "llm",
        inputs={"messages": [{"role": "user", "content": question}]},
        outputs={"choices": [{"message": {"role": "assistant", "content": answer}}]},
        llm=llm | {"cost": cost, "replayed": replayed},
        **fields,
    )


def result(name, outcome="passed", scores=(), seconds=1, **fields):
    """Spans with no parent go under the test."""
    id = str(uuid.uuid4())
    spans = [each | {"parent_id": each["parent_id"] or id} for each in fields.pop("spans", ())]
    return {
        "id": id,
        "suite": "shop",
        "node_id": f"tests/test_shop.py::{name}",
        "name": name,
        "outcome": outcome,
        "started": START,
        "ended": START + seconds,
        "feedback": [{"key": key, "score": score} for key, score in dict(scores).items()],
        "spans": spans,
        **fields,
    }


def add_run(state, results, **fields):
    """Returns the id of the run, which is later than any before it."""
    state.mkdir(exist_ok=True)
    with RunLog(state) as log:
        started = START + 60 * len(log.runs())
        run = {"id": str(uuid.uuid4()), "started": started, "ended": started + 9} | fields
        log.write(run, results)
    return run["id"]


def many(count):
    """Tests with a retrieval, a call and two scores each. One in ten fails."""
    for n in range(count):
        question = f"Where is parcel P{n}X, which I ordered {n % 28 + 1} days ago?"
        article = f"Parcels from depot {n % 97} take four working days to arrive. " * 8
        answer = f"It left the depot with the tracking code {uuid.UUID(int=n * 7**40 % 2**128)}."
        yield result(
            f"test_parcel[{n}]",
            "failed" if n % 10 == 9 else "passed",
            {"correctness": n * 37 % 101 / 100, "brief": n % 3 > 0},
            seconds=0.6 + n % 50 / 100,
            inputs={"question": question},
            outputs={"answer": answer},
            spans=[
                span("search", "retriever", inputs={"query": question}, outputs={"text": article}),
                call(f"{article}\n{question}", answer, replayed=n % 20 > 0, started=0.3),
            ],
        )


def embedded(path, part):
    """For each side of a report, the "rows", "details" or "texts" of its results."""
    sides = {}
    pattern = rf'(?s)data-side="(\d)" hidden>.*?class="{part}">(.*?)<'
    for side, packed in re.findall(pattern, path.read_text(encoding="utf-8")):
        sides.setdefault(side, []).extend(json.loads(zlib.decompress(base64.b64decode(packed))))
    return list(sides.values())
