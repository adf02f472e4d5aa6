"""The pytest side of lsproxy."""
