"""Soft assignments of rows, and the sums of rows that they weigh."""

from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skfair._data._rows import Chunk, Rows, add
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array, Matrix


class Shares(NamedTuple):
    """A sparse soft assignment: `weights` of each of `rows` lie in `clusters`."""

    rows: Array
    clusters: Array
    weights: Array

    @classmethod
    def empty(cls, size: int) -> Shares:
        """Room for `size` entries."""
        return cls(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size))

    @classmethod
    def whole(cls, labels: Array, weights: Array) -> Shares:
        """Each row wholly in its cluster."""
        return cls(np.arange(len(labels), dtype=np.int32), labels, weights)


def weighted_sums(X: Matrix, shares: Shares, n_clusters: int) -> tuple[Array, Array]:
    """Return each cluster's weighted sum of rows, and its weight."""
    if sparse.issparse(X):
        spread = sparse.csr_array(
            (shares.weights, (shares.clusters, shares.rows)), (n_clusters, X.shape[0])
        )
        return (spread @ X).toarray(), spread.sum(axis=1)
    sums, weights = np.zeros((n_clusters, X.shape[1])), np.zeros(n_clusters)
    _add_rows(X, *shares, sums, weights)
    return sums, weights


def group_means(
    rows: Rows, values: Callable[[Chunk], Matrix] = attrgetter("X")
) -> Array:
    """Return each group's mean of the rows' `values`; zero if it has no weight."""

    def run(chunk: Chunk) -> tuple[Array, Array]:
        shares = Shares.whole(chunk.groups, chunk.weights)
        return weighted_sums(values(chunk), shares, rows.n_groups)

    sums, weights = rows.reduce(run, add)
    return sums / weights[:, None].clip(1e-300)


@kernel
def _add_rows(
    X: Array, rows: Array, clusters: Array, weights: Array, sums: Array, totals: Array
) -> None:
    for s in range(len(rows)):
        i, j, weight = np.uint32(rows[s]), np.uint32(clusters[s]), weights[s]
        totals[j] += weight
        for f in range(X.shape[1]):
            sums[j, f] += weight * X[i, f]
