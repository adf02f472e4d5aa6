"""The run log, its upload to LangSmith, and the report."""
