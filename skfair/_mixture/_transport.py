"""The optimal transport of each cell's Gaussian onto that of its whole component.

    x  ->  target_mean + (x - mean) T,    T = S^-1/2 (S^1/2 target S^1/2)^1/2 S^-1/2

S is the cell's covariance. Of all maps that bring the Fréchet distance between the two
Gaussians to 0, this one moves the rows least. Targets are averages over the groups by
`shares`, so a component that holds one group stays as it is.
"""

import numpy as np

from skfair._mixture._cells import rows_by_group
from skfair._utils._typing import Array

# A covariance is shrunk towards a broader one by this many rows.
_PRIOR_ROWS = 40
# A row with less of a say in a component is left out of it.
_NEGLIGIBLE = 1e-6


def stretches(
    X: Array, groups: Array, responsibilities: Array, means: Array, shares: Array
) -> Array:
    """Return T - I for each (group, component); `shares` sum to 1 over the groups."""
    covariances = _covariances(X, groups, responsibilities, means)
    targets = np.einsum("gk,gkij->kij", shares, covariances)
    for own in covariances:
        own[:] = _gaussian_map(own, targets) - np.eye(X.shape[1])
    return covariances


def stretch(X: Array, responsibilities: Array, means: Array, maps: Array) -> Array:
    """How far one group's rows move under its `stretches`, blended by component."""
    moves = np.zeros_like(X)
    for weights, mean, matrix in zip(responsibilities.T, means, maps, strict=True):
        near = weights > _NEGLIGIBLE
        moves[near] += weights[near, None] * ((X[near] - mean) @ matrix)
    return moves


def _covariances(
    X: Array, groups: Array, responsibilities: Array, means: Array
) -> Array:
    """Each cell's covariance, shrunk towards its component's as its group warps it."""
    n_groups, n_components, n_features = means.shape
    scatters = np.empty((*means.shape, n_features))
    counts = np.empty((n_groups, n_components, 1, 1))
    for group, rows in enumerate(rows_by_group(groups, n_groups)):
        for component, weights in enumerate(responsibilities[rows].T):
            near = weights > _NEGLIGIBLE
            residuals = X[rows[near]] - means[group, component]
            residuals *= np.sqrt(weights[near, None])
            scatters[group, component] = residuals.T @ residuals
            counts[group, component] = weights.sum()

    def shrunk(scatter: Array, count: Array | float, prior: Array) -> Array:
        return (scatter + _PRIOR_ROWS * prior) / (count + _PRIOR_ROWS)

    floor = 1e-6 * (X.var(axis=0).mean() or 1) * np.eye(n_features)
    pooled = scatters.sum(axis=(0, 1)) / len(X) + floor
    components = shrunk(scatters.sum(axis=0), counts.sum(axis=0), pooled) + floor
    for scatter, count in zip(scatters, counts, strict=True):
        # What the group's make-up alone would give, so that it is not taken for a warp.
        expected = (count * components).sum(axis=0) / count.sum()
        warp = _gaussian_map(expected, shrunk(scatter.sum(0), count.sum(), expected))
        scatter[:] = shrunk(scatter, count, warp @ components @ warp) + floor
    return scatters


def _gaussian_map(source: Array, target: Array) -> Array:
    """The module's T, through a Cholesky factor, which spares one decomposition."""
    root = np.linalg.cholesky(source)
    values, vectors = np.linalg.eigh(root.mT @ target @ root)
    half = np.linalg.solve(root.mT, vectors * values.clip(0)[..., None, :] ** 0.25)
    return half @ half.mT
