"""The optimal fairlets of two groups at balance 1/t (Chierichetti et al., 2017).

Each fairlet is a star: one row with 1 to t rows of the other group. The cheapest stars
are a min-cost flow in which every row has between 1 and t edges. With t copies of each
row, of which the first must be used, that is an assignment problem.
"""

from bisect import bisect_left

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from skfair._data._distances import distances
from skfair._utils._typing import Array


def flow_size(totals: Array, t: int) -> int:
    """The number of entries of the assignment problem."""
    first, second = map(int, totals)
    return first * min(t, second) * second * min(t, first)


def flow_fairlets(X: Array, groups: Array, t: int, *, bottleneck: bool) -> Array:
    """Return each row's fairlet, minimising the sum of the edges or the longest."""
    first, second = np.flatnonzero(groups == 0), np.flatnonzero(groups == 1)
    lengths = distances(X[second], X[first], "euclidean").astype(np.float64)
    lengths /= lengths.max() or 1.0

    def covers(edges: tuple[Array, Array]) -> bool:
        return tuple(len(np.unique(ends)) for ends in edges) == lengths.shape

    limit = 1.0
    if bottleneck:
        limits = np.unique(lengths)
        limit = limits[
            bisect_left(limits, True, key=lambda at: covers(_edges(lengths, t, at)))
        ]
    a, b = _edges(lengths, t, limit)
    a, b = first[a], second[b]

    # Only ties leave an edge between two rows that both have others; drop those.
    degrees, kept = np.bincount(np.r_[a, b]), np.ones(len(a), bool)
    for edge in range(len(a)):
        ends = [a[edge], b[edge]]
        if degrees[ends].min() > 1:
            kept[edge] = False
            degrees[ends] -= 1
    stars = sparse.coo_array((kept[kept], (a[kept], b[kept])), shape=(len(X), len(X)))
    return connected_components(stars, directed=False)[1]


def _edges(lengths: Array, t: int, limit: float) -> tuple[Array, Array]:
    """The cheapest edges of at most `limit` that reach as many rows as can be."""
    n_first, n_second = lengths.shape
    costs = np.tile(lengths, (min(t, n_second), min(t, n_first)))
    allowed, reward = costs <= limit, n_first + n_second + 1
    costs[:n_first] -= reward
    costs[:, :n_second] -= reward
    costs = np.where(allowed, costs, 0).clip(max=0)
    a, b = linear_sum_assignment(costs)
    used = costs[a, b] < 0
    return a[used] % n_first, b[used] % n_second
