"""Record LLM API calls once, and replay them in tests."""
