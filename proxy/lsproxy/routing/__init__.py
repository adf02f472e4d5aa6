"""Finding or starting an engine, and sending a process's traffic to it."""
