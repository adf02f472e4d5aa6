"""Finding or starting an engine, and pointing clients at it. Standard library only."""
