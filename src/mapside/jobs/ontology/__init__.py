"""The Resource Index: `closure`, `annotate`, `expand`, and an `index` to search."""
