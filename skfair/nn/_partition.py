"""Partitions of the rows, and the one criterion that chooses among them."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans

from skfair._assignment._costs import count_table
from skfair._centers._graph import links_between, normalized_cut
from skfair._mixture._additive import maximize
from skfair._utils._random import draw_seed
from skfair._utils._typing import Array, Matrix
from skfair.nn._graph import Graph

# Halving a partition's faults is worth 11% of its explained variance.
_DISCOUNT = 0.15
_MOST_FITTED = 15_000
_PIECES_PER_CLUSTER = (5, 6, 8, 10, 12, 14, 16)
_MOST_PIECES = 1000
_FEWEST_PER_PIECE = 15


def merit(labels: Array, graph: Graph, groups: Array, n_clusters: int) -> float:
    """The variance that the clusters explain, discounted by their faults.

    The faults are the links that leave a cluster, and how far its groups are from
    their overall shares. Either can be made small by a partition that says nothing,
    and the variance alone sees only round clusters.
    """
    points = graph.points.astype(np.float64)
    left, whole = (
        maximize(points, groups, members).variance
        for members in (np.eye(n_clusters)[labels], np.ones((len(labels), 1)))
    )
    counts = count_table(labels, groups, (n_clusters, groups.max() + 1))
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    skew = np.abs(shares - counts.sum(axis=0) / len(labels)).sum(axis=1).mean() / 2
    faults = leaving_share(graph.links, labels, n_clusters) + skew + 1 / len(labels)
    return (1 - left / whole) / faults**_DISCOUNT


def k_means(
    points: Array, n_clusters: int, rng: np.random.Generator, n_init: int = 10
) -> Array:
    """Label all `points` by k-means on a sample; duplicates may leave gaps."""
    sample = points[rng.permutation(len(points))[:_MOST_FITTED]].astype(np.float64)
    n_distinct = len(np.unique(sample.round(4), axis=0))
    model = KMeans(
        min(n_clusters, n_distinct),
        n_init=n_init,
        max_iter=50,
        random_state=draw_seed(rng),
    )
    return model.fit(sample).predict(points.astype(np.float64))


def merged_pieces(
    points: Array, links: Matrix, n_clusters: int, rng: np.random.Generator
) -> Array:
    """Cut the points into many pieces, and merge them along the neighbour graph.

    Unlike k-means this has no liking for equal sizes. One run may attach a piece to
    the wrong cluster, so several vote.
    """
    most = max(min(len(points) // _FEWEST_PER_PIECE, _MOST_PIECES), n_clusters)
    runs = [
        _merge(k_means(points, size, rng, n_init=1), links, n_clusters)
        for size in sorted({min(n_clusters * n, most) for n in _PIECES_PER_CLUSTER})
    ]
    renamed = [[_rename(run, to, n_clusters) for run in runs] for to in runs]
    agreement = [
        np.mean([run == to for run in row])
        for to, row in zip(runs, renamed, strict=True)
    ]
    votes = np.zeros((len(points), n_clusters), np.int8)
    for run in renamed[np.argmax(agreement)]:
        votes[np.arange(len(points)), run] += 1
    return votes.argmax(axis=1)


def leaving_share(links: Matrix, labels: Array, n_clusters: int) -> float:
    """The mean share of a cluster's links that leave it; 1 for an empty cluster."""
    return normalized_cut(links, labels, n_clusters) / n_clusters


def _merge(pieces: Array, graph: Matrix, n_clusters: int) -> Array:
    """Join the pieces that send the largest shares of their links to each other."""
    owner = np.arange(pieces.max() + 1)
    between = links_between(graph, pieces, len(owner))
    links, volumes, alive = between.copy(), between.sum(axis=1).clip(1), owner.copy()
    branches = list(np.eye(len(owner), dtype=bool))
    while len(alive) > n_clusters:
        shares = links[np.ix_(alive, alive)] / volumes[alive]
        # Among pieces with no links between them, the smallest join.
        sizes = np.add.outer(volumes[alive], volumes[alive])
        affinity = shares + shares.T - 1e-12 * sizes
        np.fill_diagonal(affinity, -np.inf)
        kept, joined = alive[list(divmod(affinity.argmax(), len(alive)))]
        links[kept] += links[joined]
        links[:, kept] += links[:, joined]
        volumes[kept] += volumes[joined]
        owner[owner == joined], alive = kept, alive[alive != joined]
        branches.append(owner == kept)
    return _regraft(np.searchsorted(alive, owner), branches, between)[pieces]


def _regraft(owner: Array, branches: list[Array], links: Array) -> Array:
    """Move each minor branch to the cluster that it links to most, largest first.

    A branch may have joined the wrong cluster while the right one was still in pieces.
    """
    volumes = links.sum(axis=1)
    for branch in reversed(branches):
        own = owner[branch]
        is_minor = volumes[branch].sum() < volumes[owner == own[0]].sum() / 2
        pulls = np.bincount(owner, links[branch].sum(axis=0) * ~branch)
        if is_minor and (own == own[0]).all() and pulls.max() > pulls[own[0]]:
            owner[branch] = pulls.argmax()
    return owner


def _rename(labels: Array, reference: Array, n_clusters: int) -> Array:
    table = count_table(labels, reference, (n_clusters, n_clusters))
    return linear_sum_assignment(table, maximize=True)[1][labels]
