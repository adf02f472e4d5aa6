"""Asking providers recorded calls again, to see how far their answers have moved."""
