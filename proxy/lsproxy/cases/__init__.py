"""The parts of `ls.each` that run in the engine: YAML, and the copies of datasets."""
