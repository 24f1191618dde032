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


def largest_frechet_square(cells: list[Matrix], weights: list[Array]) -> float:
    """The largest squared distance between two of `cells`, each weighing over 1."""
    n_rows, n_columns = max(cell.shape[0] for cell in cells), cells[0].shape[1]
    if min(n_rows, n_columns) > _LARGEST_SIDE:
        raise ValueError(
            f"The exact Fréchet distance needs at most {_LARGEST_SIDE:,} columns, or "
            f"as few rows in each cell; got {n_rows:,} x {n_columns:,}. Reduce the "
            "columns, or use ffd_lower_bound and fair_frechet_distance, which "
            "enclose it."
        )
    cells = [cell.astype(np.float64) for cell in cells]
    means = [w @ cell / w.sum() for cell, w in zip(cells, weights, strict=True)]
    if not sparse.issparse(cells[0]):
        cells = [cell - mean for cell, mean in zip(cells, means, strict=True)]

    if n_rows > n_columns:
        roots = list(map(_covariance_root, cells, weights, strict=True))

        def product(a: int, b: int) -> Array:
            return roots[a] @ roots[b].T
    else:

        def product(a: int, b: int) -> Array:
            return _centered_product(cells[a], cells[b], weights[a], weights[b])

    traces = [np.trace(product(a, a)) for a in range(len(cells))]
    squares = [
        np.square(means[a] - means[b]).sum()
        + (traces[a] + traces[b] - 2 * np.linalg.norm(product(a, b), "nuc"))
        for a, b in combinations(range(len(cells)), 2)
    ]
    return float(max([0.0, *squares]))


def _covariance_root(rows: Matrix, weights: Array) -> Array:
    n_rows, sums = weights.sum(), weights @ rows
    rows = sparse.diags_array(np.sqrt(weights)) @ rows
    scatter = safe_sparse_dot(rows.T, rows, dense_output=True)
    values, vectors = np.linalg.eigh(scatter - np.outer(sums, sums) / n_rows)
    values[values < len(values) * np.finfo(float).eps * values[-1]] = 0
    return np.sqrt(values.clip(0) / (n_rows - 1))[:, None] * vectors.T


def _centered_product(a: Matrix, b: Matrix, u: Array, v: Array) -> Array:
    """``A @ B.T`` with the centred rows as roots, weighted by `u` and `v`."""
    product = safe_sparse_dot(a, b.T, dense_output=True)
    product -= u @ product / u.sum()
    product -= (product @ v / v.sum())[:, None]
    return np.sqrt(u / (u.sum() - 1))[:, None] * product * np.sqrt(v / (v.sum() - 1))
