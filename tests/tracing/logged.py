"""What a project's run log holds, for assertions."""

from lsproxy.runs.log import RunLog


class Logged:
    """The latest run. `logged["test_x[a]"]` is that test's only result."""

    def __init__(self, project):
        with RunLog.existing(project.root / ".lsproxy") as log:
            self.run = log.runs()[0]
            self.results = list(log.results(self.run["id"]))

    def all(self, name):
        return [r for r in self.results if r["node_id"].partition("::")[2] == name]

    def __getitem__(self, name):
        [result] = self.all(name)
        return result


def scores(result):
    return {each["key"]: each.get("score") for each in result["feedback"]}


def tree(result, field="spans"):
    """[name, (name, [children]), ...] in the order they began."""
    spans = sorted(result[field], key=lambda span: span["started"])

    def under(parent):
        found = [(s["name"], under(s["id"])) for s in spans if s["parent_id"] == parent]
        return [(name, children) if children else name for name, children in found]

    return under(result["id"] if field == "spans" else None)


def calls(result, field="spans"):
    return sorted((s for s in result[field] if "llm" in s), key=lambda span: span["started"])


def stored(project):
    """Every byte of the run log."""
    return b"".join(project.files(".lsproxy/runs.db*").values())
