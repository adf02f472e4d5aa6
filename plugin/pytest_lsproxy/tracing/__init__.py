"""Serves the `langsmith` marker: each marked test becomes a trace with feedback."""
