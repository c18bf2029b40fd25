"""Jobs over a list of edges: `components`, `pagerank` and `communities`."""
