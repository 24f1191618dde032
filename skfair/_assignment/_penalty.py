"""Prices for a soft penalty in place of hard bounds (Ziko et al., 2021).

The penalty is ``weight * sum_j KL(target || shares of cluster j)``. It depends on the
counts alone, so at an optimum each row follows the priced rule, with its gradient

    prices[g, j] = weight / size[j] * (1 - target[g] * size[j] / counts[g, j]).

Newton steps solve that equation together with the counts that the prices produce.
"""

import copy
from typing import Any

import numpy as np
from scipy.special import rel_entr

from skfair._assignment._bounds import Bounds
from skfair._assignment._counts import round_table
from skfair._assignment._prices import PriceSearch
from skfair._assignment._smooth import SmoothPass
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

_MOST_SWEEPS = 30


class PenaltySearch(PriceSearch):
    """Prices that are the penalty's gradient at `wanted`, which the counts approach.

    The penalty ignores a cluster's size, so it pays to shrink one to a few perfect
    rows. A cluster below `smallest` rows is therefore priced as if it had that many,
    which draws rows in.
    """

    def __init__(
        self,
        totals: Array,
        n_clusters: int,
        target: Array,
        weight: float,
        smallest: float,
    ) -> None:
        super().__init__(Bounds.none(totals), n_clusters)
        self.target, self.weight = target, weight
        self._smallest = max(smallest, float(len(totals)))
        self.reset()

    def reset(self) -> None:
        super().reset()
        self._prices = np.zeros((len(self.target), self.multipliers.shape[1]))
        self.wanted = np.zeros_like(self._prices)

    @property
    def prices(self) -> Array:
        return self._prices

    def adopt(self, prices: Array) -> None:
        if self.weight:
            self._prices = prices

    def penalty(self, counts: Array) -> float:
        """The weighted KL; a group too rare for every cluster counts half a row."""
        counts = np.where(counts > 0, counts, 0.5)
        kl = rel_entr(self.target[:, None], counts / counts.sum(axis=0)).sum()
        return self.weight * float(kl)

    def dual(self, priced_cost: float) -> float:
        """The energy, to second order in the gap between the counts and `wanted`."""
        # The prices of a cluster's wanted rows add up to zero.
        return priced_cost + (self.penalty(self.wanted) if self.wanted.any() else 0.0)

    def step(self, state: SmoothPass) -> Array:
        prices, wanted = self._prices.copy(), state.counts.clip(1e-3)
        if self.weight and len(prices) > 1:
            sizes = (self.wanted if self.wanted.any() else wanted).sum(axis=0)
            _solve_model(
                self.target, self._smallest, self.weight / sizes.clip(self._smallest),
                state.counts.copy(), state.curvature,
                self._cell_size[:, None] * self._damping, prices, wanted,
            )  # fmt: skip
        change, self._prices, self.wanted = prices - self._prices, prices, wanted
        return change

    def is_settled(self, state: SmoothPass, tolerance: float) -> bool:
        if not self.weight or len(self.target) == 1:
            return True
        error = np.abs(state.counts - self.wanted)
        return bool((error <= self._slack(state, tolerance) + 0.05).all())

    def _charge(self, before: dict[str, Any]) -> float:
        # An upper bound: the term is convex in the prices, with the gradient `wanted`.
        return float(((self._prices - before["_prices"]) * self.wanted).sum())

    def whole_counts(self, state: SmoothPass) -> Array:
        """The counts to aim for, with a row of each group in each cluster if possible.

        They come from one more step, since a heavy penalty punishes every stray row.
        """
        ahead = copy.copy(self)
        ahead._damping = self._damping / 100
        ahead.step(state)
        totals = self.bounds.totals[:, None]
        whole = round_table(
            ahead.wanted * totals / ahead.wanted.sum(axis=1, keepdims=True)
        )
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


@kernel
def _solve_model(
    target: Array,
    smallest: float,
    slopes: Array,
    counts: Array,
    curvature: Array,
    damping: Array,
    prices: Array,
    wanted: Array,
) -> None:
    """Solve for `prices` and `wanted` in place, with counts linear in the prices.

    For one cluster of a given size, each count is the root of a quadratic. Their sum
    is concave in the size, so Newton's method finds the size from above.
    """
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
