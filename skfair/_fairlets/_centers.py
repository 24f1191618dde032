"""Cluster whole fairlets, by the distances of all their rows."""

from typing import Any, NamedTuple

import numpy as np

from skfair._centers._objectives import GeometricMedians
from skfair._data._distances import distances
from skfair._data._rows import Rows, join
from skfair._utils._parallel import thread_map
from skfair._utils._typing import Array

_CELLS_PER_TASK = 340_000


class FairletFit(NamedTuple):
    """Centres, each row's cluster, the total or largest distance, and the steps."""

    centers: Array
    labels: Array
    cost: float
    n_iter: int


class Fairlets:
    """The rows of `X`, bundled by `fairlets`."""

    def __init__(self, X: Array, fairlets: Array) -> None:
        self._X, self._fairlets = X, fairlets
        self._order = np.argsort(fairlets, kind="stable")
        self.sizes = np.bincount(fairlets)
        self._ends = np.r_[0, self.sizes.cumsum()]

    def _map(self, function: Any, width: int) -> tuple[Array, ...]:
        """Join ``function(rows, starts)`` over runs of whole fairlets."""
        step = max(_CELLS_PER_TASK // max(width, self._X.shape[1]), 500)
        marks = np.r_[0 : len(self._X) : step, len(self._X)]
        cuts = np.unique(np.searchsorted(self._ends, marks))

        def run(task: int) -> Any:
            ends = self._ends[cuts[task] : cuts[task + 1] + 1]
            rows = self._X.take(self._order[ends[0] : ends[-1]], axis=0)
            return function(rows, ends[:-1] - ends[0])

        return join(thread_map(run, range(len(cuts) - 1)))

    def centroids(self) -> Array:
        """The mean of each fairlet."""
        (sums,) = self._map(lambda rows, starts: (np.add.reduceat(rows, starts),), 1)
        sums /= self.sizes[:, None]
        return sums

    def assign(self, centers: Array, combine: np.ufunc) -> tuple[Array, float]:
        """Return the rows' labels and their cost, with no cluster left empty."""

        def run(rows: Array, starts: Array) -> tuple[Array, Array]:
            costs = combine.reduceat(
                distances(rows, centers, "euclidean"), starts, axis=1
            )
            return costs.argmin(axis=0).astype(np.int32), costs.min(axis=0)

        labels, costs = self._map(run, len(centers))
        for empty in np.flatnonzero(np.bincount(labels, minlength=len(centers)) == 0):
            # The dearest fairlet that can be spared starts the cluster anew.
            moved = np.where(np.bincount(labels)[labels] > 1, costs, -1).argmax()
            rows = self._X[self._order[self._ends[moved] : self._ends[moved + 1]]]
            labels[moved], centers[empty] = empty, rows.mean(axis=0)
            costs[moved] = combine.reduce(
                distances(rows, centers[[empty]], "euclidean")[0]
            )
        return labels[self._fairlets], float(combine.reduce(costs, dtype=np.float64))

    def refine(
        self, centers: Array, objective: str, max_iter: int, tol: float
    ) -> FairletFit:
        """Alternate between assigning fairlets and moving the centres."""
        combine = np.add if objective == "median" else np.maximum
        best = FairletFit(centers, *self.assign(centers, combine), 1)
        for n_iter in range(2, max_iter + 1):
            if objective == "median":
                rows = Rows(self._X, best.labels, len(centers), width=len(centers))
                step = GeometricMedians().refit(rows, best.centers)[1] - best.centers
                centers = best.centers + GeometricMedians.stretch * step
            else:
                centers = np.array(
                    [
                        _enclosing_center(self._X[best.labels == j], c)
                        for j, c in enumerate(best.centers)
                    ]
                )
            labels, cost = self.assign(centers, combine)
            gain = best.cost - cost
            if gain > 0:
                best = FairletFit(centers, labels, cost, n_iter)
            if gain <= tol * best.cost:
                break
        return best


def farthest_first(points: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    """Gonzalez's centres, whose radius is within twice the best."""
    chosen, nearest = [rng.integers(len(points))], np.full(len(points), np.inf)
    while len(chosen) < n_clusters:
        nearest = np.minimum(nearest, distances(points, points[chosen[-1:]])[0])
        chosen.append(nearest.argmax())
    return points[chosen].astype(np.float64)


def _enclosing_center(points: Array, center: Array) -> Array:
    """Step towards the farthest point (Bădoiu and Clarkson, 2003); keep the best."""
    best, least = center, np.inf
    for step in range(4, 34):
        squares = distances(points, center[None])[0]
        if squares.max() < least:
            best, least = center, squares.max()
        center = center + (points[squares.argmax()] - center) / step
    return best
