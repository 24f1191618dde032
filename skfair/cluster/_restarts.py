"""Many starts on a small sample, the best on larger ones, the winner on all rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from numbers import Integral, Real
from operator import methodcaller
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np

from skfair._centers._objectives import Objective
from skfair._centers._sampling import nested_samples, remove_group_offsets, seed_centers
from skfair._data._rows import Rows, is_lazy
from skfair._utils._parallel import thread_map
from skfair._utils._progress import progress_bar
from skfair._utils._sklearn import Interval
from skfair._utils._typing import Array
from skfair.cluster._base import FairClusterer

_GROWTH = 6
_PATIENCE = 10
_LARGEST_SAMPLE = 400_000
# Lighter passes are mostly Python, and threads would only queue for its lock.
_WORTH_THREADS = 3_000_000


class WarmStart(NamedTuple):
    """The centres and prices of a fit to the same rows."""

    centers: Array
    prices: Array

    @classmethod
    def of(cls, fitted: FairClusterer) -> "WarmStart":
        return cls(fitted.cluster_centers_, fitted._rule["prices"])

    def ahead(self, before: "WarmStart", reach: float) -> "WarmStart":
        """Go on by `reach` times the way from `before`."""
        pairs = zip(self, before, strict=True)
        return WarmStart(*(now + reach * (now - old) for now, old in pairs))


class Descent(ABC):
    """One start of an alternating method, which can go on with other rows."""

    def __init__(self, centers: Array) -> None:
        self.centers = centers
        self.cost = np.inf
        self.n_iter = 0
        #: How often, in this run, a step had to try again.
        self.n_setbacks = 0

    @abstractmethod
    def step(self, rows: Rows) -> float:
        """Assign `rows`, move the centres, and return the cost before the move."""

    def adopt_prices(self, prices: Array) -> None:  # noqa: B027
        """Start from these prices, if the method has any."""

    def run(self, rows: Rows, max_iter: int, tol: float) -> None:
        """Step until the cost changes by less than the fraction `tol`, or is stuck."""
        self.cost = least = np.inf
        least_at = self.n_setbacks = 0
        for self.n_iter in range(1, max_iter + 1):
            cost = self.step(rows)
            if cost == np.inf:  # the step failed, and left the centres as they were
                break
            before, self.cost = self.cost, cost
            if cost + tol * abs(cost) < least:
                least, least_at = cost, self.n_iter
            is_circling = self.n_iter - least_at >= _PATIENCE
            struggles = self.n_iter > 1 and self.n_setbacks > min(max_iter, _PATIENCE)
            if is_circling or struggles or abs(before - cost) <= tol * abs(cost):
                break


D = TypeVar("D", bound=Descent)


class RestartedClusterer(FairClusterer):
    """An estimator that looks for its centres from several starts."""

    _parameter_constraints: ClassVar = {
        **FairClusterer._parameter_constraints,
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
    }

    n_init: int
    max_iter: int
    tol: float
    #: Where to go on from, in place of the starts; a trade-off curve sets it.
    _warm_start: WarmStart | None = None

    def _search(
        self, rows: Rows, start: Callable[[Array], D], rng: np.random.Generator
    ) -> D:
        """Return the best of `n_init` descents, each made by ``start(centers)``."""
        n_init, max_iter, tol = self.n_init, self.max_iter, self.tol
        if self._warm_start is not None:
            descent = start(self._warm_start.centers.astype(np.float64))
            descent.adopt_prices(self._warm_start.prices)
            descent.run(rows, max_iter, tol)
            return descent
        first, *larger = _samples(rows, self.n_clusters, self._objective, rng)
        sources = remove_group_offsets(first), first
        seeds = [
            seed_centers(sources[i % 2], self.n_clusters, self._objective.metric, rng)
            for i in range(n_init)
        ]
        descents = list(map(start, seeds))
        # (rows, how many descents go on, their most steps, their tolerance)
        heats = [
            (first, n_init, 6, 30 * tol),
            (first, -(-n_init // 2), max_iter, 5 * tol),
            *((sample, -(-n_init // 4), 3, tol) for sample in larger[:1]),
            *((sample, 1, max_iter, tol) for sample in larger or [first]),
        ]
        work = len(first) * self.n_clusters * (first.X.shape[1] + 10)
        is_heavy = work > _WORTH_THREADS
        total = sum(n_kept for _, n_kept, _, _ in heats)
        with progress_bar("Searching", total, self.verbose) as advance:
            for sample, n_kept, most_steps, tolerance in heats:
                descents = _fittest(descents, n_kept)
                run = methodcaller("run", sample, min(most_steps, max_iter), tolerance)
                side_by_side = is_heavy and sample is first
                for _ in (thread_map if side_by_side else map)(run, descents):
                    advance()
        return descents[0]


def _samples(
    rows: Rows, n_clusters: int, objective: Objective, rng: np.random.Generator
) -> list[Rows]:
    """Ever larger samples, ending with all rows."""
    sizes = [max(2500, 100 * n_clusters, 8 * n_clusters * rows.n_groups)]
    while sizes[-1] * _GROWTH <= _LARGEST_SAMPLE:
        sizes.append(sizes[-1] * _GROWTH)
    sizes = [size for size in sizes if 2 * size <= len(rows)]
    if is_lazy(rows.X) and not sizes:
        rows = rows.take(np.arange(len(rows)))  # fewer than two samples would hold
    return [*nested_samples(rows, sizes, objective, rng), rows]


def _fittest(descents: list[D], n_kept: int) -> list[D]:
    # Rounded, so that equal optima keep their order when X is rescaled.
    least = min(abs(descent.cost) for descent in descents)
    if not 0 < least < np.inf:
        return sorted(descents, key=lambda d: d.cost)[:n_kept]
    return sorted(descents, key=lambda d: np.round(d.cost / least, 6))[:n_kept]
