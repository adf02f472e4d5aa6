"""Runs the benchmark, on Linux, with wrk installed. Any arguments go to it: see --help."""

import os
import shutil
import sys

from environment import prepare, run

if not shutil.which("wrk"):
    sys.exit("The benchmark needs wrk. Install it with your package manager.")
# Apart from the rest, as it holds other packages back.
os.environ["MITMDUMP"] = str(prepare("mitmproxy", "mitmproxy") / "mitmdump")
sys.exit(run(prepare("test", "--editable", ".[dev]") / "python", "-m", "benchmarks", *sys.argv[1:]))
