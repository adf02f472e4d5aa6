"""lsproxy beside its peers. `python3 scripts/benchmark.py` runs it; see docs/speed.md."""
