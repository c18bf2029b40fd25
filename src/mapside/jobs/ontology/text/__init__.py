"""Finds an ontology's terms in text."""
