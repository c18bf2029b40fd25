"""Typed columns. Nothing here is imported until a job needs Arrow, which is slow to load."""
