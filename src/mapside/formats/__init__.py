"""Splits, batches, and the reader and writer of each format."""
