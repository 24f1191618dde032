"""The additive mixture: a row is its cluster's centre, plus its group's offset.

    x | cluster k, group g  ~  N(centers[k] + offsets[g], variance * I)
    P(cluster k | group g)  =  weights[g, k]

Each group has its own weights, so a difference in make-up is not taken for an offset.
The offsets are shrunk by one row. Fits are compared under a prior by which an offset is
about as large as the data's spread: where a group could be either one cluster, or
another one displaced, the smaller displacement so wins.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.cluster import kmeans_plusplus

from skfair._utils._random import draw_seed, even_sample
from skfair._utils._typing import Array

_N_SEARCHES = 5
_N_SWAPS = 10
_MOST_STEPS = 30
_MOST_SEARCHED = 4000
# In nats a row.
_TOLERANCE = 1e-4


class Mixture(NamedTuple):
    """The model's parameters, named as in the module's formula."""

    centers: Array  # (n_clusters, n_features)
    offsets: Array  # (n_groups, n_features)
    weights: Array  # (n_groups, n_clusters)
    variance: float

    def posterior(self, X: Array, groups: Array) -> tuple[Array, Array]:
        """Return the clusters' responsibilities for each row, and its log-density."""
        rows = X - self.offsets[groups]
        priors = np.log(self.weights) - _squares(self.centers) / (2 * self.variance)
        joint = rows @ (self.centers.T / self.variance) + priors[groups]
        peak = joint.max(axis=1)
        # Clipped, because subnormal numbers are slow.
        joint = np.exp((joint - peak[:, None]).clip(-50))
        total = joint.sum(axis=1)
        shared = _squares(rows) / self.variance
        shared += X.shape[1] * np.log(2 * np.pi * self.variance)
        return joint / total[:, None], peak + np.log(total) - shared / 2


class _Fit(NamedTuple):
    log_posterior: float
    mixture: Mixture


def fit_mixture(
    X: Array, groups: Array, n_clusters: int, rng: np.random.Generator
) -> Mixture:
    """Maximise the posterior by EM, from the best of several searches.

    Each search has its own sample, but they are compared on all rows: good optima can
    be closer together than a sample's noise.
    """
    X, fits = X.astype(np.float64), []
    for _ in range(_N_SEARCHES):
        rows = np.union1d(
            rng.permutation(len(X))[: max(_MOST_SEARCHED, 20 * n_clusters)],
            even_sample(groups, 5 * (groups.max() + 1), rng),  # none may be left out
        )
        found = _search(X[rows], groups[rows], n_clusters, rng).mixture
        fits.append(_climb(X, groups, found.posterior(X, groups)[0]))
    return max(fits, key=lambda fit: fit.log_posterior).mixture


def select_mixture(
    X: Array, groups: Array, most: int, rng: np.random.Generator
) -> Mixture:
    """Fit mixtures of up to `most` clusters, and return the best by BIC.

    With clusters to spare, each group could have its own and no offset.
    """

    def criterion(fit: _Fit) -> float:
        n_parameters = fit.mixture.centers.size + fit.mixture.weights.size
        return n_parameters * np.log(len(X)) - 2 * len(X) * fit.log_posterior

    sizes = [most]
    while sizes[-1] > 1:
        sizes.append(2 * sizes[-1] // 3)
    fits = (_search(X, groups, size, rng) for size in sizes)
    return min(fits, key=criterion).mixture


def _search(X: Array, groups: Array, n_clusters: int, rng: np.random.Generator) -> _Fit:
    """Climb from no offsets and from the groups' means, then try moving centres."""
    members = indicators(groups, groups.max() + 1)
    means = members @ (X - X.mean(axis=0)) / np.bincount(groups).clip(1)[:, None]
    fits = []
    for offsets in np.zeros_like(means), means:
        rows = X - offsets[groups]
        centers, _ = kmeans_plusplus(rows, n_clusters, random_state=draw_seed(rng))
        fits.append(_climb(X, groups, _nearest(rows, centers)))
    best = max(fits, key=lambda fit: fit.log_posterior)

    for _ in range(_N_SWAPS if n_clusters > 1 else 0):
        rows = X - best.mixture.offsets[groups]
        fit = _climb(X, groups, _nearest(rows, _swap(rows, best.mixture.centers, rng)))
        best = max(best, fit, key=lambda fit: fit.log_posterior)
    return best


def maximize(X: Array, groups: Array, responsibilities: Array) -> Mixture:
    """The M step: the best parameters for given clusters, hard or soft."""
    members = indicators(groups, groups.max() + 1)
    counts = members @ responsibilities
    sizes, totals = counts.sum(axis=0), counts.sum(axis=1, keepdims=True) + 1
    by_cluster, by_group = responsibilities.T @ X, members @ X
    # The normal equations, with the offsets eliminated.
    system = np.diag(sizes + 1e-9) - counts.T @ (counts / totals)
    centers = np.linalg.solve(system, by_cluster - counts.T @ (by_group / totals))
    offsets = (by_group - counts @ centers) / totals
    whole = np.vdot(X, X)
    left = whole - np.vdot(centers, by_cluster) - np.vdot(offsets, by_group)
    variance = max(left, 1e-9 * whole, 1e-30) / X.size
    weights = (counts + (sizes + 1e-9) / len(X)) / totals
    return Mixture(centers, offsets, weights, float(variance))


def indicators(codes: Array, size: int) -> sparse.csc_array:
    """The (size, n_rows) matrix whose product with rows sums them by their codes."""
    return sparse.csc_array(
        (np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (size, len(codes))
    )


def _climb(X: Array, groups: Array, responsibilities: Array) -> _Fit:
    before, spread = -np.inf, X.var(axis=0).mean() or 1.0
    for _ in range(_MOST_STEPS):
        mixture = maximize(X, groups, responsibilities)
        responsibilities, densities = mixture.posterior(X, groups)
        log_prior = -_squares(mixture.offsets).sum() / (2 * spread)
        reached = (densities.sum() + log_prior) / len(X)
        if reached - before < _TOLERANCE:
            break
        before = reached
    return _Fit(reached, mixture)


def _swap(rows: Array, centers: Array, rng: np.random.Generator) -> Array:
    """Move a random centre to a row, drawn as k-means++ draws it."""
    gaps = _squares(rows - _nearest(rows, centers) @ centers) + 1e-300
    centers = centers.copy()
    centers[rng.integers(len(centers))] = rng.choice(rows, p=gaps / gaps.sum())
    return centers


def _nearest(rows: Array, centers: Array) -> Array:
    labels = (_squares(centers) - 2 * rows @ centers.T).argmin(axis=1)
    return np.eye(len(centers))[labels]


def _squares(rows: Array) -> Array:
    return np.einsum("ij,ij->i", rows, rows)
