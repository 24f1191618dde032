"""Lloyd's alternation under bounds or a penalty: prices and centres move together."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skfair._assignment._costs import Costs
from skfair._assignment._prices import PriceSearch
from skfair._assignment._smooth import SmoothPass
from skfair._assignment._solve import Solution
from skfair._centers._objectives import Objective
from skfair._centers._sampling import group_means
from skfair._data._distances import distances
from skfair._data._rows import Rows
from skfair._utils._typing import Array
from skfair.cluster._restarts import Descent

# The temperature, as a fraction of the cost from a centre to the next.
_WARMTH = 0.15
_TOLERANCE = 0.02
_FAR = 4

Solver = Callable[[Costs, Any], Solution]


class PricedDescent(Descent):
    """Each step settles the smoothed prices from warm, then moves the centres."""

    def __init__(
        self, centers: Array, objective: Objective, search: PriceSearch
    ) -> None:
        super().__init__(centers)
        self.objective, self.search = objective, search
        # Where prices would not settle any colder; each step tries half of it.
        self._coldest = 0.0
        self._sizes: Array | None = None
        self._group_means: Array | None = None

    def adopt_prices(self, prices: Array) -> None:
        if prices.shape == self.search.prices.shape:  # else they are for other groups
            self.search.adopt(prices)

    def step(self, rows: Rows) -> float:
        objective, search, old = self.objective, self.search, self.centers
        isolation = _isolation(old, objective.metric)
        state = self._settle(objective.costs(rows, old), self._temperature(isolation))
        if state is None:
            return np.inf  # the dual would flatter this start
        self._sizes = state.counts.sum(axis=0)
        cost, stretch = search.dual(state.hard_value), 1.0
        if search.is_settled(state, _TOLERANCE):
            search.step(state)  # unchecked, so taken only when it is short
            stretch = objective.stretch if cost < self.cost < np.inf else 1.0
        self.centers = old + stretch * (objective.update(old, state.summary) - old)
        self._carry_prices(rows, old, isolation)
        return cost

    def _temperature(self, isolation: Array) -> float:
        """Warm for the usual gap between centres, but too cold to merge the closest."""
        self._coldest /= 2
        gap = isolation.min()
        if self._sizes is not None:
            order = np.argsort(isolation)
            below = self._sizes[order].cumsum()
            median_of_rows = isolation[order[np.searchsorted(below, below[-1] / 2)]]
            gap = min(median_of_rows, 4 * gap)
        return max(_WARMTH * float(gap), self._coldest)

    def _settle(self, costs: Costs, temperature: float) -> SmoothPass | None:
        """Return a pass whose counts are near their bounds, if one can be found."""
        search = self.search
        for attempt in range(6):
            if attempt == 4:  # the prices suit the old centres, and lead nowhere now
                first = max(temperature, search.restart(costs))
                search.cool(costs, first, 0, coldest=temperature)
                temperature = self._coldest = search.temperature
            state = search.settle(
                costs,
                temperature,
                max_passes=8,
                summarize=self.objective.summarize,
                tolerance=_TOLERANCE,
            )
            # Centres that followed a far-off assignment would lose the way.
            if search.is_settled(state, 10 * _TOLERANCE):
                return state
            self.n_setbacks += 1
        return None

    def _carry_prices(self, rows: Rows, old: Array, isolation: Array) -> None:
        """Move large prices with the centres.

        Left behind, they would empty a cluster or give it a whole group, and take many
        passes to recover.
        """
        search, metric, usual = self.search, self.objective.metric, _middle(isolation)
        if self._group_means is None:
            self._group_means = group_means(rows)
        shares = rows.totals / rows.totals.sum()
        before = distances(self._group_means, old, metric).T
        if shares @ before.min(axis=1) > _FAR * usual:
            # Groups lie apart: prices cancel what a centre costs one more than another.
            change = distances(self._group_means, self.centers, metric).T - before
            search.adopt(search.prices - (change - shares @ change))
        elif (far := isolation > _FAR * usual).any():
            # A far cluster's prices are about its distance from the rest.
            growth = _isolation(self.centers, metric) / isolation
            search.multipliers = search.multipliers * np.where(far, growth, 1)


def _isolation(centers: Array, metric: str) -> Array:
    """The cost from each centre to the nearest distinct one; 1 if all coincide."""
    apart = distances(centers, centers, metric)
    apart[apart <= 1e-12 * _middle(apart)] = np.inf
    nearest = apart.min(axis=1)
    return np.where(nearest < np.inf, nearest, 1.0)


def _middle(values: Array) -> float:
    """The lower median; on small data ``np.median`` is a tenth of a step's time."""
    return float(np.sort(values, axis=None)[(values.size - 1) // 2])


class Clustering(NamedTuple):
    """Centres, the exact assignment to them, and its cost without and with penalty."""

    centers: Array
    solution: Solution
    labels: Array
    cost: float
    energies: tuple[float, ...]  # of this round and the earlier ones


def assign_exactly(
    rows: Rows, centers: Array, descent: PricedDescent, solver: Solver
) -> tuple[Clustering, float, Array]:
    """Assign whole rows to `centers`; also return a gain, and centres for it."""
    objective, search = descent.objective, descent.search
    # Rounded as they will be stored, so that predict repeats these labels.
    centers = centers.astype(rows.X.dtype).astype(np.float64)
    costs = objective.costs(rows, centers)
    search.temperature = _WARMTH * float(_isolation(centers, objective.metric).min())
    solution = solver(costs, search)
    labels = solution.rule.label(costs)
    labelled = rows.regroup(labels, len(centers))
    cost, better = objective.refit(labelled, centers)
    least, better = objective.refit(labelled, better)
    energy = cost + search.penalty(solution.counts)
    return Clustering(centers, solution, labels, cost, (energy,)), cost - least, better


def finish(
    rows: Rows, descent: PricedDescent, solver: Solver, max_iter: int, tol: float
) -> Clustering:
    """Alternate with exact assignments for as long as moving the centres pays."""
    best, gain, centers = assign_exactly(rows, descent.centers, descent, solver)
    for _ in range(max_iter):
        if gain <= tol * best.cost:
            break
        trial, gain, centers = assign_exactly(rows, centers, descent, solver)
        if trial.energies[-1] >= best.energies[-1]:
            break
        best = trial._replace(energies=best.energies + trial.energies)
    return best
