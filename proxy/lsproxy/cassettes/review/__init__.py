"""Cassettes as people read them: `lsproxy ls`, `show` and `diff`."""
