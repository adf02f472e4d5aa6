"""Record LLM API calls once, and replay them in tests."""

__version__ = "0.1.0"
