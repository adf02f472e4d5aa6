"""Evaluations: cases from lists, files and datasets; expectations; evaluators."""
