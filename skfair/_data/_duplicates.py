"""Tell which rows are identical, within one call. Keys are never stored in a model."""

import numpy as np
from scipy import sparse

from skfair._data._rows import Rows
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array, Matrix


def row_keys(X: Matrix, groups: Array) -> Array:
    """Hash each row with its group; a dense row and its sparse form agree."""
    keys = groups.astype(np.uint64)
    if sparse.issparse(X):
        _add_sparse(_bits(X.data), X.indices, X.indptr, keys)
    else:
        _add_dense(_bits(X), keys)
    return keys


def count_distinct(rows: Rows, enough: int) -> int:
    """The number of distinct rows, if it is less than `enough`."""

    def keys_of(X: Matrix) -> Array:
        return np.unique(row_keys(X, np.zeros(X.shape[0], int)))[:enough]

    if len(keys_of(rows.take(np.arange(min(len(rows), 4 * enough))).X)) == enough:
        return enough
    return len(
        rows.reduce(
            lambda chunk: keys_of(chunk.X), lambda a, b: np.union1d(a, b)[:enough]
        )
    )


def merge_keys(keys: Array, weights: Array) -> tuple[Array, Array]:
    """Return where each key first stands, in order, and its total weight."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.bincount(inverse, weights)[order]


def find_keys(known: Array, keys: Array) -> Array:
    """Return where each key stands in the sorted `known`, or -1."""
    if not len(known):
        return np.full(len(keys), -1)
    places = np.searchsorted(known, keys).clip(max=len(known) - 1)
    return np.where(known[places] == keys, places, -1)


def _bits(values: Array) -> Array:
    # Adding zero turns -0.0 into 0.0.
    return np.add(values, 0.0, dtype=np.float64, order="C").view(np.uint64)


@kernel
def _mix(bits: np.uint64, column: int) -> np.uint64:
    """SplitMix64's finaliser, salted by the column; zeros contribute nothing."""
    if bits == 0:
        return np.uint64(0)
    z = bits + np.uint64(column + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def _add_dense(bits: Array, keys: Array) -> None:
    for i in range(len(keys)):
        for f in range(bits.shape[1]):
            keys[i] += _mix(bits[i, f], f)


@kernel
def _add_sparse(bits: Array, indices: Array, indptr: Array, keys: Array) -> None:
    for i in range(len(keys)):
        for p in range(indptr[i], indptr[i + 1]):
            keys[i] += _mix(bits[p], indices[p])
