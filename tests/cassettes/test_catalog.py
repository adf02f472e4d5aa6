import os
import subprocess
import sys

from lsproxy.cassettes import catalog
from tests.cassettes.shelf import Shelf, chat


def test_a_scan_is_in_order_and_names_what_is_broken(tmp_path):
    (tmp_path / "lsproxy.toml").write_text("")
    shelf = Shelf(tmp_path)
    keys = {name: shelf.put(f"t.py::{name}", chat(name)) for name in "dcba"}
    shelf.file("t.py::b", keys["b"]).write_text("")
    a, b, d = catalog.scan(shelf.store, lambda folder, _: None if folder == "t/c" else folder)
    assert (a, b.folder, d) == ("t/a", "t/b", "t/d") and "it is empty" in b.message


def test_much_work_is_shared_between_processes_and_keeps_its_order():
    script = """
import os
from lsproxy.cassettes.catalog import spread
done = list(spread(lambda n: (n * n, os.getpid()), range(3001), ""))
assert [square for square, _ in done] == [n * n for n in range(3001)]
print(done[0][1] != os.getpid())
"""
    shared = sys.platform == "linux" and os.cpu_count() > 1
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{shared}\n"
