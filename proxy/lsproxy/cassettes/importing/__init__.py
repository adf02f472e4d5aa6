"""Bringing in the recordings of vcrpy, langsmith[vcr] and cassetter."""
