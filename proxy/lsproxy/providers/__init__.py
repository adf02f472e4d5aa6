"""What travels to and from an LLM provider, and what it means."""
