"""Work for the test process, which has none of the engine's libraries. It runs in a thread.

chore.yaml          text            -> `documents`, or a `problem` and its `line`
chore.read_dataset  name            -> its copy's `path`, `examples`, and whether they are `fresh`
chore.keep_dataset  name, examples  -> the examples that every worker of this run must use
"""

import threading
from typing import Any
from weakref import WeakKeyDictionary

from lsproxy.cases import copies
from lsproxy.engine.run import Run
from lsproxy.engine.worker import Worker
from lsproxy.errors import LsproxyError

# xdist workers must collect the same cases, even if a dataset changes while they start.
_fetched: WeakKeyDictionary[Run, dict[str, list[Any]]] = WeakKeyDictionary()
_lock = threading.Lock()


def handle(worker: Worker, op: str, message: dict[str, Any]) -> Any:
    if op == "chore.yaml":
        from lsproxy.cases import yaml_files

        return yaml_files.outline(message["text"])
    with _lock:
        fetched, store = _fetched.setdefault(worker.run, {}), worker.run.store
        if op == "chore.read_dataset":
            fresh = (name := message["name"]) in fetched
            examples = fetched[name] if fresh else copies.read(store, name)
            return {"path": copies.shown(store, name), "examples": examples, "fresh": fresh}
        if op == "chore.keep_dataset":
            name, examples = message["name"], message["examples"]
            if name not in fetched and worker.settings.mode in ("auto", "record"):
                examples = copies.write(store, name, examples, worker.redactor)
            return fetched.setdefault(name, examples)
    raise LsproxyError(f"This engine does not know {op!r}. Run `lsproxy stop`.")
