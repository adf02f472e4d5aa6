"""Removing the cassettes that no test uses. When in doubt it keeps, and says why."""
