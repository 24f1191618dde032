"""Read labels and groups into cells: the rows of one group in one cluster."""

from typing import NamedTuple

import numpy as np

from skfair._data._backend import backend_for
from skfair._data._groups import Groups
from skfair._data._rows import count_codes
from skfair._utils._typing import Array, DataLike, Matrix

MAX_CELLS = 10_000_000


class Cells(NamedTuple):
    """Each row's cell, ``cluster * n_groups + group``. Noise is the last cluster."""

    codes: Array
    clusters: Array
    groups: Groups
    counts: Array  # (n_clusters + 1, n_groups)


def read_cells(
    labels: DataLike, features: DataLike, X: DataLike = None, data: Matrix = None
) -> Cells:
    """Check the three against each other, and count the cells.

    `data` is `X` as its back end read it, which a Dask `X` needs.
    """
    backend = backend_for(X, labels, features)
    codes, clusters, groups = backend.read_labels_and_groups(labels, features, X, data)
    is_noise = np.array([label == -1 for label in clusters.tolist()])
    if is_noise.all():
        raise ValueError("Every row is labelled -1, for noise: there is no cluster.")
    if len(clusters) * len(groups) > MAX_CELLS:
        raise ValueError(
            f"{len(clusters):,} clusters x {len(groups):,} groups is above the limit "
            f"of {MAX_CELLS:,} cells."
        )
    if is_noise.any():
        noise, last = int(is_noise.argmax()), np.int32(len(clusters) - 1)
        codes = np.where(codes == noise, last, codes - (codes > noise))
        clusters = clusters[~is_noise]
    codes = codes * np.int32(len(groups)) + groups.codes
    counts = count_codes(codes, (len(clusters) + 1) * len(groups))
    return Cells(codes, clusters, groups, counts.reshape(-1, len(groups)))
