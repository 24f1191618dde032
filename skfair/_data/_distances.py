"""Distances from a chunk of rows to a few centres.

Dense distances come from differences, not from BLAS and the expanded square. That
takes up to twice as long, but loses nothing to a large offset, and gives identical
rows identical distances wherever they stand.
"""

import numpy as np
from scipy import sparse

from skfair._data._rows import Chunk, Rows
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array, Matrix

_TILE = 248


def distances(X: Matrix, centers: Array, metric: str = "sqeuclidean") -> Array:
    """Return the (n_centers, n_rows) distances, a layout that vectorises over rows.

    `metric` is "sqeuclidean", "euclidean" or "manhattan".
    """
    if sparse.issparse(X):
        out = _sparse_squares(X, centers)
        return np.sqrt(out, out=out) if metric == "euclidean" else out
    out = np.zeros((len(centers), len(X)), X.dtype)
    _add_distances(
        X, centers.astype(X.dtype), metric == "manhattan", metric == "euclidean", out
    )
    return out


def distance_table(X: Matrix, centers: Array, metric: str) -> Array:
    """Return all (n_samples, n_centers) distances."""
    out = np.empty((X.shape[0], len(centers)), X.dtype)
    rows = Rows(X, np.zeros(X.shape[0], np.int32), 1, width=len(centers))

    def fill(chunk: Chunk) -> None:
        block = distances(chunk.X, centers, metric)
        out[chunk.start : chunk.start + block.shape[1]] = block.T

    list(rows.map(fill))
    return out


def dense_rows(X: Matrix, indices: Array) -> Array:
    """Return a few rows of `X` as a dense float64 array."""
    picked = X[indices]
    return (picked.toarray() if sparse.issparse(X) else picked).astype(np.float64)


def _sparse_squares(X: Matrix, centers: Array) -> Array:
    out = np.ascontiguousarray((X @ (-2 * centers.T)).T)
    out += np.einsum("ij,ij->i", centers, centers)[:, None]
    out += np.asarray(X.multiply(X).sum(axis=1)).ravel()
    return np.maximum(out, 0, out=out)


@kernel
def _add_distances(
    X: Array, centers: Array, manhattan: bool, root: bool, out: Array
) -> None:
    n_rows, n_features = X.shape
    tile = np.zeros((4, _TILE), X.dtype)
    point = np.zeros(4, X.dtype)
    x0, x1, x2, x3 = tile[0], tile[1], tile[2], tile[3]
    for start in range(0, n_rows, _TILE):
        size = min(_TILE, n_rows - start)
        block = X[start : start + size]
        # Four features at a time, padded with zeros, keep the sum in registers.
        for first in range(0, n_features, 4):
            width = min(4, n_features - first)
            for f in range(4):
                if f < width:
                    column = block[:, first + f]
                    for i in range(size):
                        tile[f, i] = column[i]
                else:
                    point[f] = 0
                    for i in range(size):
                        tile[f, i] = 0
            for j in range(len(centers)):
                for f in range(width):
                    point[f] = centers[j, first + f]
                c0, c1, c2, c3 = point[0], point[1], point[2], point[3]
                total = out[j, start : start + size]
                if manhattan:
                    for i in range(size):
                        a, b, c, d = x0[i] - c0, x1[i] - c1, x2[i] - c2, x3[i] - c3
                        total[i] += abs(a) + abs(b) + abs(c) + abs(d)
                else:
                    for i in range(size):
                        a, b, c, d = x0[i] - c0, x1[i] - c1, x2[i] - c2, x3[i] - c3
                        total[i] = total[i] + a * a + b * b + c * c + d * d
                if root and first + 4 >= n_features:  # while the sums are in the cache
                    for i in range(size):
                        total[i] = np.sqrt(total[i])
