"""Prices for a soft penalty in place of hard bounds (Ziko et al., 2021).

The penalty is ``weight * sum_j KL(target || shares of cluster j)``. It depends on the
counts alone, so at an optimum each row follows the priced rule, with its gradient

    prices[g, j] = weight / size[j] * (1 - target[g] * size[j] / counts[g, j]).

Newton steps solve that equation together with the counts that the prices produce.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from skfair._assignment._counts import round_table
from skfair._assignment._dual import Dual, Model
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

_MOST_SWEEPS = 30


class Penalty(NamedTuple):
    """A `Coupling`. Its dual variables are the counts whose slope the prices are.

    The penalty ignores a cluster's size, so it pays to shrink one to a few perfect
    rows. A cluster below `smallest` rows is therefore priced as if it had that many,
    which draws rows in.
    """

    target: Array
    weight: float
    smallest: float

    def of_counts(self, counts: Array) -> float:
        """The weighted KL; a group too rare for every cluster counts half a row."""
        counts = np.where(counts > 0, counts, 0.5)
        kl = rel_entr(self.target[:, None], counts / counts.sum(axis=0)).sum()
        return self.weight * float(kl)

    def favors(self, totals: Array) -> bool:
        return np.allclose(self.target, totals / totals.sum())

    def adopt(self, prices: Array) -> Dual:
        return Dual(prices * self._binds, np.zeros_like(prices))

    def maximize(self, dual: Dual, model: Model) -> tuple[Dual, Array]:
        prices, wanted = dual.prices.copy(), model.counts.clip(1e-3)
        if self._binds:
            sizes = (dual.variables if dual.variables.any() else wanted).sum(axis=0)
            slopes = self.weight / sizes.clip(self.smallest)
            _solve_model(self.target, self.smallest, slopes, model, prices, wanted)
            # Where few rows split, the model's optimum has the present counts at any
            # price. So the counts that `dual` itself stands for must be met too.
            errors = np.abs([wanted - model.counts, dual.variables - model.counts])
            return Dual(prices, wanted), np.where(
                errors[0] > errors[1], wanted, dual.variables
            )
        return Dual(prices, wanted), wanted

    def conjugate(self, dual: Dual) -> float:
        # The prices of a cluster's wanted rows add up to zero.
        return -self.of_counts(dual.variables) if dual.variables.any() else 0.0

    def charge(self, before: Dual, after: Dual) -> float:
        # The conjugate is convex in the prices, and its gradient is the wanted counts.
        return float(((after.prices - before.prices) * after.variables).sum())

    def whole_counts(self, wanted: Array, totals: Array) -> Array:
        """Round `wanted`, with a row of each group in each cluster if possible."""
        whole = round_table(wanted * (totals / wanted.sum(axis=1))[:, None])
        if self.weight:
            for row in whole:
                for cluster in np.flatnonzero(row == 0):
                    if row.max() > 1:
                        row[row.argmax()] -= 1
                        row[cluster] += 1
        for cluster in np.flatnonzero(whole.sum(axis=0) == 0):
            donor = whole.sum(axis=0).argmax()
            whole[whole[:, donor].argmax(), [donor, cluster]] += [-1, 1]
        return whole

    @property
    def _binds(self) -> bool:
        return self.weight > 0 and len(self.target) > 1


@kernel
def _solve_model(
    target: Array,
    smallest: float,
    slopes: Array,
    model: Model,
    prices: Array,
    wanted: Array,
) -> None:
    """Solve for `prices` and `wanted` in place, with counts linear in the prices.

    For one cluster of a given size, each count is the root of a quadratic. Their sum
    is concave in the size, so Newton's method finds the size from above.
    """
    counts, curvature, damping = model.counts.copy(), model.curvature, model.damping
    n_groups, n_clusters = counts.shape
    free, pull = np.empty(n_groups), np.empty(n_groups)
    first = 0.0
    for sweep in range(_MOST_SWEEPS):
        largest = 0.0
        for j in range(n_clusters):
            size = smallest
            for g in range(n_groups):
                stiffness = curvature[g, j, j] + damping[g, j]
                free[g] = counts[g, j] + stiffness * prices[g, j]
                pull[g] = stiffness * slopes[j]
                size = max(size, free[g] / target[g])
            for _ in range(40):
                excess, slope = -size, -1.0
                for g in range(n_groups):
                    b, c = free[g] - pull[g], pull[g] * target[g] * size
                    root = np.sqrt(b * b + 4 * c)
                    wanted[g, j] = (b + root) / 2 if b > 0 else 2 * c / (root - b)
                    excess += wanted[g, j]
                    slope += pull[g] * target[g] / root
                smaller = max(size - excess / slope, smallest)
                if not smaller < size * (1 - 1e-9):
                    break
                size = smaller
            for g in range(n_groups):
                moved = (counts[g, j] - wanted[g, j]) * slopes[j] / pull[g]
                largest = max(largest, abs(counts[g, j] - wanted[g, j]))
                prices[g, j] += moved
                counts[g, j] -= damping[g, j] * moved
                for other in range(n_clusters):
                    counts[g, other] -= curvature[g, j, other] * moved
        if sweep == 0:
            first = largest
        if largest <= 1e-3 * first + 1e-4:
            break
