"""A strict loopback LangSmith. It follows the SDKs' source and the API reference, and has never
been compared with the service itself."""

import json
import re
import threading
import time
from collections import defaultdict, deque
from datetime import UTC, datetime
from urllib.parse import parse_qs
from uuid import uuid4

import pytest

from tests.standins import langsmith_ingest as ingest
from tests.standins.langsmith_ingest import Refusal, load, moment, require, uuid
from tests.standins.server import Reply, StandIn

KEY = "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"
TENANT = "7e57ab1e-0000-4000-8000-000000000001"
_ID = "([^/]+)"
_ROUTES = [
    ("GET", "/info", "_info"),
    ("GET", "/datasets", "_list_datasets"),
    ("POST", "/datasets", "_create_dataset"),
    ("GET", f"/datasets/{_ID}", "_read_dataset"),
    ("GET", f"/datasets/{_ID}/version", "_read_version"),
    ("PUT", f"/datasets/{_ID}/tags", "_tag"),
    ("POST", f"/platform/datasets/{_ID}/examples", "_create_examples"),
    ("PATCH", f"/platform/datasets/{_ID}/examples", "_update_examples"),
    ("GET", "/examples", "_list_examples"),
    ("GET", f"/examples/{_ID}", "_read_example"),
    ("GET", "/sessions", "_list_projects"),
    ("POST", "/sessions", "_create_project"),
    ("GET", f"/sessions/{_ID}", "_read_project"),
    ("PATCH", f"/sessions/{_ID}", "_update_project"),
    ("POST", "/runs/multipart", "_ingest"),
    ("GET", "/feedback", "_list_feedback"),
    ("POST", "/feedback", "_create_feedback"),
]


class LangSmith(StandIn):
    """`with LangSmith() as smith:`, then give `smith.environ` to a process.

    What arrived is in `datasets`, `examples`, `projects`, `runs` and `feedback`, each a dict by
    id. `refusals` lists (status, path, detail) for what broke a rule; a lookup that finds nothing
    is not one. For trouble, set `latency` (seconds), `status` (every answer's) or `down`.
    """

    def __init__(self, latency=0.0):
        super().__init__()
        self.latency, self.status, self.down = latency, None, False
        self.keys = {KEY}
        self.batch_runs, self.batch_bytes = 100, 20 * 2**20
        self.per_minute = {"/runs/multipart": 5000, "/feedback": 5000, "other": 2000}
        self.datasets, self.examples, self.projects, self.runs, self.feedback = {}, {}, {}, {}, {}
        self.tags = {}  # (dataset id, tag): version
        self.refusals = []
        self.received = set()  # clear it to play a service that has forgotten what it was sent
        self.duplicates = []  # the ids that then came again
        self._recent = defaultdict(deque)
        self._state = threading.Lock()
        self.environ = {
            "LANGSMITH_ENDPOINT": self.url,
            "LANGSMITH_API_KEY": KEY,
            "no_proxy": "127.0.0.1",
        }

    def experiments(self):
        return [project for project in self.projects.values() if project["reference_dataset_id"]]

    def roots(self, project=None):
        """The root runs of one project, or of every experiment, oldest first."""
        ids = {each["id"] for each in ([project] if project else self.experiments())}
        runs = [run for run in self.runs.values() if run.get("session_id") in ids]
        roots = [run for run in runs if not run.get("parent_run_id")]
        return sorted(roots, key=lambda run: run["dotted_order"])

    def children(self, run):
        found = [each for each in self.runs.values() if each.get("parent_run_id") == run["id"]]
        return sorted(found, key=lambda each: each["dotted_order"])

    def scores(self, run):
        """{key: score} of a run's feedback."""
        own = [each for each in self.feedback.values() if each["run_id"] == run["id"]]
        return {each["key"]: each.get("score") for each in own}

    def dangling(self):
        """Ids that a batch named and that never arrived. Batches may overtake one another, so
        the service cannot refuse these when it sees them."""
        named = {run.get("parent_run_id") for run in self.runs.values()}
        named |= {each["run_id"] for each in self.feedback.values()}
        named |= {id for event, id in self.received if event == "patch"}
        return named - {id for id, run in self.runs.items() if "run_type" in run} - {None}

    def add_dataset(self, name, examples=()):
        """`examples` are dicts with inputs, and perhaps id, outputs, metadata and split."""
        dataset = self._new_dataset({"name": name})
        self.add_examples(dataset, examples)
        return dataset

    def add_examples(self, dataset, examples):
        for example in examples:
            self._store_example(dataset, example.get("id") or str(uuid4()), example)

    def default(self, request):
        if self.down:
            raise ConnectionResetError
        self.closing.wait(self.latency)
        if self.status:
            return Reply({"detail": "The stand-in was told to say so"}, self.status)
        path = re.sub(r"^(/api)?(/v1)?", "", request.path).rstrip("/")
        try:
            with self._state:
                status = 202 if path == "/runs/multipart" else 200
                body = json.dumps(self._route(request, path))
                return Reply(body, status, {"content-type": "application/json"})
        except (ValueError, KeyError, TypeError) as error:
            refusal = Refusal(422, f"malformed request: {error!r}")
        except Refusal as error:
            refusal = error
        if (request.method, refusal.status) != ("GET", 404):
            self.refusals.append((refusal.status, path, refusal.detail))
        return Reply({"detail": refusal.detail}, refusal.status)

    def _route(self, request, path):
        if path != "/info":
            require(request.headers.get("x-api-key") in self.keys, 401, "Invalid token")
            self._count(path if path in self.per_minute else "other")
        for method, pattern, name in _ROUTES:
            if method == request.method and (match := re.fullmatch(pattern, path)):
                return getattr(self, name)(request, *map(uuid, match.groups()))
        raise Refusal(405, f"the stand-in does not serve {request.method} {path}")

    def _count(self, kind):
        recent, now = self._recent[kind], time.monotonic()
        while recent and recent[0] < now - 60:
            recent.popleft()
        require(len(recent) < self.per_minute[kind], 429, "Rate limit exceeded")
        recent.append(now)

    def _info(self, request):
        return {
            "version": "0.18.0",
            "instance_flags": {
                "dataset_examples_multipart_enabled": True,
                "examples_multipart_enabled": True,
                "zstd_compression_enabled": True,
            },
            "batch_ingest_config": {
                "use_multipart_endpoint": True,
                "size_limit": self.batch_runs,
                "size_limit_bytes": self.batch_bytes,
                "scale_up_qsize_trigger": 1000,
                "scale_up_nthreads_limit": 16,
                "scale_down_nempty_trigger": 4,
            },
        }

    def _list_datasets(self, request):
        return _page(request, self.datasets, name="name", id="id")

    def _read_dataset(self, request, id):
        return _one(self.datasets, id, "Dataset")

    def _create_dataset(self, request):
        return self._new_dataset(load(request.body))

    def _new_dataset(self, body):
        taken = any(each["name"] == body["name"] for each in self.datasets.values())
        require(not taken, 409, "Dataset with this name already exists.")
        dataset = {"id": str(uuid4()), "data_type": "kv", **body, "tenant_id": TENANT}
        dataset |= {"created_at": _now(), "modified_at": _now(), "example_count": 0}
        dataset["metadata"] = (body.get("extra") or {}).get("metadata")
        self.datasets[dataset["id"]] = dataset
        return dataset

    def _read_version(self, request, id):
        return {"as_of": _one(self.datasets, id, "Dataset")["modified_at"], "tags": ["latest"]}

    def _tag(self, request, id):
        body, dataset = load(request.body), _one(self.datasets, id, "Dataset")
        require(moment(body["as_of"]) >= moment(dataset["created_at"]), 404, "Version not found")
        self.tags[id, body["tag"]] = body["as_of"]
        return {"as_of": body["as_of"], "tags": [body["tag"]]}

    def _list_examples(self, request):
        query = parse_qs(request.query)
        require({"dataset", "id"} & set(query), 400, "Either dataset or id is required")
        for id in query.get("dataset", ()):
            _one(self.datasets, id, "Dataset")
        splits, examples = set(query.get("splits", ())), self.examples
        if splits:
            examples = {
                id: each
                for id, each in examples.items()
                if splits & set(each["metadata"]["dataset_split"])
            }
        return list(map(_shown, _page(request, examples, dataset="dataset_id", id="id")))

    def _read_example(self, request, id):
        return _shown(_one(self.examples, id, "Example"))

    def _create_examples(self, request, dataset_id):
        return self._write_examples(request, dataset_id, new=True)

    def _update_examples(self, request, dataset_id):
        return self._write_examples(request, dataset_id, new=False)

    def _write_examples(self, request, dataset_id, new):
        dataset, examples = _one(self.datasets, dataset_id, "Dataset"), {}
        for name, kind, data in ingest.parts(request, ingest.inflate(request)):
            id, *rest = name.split(".")
            if not rest:
                require(uuid(id) not in examples, 409, f"Example {id} is given twice")
                examples[id] = load(data)
            elif rest[0] == "attachment":
                require(len(rest) == 2, 422, f"invalid attachment part {name}")
                examples[id].setdefault("attachments", {})[rest[1]] = (kind, data)
            else:
                examples[id][rest[0]] = load(data)
                require(isinstance(examples[id][rest[0]], dict), 422, f"{name} is not an object")
        for id, example in examples.items():
            require(not new or id not in self.examples, 409, f"Example {id} already exists")
            require(not new or "inputs" in example, 422, f"Example {id} has no inputs")
            require(new or id in self.examples, 404, f"Example {id} not found")
        for id, example in examples.items():
            self._store_example(dataset, id, example)
        return {"count": len(examples), "example_ids": [*examples], "as_of": dataset["modified_at"]}

    def _store_example(self, dataset, id, given):
        blank = {"id": id, "created_at": _now(), "outputs": None, "metadata": {}}
        example = self.examples.setdefault(id, blank)
        split = given.get("split") or example["metadata"].get("dataset_split") or "base"
        for field in ("inputs", "outputs", "metadata", "attachments"):
            if given.get(field) is not None:
                example[field] = given[field]
        splits = [split] if isinstance(split, str) else split
        example["metadata"] = example["metadata"] | {"dataset_split": splits}
        if former := example.get("dataset_id"):
            self.datasets[former]["example_count"] -= 1
        dataset["example_count"] += 1
        example["dataset_id"] = dataset["id"]
        example["modified_at"] = dataset["modified_at"] = _now()

    def _list_projects(self, request):
        return _page(request, self.projects, name="name", reference_dataset="reference_dataset_id")

    def _read_project(self, request, id):
        return _one(self.projects, id, "Project")

    def _create_project(self, request):
        body = load(request.body)
        require(not self._named(body["name"]), 409, "Session already exists.")
        if body.get("reference_dataset_id"):
            _one(self.datasets, body["reference_dataset_id"], "Dataset")
        return self._new_project(body)

    def _new_project(self, body):
        project = {"id": str(uuid4()), "reference_dataset_id": None, "extra": None, **body}
        self.projects[project["id"]] = project | {"tenant_id": TENANT, "start_time": _now()}
        return self.projects[project["id"]]

    def _named(self, name):
        return next((each for each in self.projects.values() if each["name"] == name), None)

    def _update_project(self, request, id):
        project = _one(self.projects, id, "Project")
        project |= {name: value for name, value in load(request.body).items() if value is not None}
        return project

    def _ingest(self, request):
        """A batch is taken or refused whole."""
        body = ingest.inflate(request)
        require(len(body) <= self.batch_bytes, 413, "The batch is too large")
        runs, feedback = ingest.read_batch(request, body)
        require(len({id for _, id in runs}) <= self.batch_runs, 413, "The batch has too many runs")
        for (event, id), run in runs.items():
            ingest.check_run(event, run)
            require((event, id) not in self.received, 409, "payloads already received")
            for field, known in (
                ("session_id", self.projects),
                ("reference_example_id", self.examples),
            ):
                require(not run.get(field) or run[field] in known, 404, f"{field} not found")
        for each in feedback:
            self._check_feedback(each)
        for (event, id), run in runs.items():
            self._store_run(event, id, run)
        for each in feedback:
            self._store_feedback(each)
        return {"message": "Runs batch ingested"}

    def _store_run(self, event, id, run):
        self.received.add((event, id))
        if event == "post" and "run_type" in self.runs.get(id, ()):
            self.duplicates.append(id)
        if event == "post" and not run.get("session_id"):
            name = run.get("session_name") or "default"
            run["session_id"] = (self._named(name) or self._new_project({"name": name}))["id"]
        given = {name: value for name, value in run.items() if value is not None}
        known = self.runs.get(id, {})
        self.runs[id] = given | known if event == "post" else known | given

    def _list_feedback(self, request):
        return _page(request, self.feedback, run="run_id", key="key")

    def _create_feedback(self, request):
        feedback = {"id": str(uuid4())} | load(request.body)
        self._check_feedback(feedback)
        known = feedback.get("trace_id") or feedback.get("session_id")
        require(known or feedback.get("run_id") in self.runs, 404, "Run not found")
        return self._store_feedback(feedback)

    def _check_feedback(self, feedback):
        ingest.check_feedback(feedback)
        fresh = ("feedback", uuid(feedback["id"])) not in self.received
        require(fresh, 409, "Feedback already exists")
        project = feedback.get("session_id")
        require(not project or project in self.projects, 404, "session_id not found")

    def _store_feedback(self, feedback):
        self.received.add(("feedback", feedback["id"]))
        blank = {"run_id": None, "trace_id": None, "created_at": _now(), "modified_at": _now()}
        self.feedback[feedback["id"]] = blank | feedback
        return self.feedback[feedback["id"]]


@pytest.fixture
def langsmith():
    with LangSmith() as stand_in:
        yield stand_in


def _now():
    return datetime.now(UTC).isoformat()


def _one(table, id, kind):
    require(id in table, 404, f"{kind} not found")
    return table[id]


def _shown(example):
    return {name: value for name, value in example.items() if name != "attachments"}


def _page(request, table, **filters):
    """`filters` maps a query parameter to the field that it selects by."""
    query, rows = parse_qs(request.query), list(table.values())
    for parameter, field in filters.items():
        if wanted := set(query.get(parameter, ())):
            rows = [row for row in rows if row.get(field) in wanted]
    offset, limit = int(query.get("offset", [0])[0]), int(query.get("limit", [100])[0])
    require(limit <= 100, 422, "limit must be at most 100")
    return rows[offset : offset + limit]
