"""The exact Fréchet distance between the Gaussians fitted to sets of rows.

With covariances ``A.T @ A`` and ``B.T @ B``, the trace of the matrix root in
Definition 4.1 is the sum of the singular values of ``A @ B.T``. That needs no inverse
and no root of a product, so singular covariances do no harm.
"""

from itertools import combinations

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from skfair._utils._typing import Array, Matrix

_LARGEST_SIDE = 5000


def largest_frechet_square(cells: list[Matrix]) -> float:
    """The largest squared distance between two of `cells`, each of 2 rows or more."""
    n_rows, n_columns = max(cell.shape[0] for cell in cells), cells[0].shape[1]
    if min(n_rows, n_columns) > _LARGEST_SIDE:
        raise ValueError(
            f"The exact Fréchet distance needs at most {_LARGEST_SIDE:,} columns, or "
            f"as few rows in each cell; got {n_rows:,} x {n_columns:,}. Reduce the "
            "columns, or use ffd_lower_bound and fair_frechet_distance, which "
            "enclose it."
        )
    cells = [cell.astype(np.float64) for cell in cells]
    means = [np.asarray(cell.sum(axis=0)).ravel() / cell.shape[0] for cell in cells]
    if not sparse.issparse(cells[0]):
        cells = [cell - mean for cell, mean in zip(cells, means, strict=True)]

    if n_rows > n_columns:
        roots = [_covariance_root(cell) for cell in cells]

        def product(a: int, b: int) -> Array:
            return roots[a] @ roots[b].T
    else:

        def product(a: int, b: int) -> Array:
            return _centered_product(cells[a], cells[b])

    traces = [np.trace(product(a, a)) for a in range(len(cells))]
    squares = [
        np.square(means[a] - means[b]).sum()
        + (traces[a] + traces[b] - 2 * np.linalg.norm(product(a, b), "nuc"))
        for a, b in combinations(range(len(cells)), 2)
    ]
    return float(max([0.0, *squares]))


def _covariance_root(rows: Matrix) -> Array:
    n_rows, sums = rows.shape[0], np.asarray(rows.sum(axis=0)).ravel()
    scatter = safe_sparse_dot(rows.T, rows, dense_output=True)
    values, vectors = np.linalg.eigh(scatter - np.outer(sums, sums) / n_rows)
    values[values < len(values) * np.finfo(float).eps * values[-1]] = 0
    return np.sqrt(values.clip(0) / (n_rows - 1))[:, None] * vectors.T


def _centered_product(a: Matrix, b: Matrix) -> Array:
    """``A @ B.T`` with the centred rows themselves as roots, for wide data."""
    product = safe_sparse_dot(a, b.T, dense_output=True)
    product -= product.mean(axis=0)
    product -= product.mean(axis=1, keepdims=True)
    return product / np.sqrt((a.shape[0] - 1) * (b.shape[0] - 1))
