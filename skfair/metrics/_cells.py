"""Read labels and groups into cells: the rows of one group in one cluster."""

from typing import Any, NamedTuple

import numpy as np

from skfair._data._backend import backend_for
from skfair._data._groups import Groups
from skfair._utils._typing import Array, DataLike, Matrix

MAX_CELLS = 10_000_000


class Cells(NamedTuple):
    """Each row's outcome and group. An outcome is a cluster or, last, the noise."""

    outcomes: Array
    clusters: Array
    groups: Groups
    counts: Array  # (n_clusters + 1, n_groups), weighted

    @property
    def codes(self) -> Array:
        """Each row's cell, ``outcome * n_groups + group``."""
        return self.outcomes * np.int32(len(self.groups)) + self.groups.codes

    @property
    def real_clusters(self) -> Array:
        """Mark the clusters that have any weight."""
        return np.asarray(self.counts[:-1].any(axis=1))

    @property
    def real_groups(self) -> Array:
        """Mark the groups that are known in every column, and have any weight."""
        return np.asarray(self.counts.any(axis=0)) & self.groups.are_complete

    def trim(self, table: Array) -> Array:
        """The part of a table like `counts` that is of real clusters and groups."""
        return table[:-1][self.real_clusters][:, self.real_groups]


def read_cells(
    labels: DataLike,
    features: DataLike,
    X: DataLike = None,
    data: Matrix = None,
    **options: Any,
) -> Cells:
    """Check the three against each other, and count the cells.

    `data` is `X` as its back end read it, which a Dask `X` needs. The `options` are
    `sample_weight`, `missing` and `probabilities`, for `read_groups`.
    """
    codes, clusters, groups = backend_for(X, labels, features).read_labels_and_groups(
        labels, features, X, data, **options
    )
    if len(clusters) * len(groups) > MAX_CELLS:
        raise ValueError(
            f"{len(clusters):,} clusters x {len(groups):,} groups is above the limit "
            f"of {MAX_CELLS:,} cells."
        )
    is_noise = np.array([label == -1 for label in clusters.tolist()])
    if is_noise.any():
        noise, last = int(is_noise.argmax()), np.int32(len(clusters) - 1)
        codes = np.where(codes == noise, last, codes - (codes > noise))
        clusters = clusters[~is_noise]
    cells = Cells(codes, clusters, groups, groups.tally(codes, len(clusters) + 1))
    if not cells.real_groups.any():
        raise ValueError(
            "No row has both a known group and a sample_weight above zero."
        )
    if not cells.trim(cells.counts).any():
        raise ValueError("Every row is labelled -1, for noise: there is no cluster.")
    return cells
