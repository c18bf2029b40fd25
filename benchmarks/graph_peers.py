"""Runs one graph or similarity workload with one peer: graph_peers.py PEER OUTPUT INPUT [KIND].

Polars loads and writes for every graph library, as its own readers are far slower.
"""

import sys

ROUNDS, TOLERANCE, DAMPING, THRESHOLD = 5, 1e-6, 0.85, 0.8


def load(path, kind):
    """The ids, and each edge's ends as places among them. Dense ids are their own places."""
    import numpy as np
    import polars as pl

    dtype = {"dense": pl.Int32, "sparse": pl.Int64, "text": pl.Categorical}[kind]
    edges = pl.read_csv(
        path, separator=" ", schema={"source": dtype, "target": dtype}, quote_char=None
    )
    if kind == "dense":
        one, other = (own.to_numpy() for own in edges)
        is_used = np.zeros(max(one.max(), other.max()) + 1, bool)
        is_used[one] = is_used[other] = True
        return pl.Series(np.arange(len(is_used), dtype=np.int32)), is_used, one, other
    if kind == "text":
        ids = edges["source"].dtype.categories.to_series()
        one, other = (own.to_physical().to_numpy().view(np.int32) for own in edges)
    else:
        ids = pl.concat(edges.get_columns()).unique()
        places = pl.DataFrame({"id": ids}).with_row_index("place")
        one, other = (
            own.to_frame("id")
            .join(places, "id", maintain_order="left")["place"]
            .to_numpy()
            .view(np.int32)
            for own in edges
        )
    return ids, np.ones(len(ids), bool), one, other


def matrix(count, rows, columns, dtype):
    import numpy as np
    from scipy import sparse

    return sparse.csr_array((np.ones(len(rows), dtype), (rows, columns)), shape=(count, count))


def in_networkit(count, one, other, directed):
    import networkit
    import numpy as np

    return networkit, networkit.GraphFromCoo(
        (one.astype(np.uint64), other.astype(np.uint64)), count, directed=directed
    )


def in_igraph(count, one, other, directed):
    import igraph
    import numpy as np

    return igraph.Graph(count, np.stack([one, other], axis=1), directed)


def components(peer, output, path, kind):
    import polars as pl

    ids, is_used, one, other = load(path, kind)
    if peer == "SciPy":
        from scipy.sparse.csgraph import connected_components

        labels = connected_components(matrix(len(ids), one, other, "f8"), connection="weak")[1]
    elif peer == "NetworKit":
        networkit, graph = in_networkit(len(ids), one, other, False)
        labels = (
            networkit.components.ParallelConnectedComponents(graph).run().getPartition().getVector()
        )
    else:
        labels = in_igraph(len(ids), one, other, False).connected_components().membership
    nodes = pl.DataFrame({"node": ids, "label": labels}).filter(is_used)
    nodes.select("node", component=pl.col("node").min().over("label")).write_csv(output)


def pagerank(peer, output, path, kind):
    import numpy as np
    import polars as pl

    ids, is_used, one, other = load(path, kind)
    if not is_used.all():  # an id that has no edge is no node
        places = np.cumsum(is_used, dtype=np.int32) - 1
        ids, one, other = ids.filter(is_used), places[one], places[other]
    count = len(ids)
    if peer == "SciPy":
        links, degrees = matrix(count, other, one, "f8"), np.bincount(one, minlength=count)
        inverse, stuck = 1 / np.maximum(degrees, 1), np.flatnonzero(degrees == 0)
        ranks, moved = np.full(count, 1 / count), 1
        while moved >= TOLERANCE:
            new = links @ (ranks * inverse)
            new *= DAMPING
            new += (1 - DAMPING + DAMPING * ranks[stuck].sum()) / count
            ranks, moved = new, np.abs(new - ranks).sum()
    elif peer == "NetworKit":
        networkit, graph = in_networkit(count, one, other, True)
        spread = networkit.centrality.SinkHandling.DistributeSinks
        ranker = networkit.centrality.PageRank(graph, DAMPING, TOLERANCE, distributeSinks=spread)
        ranker.norm = networkit.centrality.Norm.L1_NORM
        ranks = ranker.run().scores()
    else:
        ranks = in_igraph(count, one, other, True).pagerank(damping=DAMPING)
    pl.DataFrame({"node": ids, "rank": ranks}).write_csv(output)


def communities(peer, output, path, kind):
    """NetworKit's rounds are asynchronous, so its labels differ."""
    import polars as pl

    ids, is_used, one, other = load(path, kind)
    networkit, graph = in_networkit(len(ids), one, other, False)
    propagation = networkit.community.PLP(graph, updateThreshold=0, maxIterations=ROUNDS).run()
    assert propagation.numberOfIterations() == ROUNDS or len(ids) < 10_000  # those settle sooner
    print("Its rounds alone, in ms:", propagation.getTiming(), file=sys.stderr)
    labels = propagation.getPartition().getVector()
    pl.DataFrame({"node": ids, "community": labels}).filter(is_used).write_csv(output)


def similar(peer, output, path):
    with open(path) as file:
        texts = file.read().splitlines()
    if peer == "SetSimilaritySearch":
        from SetSimilaritySearch import all_pairs

        pairs = all_pairs([set(text.split()) for text in texts], "jaccard", THRESHOLD)
    else:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sparse_dot_topn import sp_matmul_topn

        vectors = TfidfVectorizer(analyzer=str.split).fit_transform(texts)
        found = sp_matmul_topn(vectors, vectors.T, 50, threshold=THRESHOLD, n_threads=-1).tocoo()
        pairs = (
            (i, j, value)
            for i, j, value in zip(
                *(own.tolist() for own in (found.row, found.col, found.data)), strict=True
            )
            if i < j
        )
    with open(output, "w") as file:
        file.write("left,right,similarity\n")
        file.writelines(f"{min(i, j) + 1},{max(i, j) + 1},{value}\n" for i, j, value in pairs)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
