"""Centre updates: each takes sums over chunks, and then moves the centres."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from skfair._assignment._costs import Costs
from skfair._data._distances import distances
from skfair._data._rows import Chunk, Rows
from skfair._data._shares import Shares, weighted_sums
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

_TIE_BREAK = 0.003


@dataclass(frozen=True)
class Objective(ABC):
    """A cost between rows and centres, and the centres that minimise it.

    The first `n_fixed` centres never move.
    """

    n_fixed: int = 0

    metric: ClassVar[str]
    #: Plain steps approach a fixed point from one side, so longer ones save passes.
    stretch: ClassVar[float] = 1.0

    def fixing(self, n_fixed: int) -> Self:
        """The same objective, with this many centres that never move."""
        return replace(self, n_fixed=n_fixed)

    def costs(self, rows: Rows, centers: Array) -> Costs:
        """The costs by which rows are assigned."""
        return untied_costs(rows, centers, self.metric)

    @abstractmethod
    def summarize(self, chunk: Chunk, costs: Array, shares: Shares) -> tuple[Any, ...]:
        """Return what `improve` needs from one chunk, as terms that add up."""

    @abstractmethod
    def improve(self, centers: Array, summary: tuple[Any, ...]) -> Array:
        """Return better centres; one with no rows stays where it is."""

    def update(self, centers: Array, summary: tuple[Any, ...]) -> Array:
        """`improve` all but the fixed centres."""
        updated = self.improve(centers, summary)
        updated[: self.n_fixed] = centers[: self.n_fixed]
        return updated

    def refit(self, labelled: Rows, centers: Array) -> tuple[float, Array]:
        """Return the cost at `centers`, and better ones, of rows grouped by cluster."""

        def run(chunk: Chunk, costs: Array) -> tuple[Any, ...]:
            own = chunk.groups
            cost = (costs[own, np.arange(len(own))] * chunk.weights).sum()
            return cost, *self.summarize(chunk, costs, Shares.whole(own, chunk.weights))

        cost, *summary = exact_costs(labelled, centers, self.metric).total(run)
        return float(cost), self.update(centers, tuple(summary))


class Means(Objective):
    """Squared Euclidean distances to means."""

    metric = "sqeuclidean"
    stretch = 1.6

    def summarize(self, chunk: Chunk, costs: Array, shares: Shares) -> tuple[Any, ...]:
        return weighted_sums(chunk.X, shares, len(costs))

    def improve(self, centers: Array, summary: tuple[Any, ...]) -> Array:
        sums, weights = summary[0], summary[1][:, None]
        return np.divide(sums, weights, out=centers.copy(), where=weights > 0)


class GeometricMedians(Means):
    """Euclidean distances to geometric medians, by Weiszfeld steps.

    Rows that lie on a centre hold it back by their weight (Vardi and Zhang, 2000);
    the plain step would divide by zero there, or never leave.
    """

    metric = "euclidean"
    stretch = 1.8

    def summarize(self, chunk: Chunk, costs: Array, shares: Shares) -> tuple[Any, ...]:
        pulls, resting = np.empty_like(shares.weights), np.zeros(len(costs))
        _weiszfeld_weights(costs, *shares, pulls, resting)
        sums = weighted_sums(chunk.X, shares._replace(weights=pulls), len(costs))
        return *sums, resting

    def improve(self, centers: Array, summary: tuple[Any, ...]) -> Array:
        step = super().improve(centers, summary) - centers
        force, resting = summary[1] * np.linalg.norm(step, axis=1), summary[2]
        held = np.divide(resting, force, out=np.ones_like(force), where=force > resting)
        return centers + (1 - held)[:, None] * step


class CoordinateMedians(Objective):
    """Manhattan distances to coordinate-wise medians."""

    metric = "manhattan"

    def summarize(self, chunk: Chunk, costs: Array, shares: Shares) -> tuple[Any, ...]:
        return ([(chunk.X, shares)],)  # a median is no sum, but lists add up too

    def improve(self, centers: Array, summary: tuple[Any, ...]) -> Array:
        updated = centers.copy()
        for cluster in range(len(centers)):
            parts = [(X, s, s.clusters == cluster) for X, s in summary[0]]
            weights = np.concatenate([s.weights[own] for _, s, own in parts])
            if weights.sum() > 0:
                points = np.concatenate([X[s.rows[own]] for X, s, own in parts])
                order = np.argsort(points.T, axis=1)
                below = weights[order].cumsum(axis=1) < weights.sum() * (0.5 - 1e-9)
                features = np.arange(len(order))
                updated[cluster] = points[order[features, below.sum(axis=1)], features]
        return updated


#: The objectives by their metrics, which is how a fitted model names its own.
OBJECTIVES = {
    kind.metric: kind() for kind in (Means, GeometricMedians, CoordinateMedians)
}


def exact_costs(rows: Rows, centers: Array, metric: str) -> Costs:
    """The cost of each row at each centre."""
    return Costs(rows, lambda block: distances(block, centers, metric))


def untied_costs(rows: Rows, centers: Array, metric: str) -> Costs:
    """The costs by which rows are assigned."""
    if metric != "manhattan":
        return exact_costs(rows, centers, metric)

    # Whole regions tie under this distance, and no price could divide their rows.
    def measure(block: Array) -> Array:
        nudge = _TIE_BREAK * distances(block, centers, "euclidean")
        return distances(block, centers, "manhattan") + nudge

    return Costs(rows, measure)


@kernel
def _weiszfeld_weights(
    costs: Array,
    rows: Array,
    clusters: Array,
    weights: Array,
    pulls: Array,
    resting: Array,
) -> None:
    for s in range(len(rows)):
        distance = costs[clusters[s], rows[s]]
        if distance > 0:
            pulls[s] = weights[s] / distance
        else:
            pulls[s] = 0.0
            resting[clusters[s]] += weights[s]
