"""Read labels and groups into cells: the rows of one group in one cluster."""

from typing import NamedTuple

import numpy as np
from sklearn.utils import check_array

from skfair._data._columns import check_same_index
from skfair._data._groups import Groups, read_groups
from skfair._data._labels import read_labels
from skfair._data._rows import count_codes, is_lazy, refuse_lazy
from skfair._data._values import naming_text_columns
from skfair._utils._typing import Array, DataLike, Matrix

MAX_CELLS = 10_000_000


class Cells(NamedTuple):
    """Each row's cell, ``cluster * n_groups + group``. Noise is the last cluster."""

    codes: Array
    clusters: Array
    groups: Groups
    counts: Array  # (n_clusters + 1, n_groups)


def read_cells(labels: DataLike, features: DataLike, X: DataLike = None) -> Cells:
    """Check the three against each other, and count the cells."""
    lazy = [data for data in (X, labels, features) if is_lazy(data)]
    if lazy and (X is None or is_lazy(X)) and features is not None:
        from skfair._data._dask._groups import read_lazy_groups, read_lazy_labels
        from skfair._data._dask._partitions import Partitions

        parts = X if X is not None else Partitions(lazy[0])
        groups = read_lazy_groups(features, parts)
        codes, clusters = read_lazy_labels(labels, parts)
    else:
        codes, clusters = read_labels(labels, "labels", X)
        groups = read_groups(features, labels)
        check_same_index(features, X, "sensitive_features")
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


def read_points(X: DataLike, *, check_finite: bool = True) -> Matrix:
    """Return `X` as floats, with no copy if it is a float array or CSR matrix."""
    refuse_lazy(X, "X")
    with naming_text_columns(X):
        return check_array(
            X,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_all_finite=check_finite,
            input_name="X",
        )
