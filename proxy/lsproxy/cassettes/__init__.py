"""Naming a call, keeping secrets out of it, and storing its answers."""
