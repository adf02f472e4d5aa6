"""What differs between two calls, and how to say it: for misses, `diff` and `drift`."""
