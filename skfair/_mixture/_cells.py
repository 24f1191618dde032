"""Cells: each group's own version of the components of a mixture."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from skfair._data._rows import rows_by_code
from skfair._mixture._additive import Mixture, indicators, maximize
from skfair._utils._typing import Array

_N_STEPS = 20
# Components overlap a little more than the data says, so that near rows move alike.
_BLUR = 1.5


class Cells(NamedTuple):
    """For each group, a mixture of spherical Gaussians."""

    means: Array  # (n_groups, n_components, n_features)
    log_weights: Array  # (n_groups, n_components)
    variance: float

    def responsibilities(self, X: Array, groups: Array) -> Array:
        """Each row's probability of each component."""
        priors = self.log_weights - np.square(self.means).sum(2) / (2 * self.variance)
        joint = priors[groups]
        for group, rows in enumerate(rows_by_group(groups, len(self.means))):
            joint[rows] += X[rows] @ self.means[group].T / self.variance
        return softmax(joint.clip(joint.max(axis=1, keepdims=True) - 50), axis=1)


def share_components(X: Array, groups: Array, mixture: Mixture) -> Cells:
    """Refine `mixture` into cells, whose components the groups share where they can.

    Plain EM would describe a class that the groups displace unevenly by one component
    for each group, and leave nothing to align. So a group's weight in a component is
    divided by its over-representation there. That moves a row between components
    that overlap, and is far too weak to carry it across a gap.
    """
    responsibilities = mixture.posterior(X, groups)[0]
    members = indicators(groups, len(mixture.offsets))
    variance = _BLUR * _variance_between_centers(X, groups, mixture, responsibilities)
    prices = np.zeros_like(mixture.weights)
    for _ in range(_N_STEPS):
        counts = members @ responsibilities
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(X)
        prices = (prices + np.log((counts + 1) / (expected + 1))) / 2
        # The rows that a cell lacks hold it in place, or it would go looking for some.
        lacking = (expected - counts).clip(0)
        means = cell_means(X, groups, responsibilities, 1 + lacking)
        cells = Cells(means, np.log(counts.sum(axis=0)) - prices, variance)
        responsibilities = cells.responsibilities(X, groups)
    return cells


def cell_means(
    X: Array, groups: Array, responsibilities: Array, prior_rows: Array | float = 1
) -> Array:
    """Each cell's mean, shrunk by `prior_rows` towards its centre plus its offset."""
    additive = maximize(X, groups, responsibilities)
    counts = np.zeros_like(additive.weights) + prior_rows
    sums = counts[..., None] * (additive.centers + additive.offsets[:, None])
    for group, rows in enumerate(rows_by_group(groups, len(sums))):
        own = responsibilities[rows]
        sums[group] += own.T @ X[rows]
        counts[group] += own.sum(axis=0)
    return sums / counts[..., None]


def rows_by_group(groups: Array, n_groups: int) -> list[Array]:
    """The positions of each group's rows."""
    return rows_by_code(groups, np.bincount(groups, minlength=n_groups))


def _variance_between_centers(
    X: Array, groups: Array, mixture: Mixture, responsibilities: Array
) -> float:
    """The noise's variance in the directions that tell the components apart.

    With many columns it is well above the mean variance, which would leave no doubt.
    """
    fitted = responsibilities @ mixture.centers
    noise, fitted = X - fitted - mixture.offsets[groups], fitted - fitted.mean(axis=0)
    between = fitted.T @ fitted
    along = np.vdot(noise.T @ noise, between) / len(X) / max(between.trace(), 1e-30)
    return max(float(along), 1e-3 * mixture.variance)
