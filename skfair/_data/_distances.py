"""Distances from a chunk of rows to a few centres.

Distances come from differences, not from BLAS and the expanded square. That
takes up to twice as long, but loses nothing to a large offset, and gives identical
rows identical distances wherever they stand.
"""

import numpy as np
from scipy import sparse

from skfair._data._rows import Chunk, Rows
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array, Matrix

_TILE = 248
_EARTH_RADIUS = 6371.0088  # the mean, in kilometres


def distances(X: Matrix, centers: Array, metric: str = "sqeuclidean") -> Array:
    """Return the (n_centers, n_rows) distances, a layout that vectorises over rows.

    `metric` is "sqeuclidean", "euclidean", "manhattan", "haversine" or "precomputed".
    For the last, a centre is the position of its column.
    """
    if metric == "precomputed":
        return X[:, centers[:, 0].astype(np.intp)].T.copy()
    if metric == "haversine":
        chords = distances(on_globe(X), on_globe(centers), "euclidean")
        angles = np.arcsin((chords / (2 * _EARTH_RADIUS)).clip(max=1))
        return np.multiply(angles, 2 * _EARTH_RADIUS, dtype=X.dtype)
    if sparse.issparse(X):
        out = np.empty((len(centers), X.shape[0]))
        _sparse_squares(
            X.data, X.indices, X.indptr, np.array(centers.T, float, order="C"), out
        )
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


def rows_as_centers(X: Array, positions: Array, metric: str) -> Array:
    """The rows at `positions`, in the form in which `distances` takes centres."""
    return positions[:, None] if metric == "precomputed" else X[positions]


def on_globe(degrees: Array) -> Array:
    """Turn latitudes and longitudes into points, in kilometres from Earth's centre."""
    if degrees.shape[1] != 2:
        raise ValueError(
            "metric='haversine' needs two columns, latitude and longitude in degrees; "
            f"got {degrees.shape[1]}."
        )
    if (is_off := np.abs(degrees) > [90, 360]).any():
        raise ValueError(
            "metric='haversine' needs a latitude from -90 to 90, and then a longitude "
            f"from -360 to 360; got {degrees[is_off.any(axis=1)][0].tolist()}."
        )
    latitude, longitude = np.radians(degrees.T, dtype=np.float64, order="C")
    across = np.cos(latitude)
    axes = across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)
    return _EARTH_RADIUS * np.column_stack(axes)


def dense_rows(X: Matrix, indices: Array) -> Array:
    """Return a few rows of `X` as a dense float64 array."""
    picked = X[indices]
    return (picked.toarray() if sparse.issparse(X) else picked).astype(np.float64)


@kernel
def _sparse_squares(
    values: Array, columns: Array, starts: Array, centers: Array, out: Array
) -> None:
    """Add (x - c)^2 over a row's stored columns, and c^2 over the others.

    The second sum is |c|^2 less the stored columns' c^2. So that this cancels without
    error, each c^2 is split into a coarse part, rounded by adding and subtracting a
    power of two so that sums of such parts are exact, and a tiny remainder.
    `centers` has shape (n_features, n_centers).
    """
    n_centers = centers.shape[1]
    rounder = np.zeros(n_centers)
    for center in centers:
        for j in range(n_centers):
            rounder[j] += center[j] ** 2
    rounder = 2.0 ** np.ceil(np.log2(rounder + 1e-300))
    all_coarse, all_fine = np.zeros(n_centers), np.zeros(n_centers)
    for center in centers:
        for j in range(n_centers):
            high, low = _split_square(center[j], rounder[j])
            all_coarse[j] += high
            all_fine[j] += low
    coarse, fine = np.empty(n_centers), np.empty(n_centers)
    for i in range(len(starts) - 1):
        for j in range(n_centers):
            coarse[j], fine[j] = all_coarse[j], all_fine[j]
        for p in range(starts[i], starts[i + 1]):
            value, f = values[p], np.uint32(columns[p])
            for j in range(n_centers):
                high, low = _split_square(centers[f, j], rounder[j])
                coarse[j] -= high
                fine[j] += (value - centers[f, j]) ** 2 - low
        for j in range(n_centers):
            out[j, i] = max(coarse[j] + fine[j], 0.0)


@kernel
def _split_square(value: float, rounder: float) -> tuple[float, float]:
    square = value * value
    high = (square + rounder) - rounder
    return high, square - high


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
