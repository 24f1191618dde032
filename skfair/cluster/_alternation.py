"""Lloyd's alternation under hard bounds: prices and centres move together."""

from typing import NamedTuple

import numpy as np

from skfair.assignment._bounds import Bounds
from skfair.assignment._prices import PriceSearch
from skfair.assignment._room import Room
from skfair.assignment._solve import Solution, solve
from skfair.cluster._centers import Objective
from skfair.cluster._restarts import Descent
from skfair.utils._distances import distances
from skfair.utils._rows import Rows
from skfair.utils._typing import Array

# The temperature, as a fraction of the cost between the two closest centres. Tied to
# that, smoothing can never pull two centres together.
_WARMTH = 0.15


class PricedDescent(Descent):
    """Each step settles the smoothed prices from warm, then moves the centres."""

    def __init__(self, centers: Array, objective: Objective, bounds: Bounds) -> None:
        super().__init__(centers)
        self.objective = objective
        self.search = PriceSearch(bounds, len(centers))

    def step(self, rows: Rows) -> float:
        objective, search = self.objective, self.search
        state = search.settle(
            objective.costs(rows, self.centers),
            _WARMTH * closest_pair(self.centers, objective.metric),
            max_passes=8,
            summarize=objective.summarize,
        )
        cost = search.dual(state.hard_value)
        search.step(state)
        move = objective.update(self.centers, state.summary) - self.centers
        stretch = objective.stretch if cost < self.cost < np.inf else 1.0
        self.centers = self.centers + stretch * move
        return cost


def closest_pair(centers: Array, metric: str) -> float:
    """The cost between the two closest distinct centres; 1 if all coincide."""
    apart = distances(centers, centers, metric)
    apart = apart[apart > 1e-12 * np.median(apart)]
    return float(apart.min()) if len(apart) else 1.0


class Clustering(NamedTuple):
    """Centres, and the exact assignment to them."""

    centers: Array
    solution: Solution
    labels: Array
    cost: float


def assign_exactly(
    rows: Rows, centers: Array, descent: PricedDescent, room: Room
) -> tuple[Clustering, Array]:
    """Assign whole rows to `centers`; also return better centres for those labels."""
    objective, search = descent.objective, descent.search
    costs = objective.costs(rows, centers)
    search.temperature = _WARMTH * closest_pair(centers, objective.metric)
    solution = solve(costs, search, room)
    labels = solution.rule.label(costs)
    cost, better = objective.refit(rows, centers, labels)
    return Clustering(centers, solution, labels, cost), better


def finish(
    rows: Rows, descent: PricedDescent, room: Room, max_iter: int, tol: float
) -> Clustering:
    """Alternate with exact assignments for as long as moving the centres pays."""
    best, centers = assign_exactly(rows, descent.centers, descent, room)
    for _ in range(max_iter):
        cost, centers = descent.objective.refit(rows, centers, best.labels)
        if cost >= best.cost * (1 - tol):
            break
        trial, centers = assign_exactly(rows, centers, descent, room)
        if trial.cost >= best.cost:
            break
        best = trial
    return best
