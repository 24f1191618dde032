"""Many starts on a small sample, the best on larger ones, the winner on all rows."""

from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from skfair._centers._objectives import Objective
from skfair._centers._sampling import (
    distinct_rows,
    nested_samples,
    remove_group_offsets,
    seed_centers,
)
from skfair._data._rows import Rows
from skfair._utils._parallel import thread_map
from skfair._utils._progress import progress_bar
from skfair._utils._random import make_rng
from skfair._utils._sklearn import Interval, StrOptions
from skfair._utils._typing import Array

SEARCH_PARAMETERS: dict[str, list[Any]] = {
    "init": [StrOptions({"k-means++"}), "array-like"],
    "n_init": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
    "max_iter": [Interval(Integral, 1, None, closed="left")],
    "tol": [Interval(Real, 0, None, closed="left")],
}

# Luck averages out over many centres, so "auto" seeds about this many in all its
# starts.
_AUTO_CENTERS, _AUTO_STARTS = 600, (1, 12)
# The first sample has this many rows, and as many for each cluster and each cell.
_FIRST_SAMPLE, _ROWS_PER_CLUSTER, _ROWS_PER_CELL = 2500, 100, 8
_GROWTH, _LARGEST_SAMPLE = 6, 400_000
# A descent is circling when its cost has risen this often since its least.
_PATIENCE = 4
# Lighter passes are mostly Python, and threads would only queue for its lock.
_WORTH_THREADS = 3_000_000


class Descent(NamedTuple):
    """One start of an alternating method, which can go on with other rows."""

    centers: Array
    state: Any = None  # what a step hands on to the next
    cost: float = np.inf  # before the last move of the centres
    n_iter: int = 0
    converged: bool = True  # False if it ran out of steps


#: Assign the rows, and move the centres.
Step = Callable[[Rows, Descent], Descent]


class Search(NamedTuple):
    """The settings of a search, under the names of the estimators' parameters."""

    n_clusters: int
    init: Any
    n_init: Any
    max_iter: int
    tol: float
    random_state: Any
    verbose: int
    fixed_centers: Any = None

    @classmethod
    def of(cls, estimator: Any) -> Search:
        """Read the settings; an estimator need not have `fixed_centers`."""
        return cls._make(getattr(estimator, name, None) for name in cls._fields)

    def fixed(self, n_features: int) -> Array:
        """The checked `fixed_centers`, which may have no rows."""
        if self.fixed_centers is None:
            return np.empty((0, n_features))
        return self._checked("fixed_centers", 0, n_features)

    def given_centers(self, n_features: int) -> Array | None:
        """The centres of the only start, if `init` or `fixed_centers` leave no choice.

        The fixed centres replace the first rows of `init`.
        """
        fixed = self.fixed(n_features)
        if isinstance(self.init, str):
            return fixed if len(fixed) == self.n_clusters else None
        centers = self._checked("init", self.n_clusters, n_features)
        return np.vstack([fixed, centers[len(fixed) :]])

    def _checked(self, name: str, fewest: int, n_features: int) -> Array:
        centers = check_array(
            getattr(self, name),
            dtype=np.float64,
            order="C",
            copy=True,
            ensure_min_samples=0,
            input_name=name,
        )
        if (
            not fewest <= len(centers) <= self.n_clusters
            or centers.shape[1] != n_features
        ):
            raise ValueError(
                f"{name} has shape {centers.shape}, but there are {self.n_clusters} "
                f"clusters and {n_features} features."
            )
        return centers


class _Heat(NamedTuple):
    """One round of the race between starts, of which the best so far take part."""

    rows: Rows
    n_starts: int
    most_steps: int
    tol: float


def best_of_starts(
    rows: Rows, objective: Objective, step: Step, search: Search
) -> Descent:
    """Descend from `search.init`, or race k-means++ starts and return the winner.

    The fixed centres come first. It is for `step` to leave them where they are.
    """
    n_clusters, _, n_init, max_iter, tol, random_state, verbose, _ = search
    if (centers := search.given_centers(rows.X.shape[1])) is not None:
        return descend(rows, step, max_iter, tol, Descent(centers))
    if n_init == "auto":
        n_init = int(np.clip(_AUTO_CENTERS // n_clusters, *_AUTO_STARTS))
    rng = make_rng(random_state)
    first, *larger = _samples(rows, n_clusters, objective, rng)
    sources, fixed = (remove_group_offsets(first), first), search.fixed(rows.X.shape[1])
    descents = [
        Descent(
            seed_centers(sources[i % 2], fixed, n_clusters, objective.metric, rng),
        )
        for i in range(n_init)
    ]
    heats = [
        _Heat(first, n_init, 3, 30 * tol),
        _Heat(first, -(-n_init // 3), max_iter, 10 * tol),
        *(_Heat(sample, -(-n_init // 6), 3, tol) for sample in larger[:1]),
    ]
    heats = heats if n_init > 1 else []
    finals = larger or [first]
    is_heavy = len(first) * n_clusters * (first.X.shape[1] + 10) > _WORTH_THREADS
    total = sum(heat.n_starts for heat in heats) + len(finals)
    with progress_bar("Searching", total, verbose) as advance:
        for sample, n_starts, most_steps, tolerance in heats:
            run = partial(descend, sample, step, min(most_steps, max_iter), tolerance)
            mapper = thread_map if is_heavy and sample is first else map
            racing, descents = _fittest(descents, n_starts), []
            for descent in mapper(run, racing):
                descents.append(descent)
                advance()
        winner = _fittest(descents, 1)[0]
        for sample in finals:
            winner = descend(sample, step, max_iter, tol, winner)
            advance()
    return winner


def descend(
    rows: Rows, step: Step, max_iter: int, tol: float, descent: Descent
) -> Descent:
    """Step until the cost changes by less than the fraction `tol`, or circles."""
    cost, least, n_rises = np.inf, np.inf, 0
    for n_iter in range(1, max_iter + 1):
        descent = step(rows, descent)._replace(n_iter=n_iter)
        before, cost = cost, descent.cost
        n_rises += cost > before
        if cost + tol * abs(cost) < least:
            least, n_rises = cost, 0
        if n_rises >= _PATIENCE or abs(before - cost) <= tol * abs(cost):
            return descent
    return descent._replace(converged=False)


def _samples(
    rows: Rows, n_clusters: int, objective: Objective, rng: np.random.Generator
) -> list[Rows]:
    """Ever larger samples, ending with all rows."""
    per_cluster = max(_ROWS_PER_CLUSTER, _ROWS_PER_CELL * rows.n_groups)
    sizes = [max(_FIRST_SAMPLE, per_cluster * n_clusters)]
    while sizes[-1] * _GROWTH <= _LARGEST_SAMPLE:
        sizes.append(sizes[-1] * _GROWTH)
    sizes = [size for size in sizes if 2 * size <= len(rows)]
    # With no sample, the rows are few enough for memory.
    return (
        [*nested_samples(rows, sizes, objective, rng), rows]
        if sizes
        else [distinct_rows(rows.load())]
    )


def _fittest(descents: list[Descent], n_kept: int) -> list[Descent]:
    # Rounded, so that equal optima keep their order when X is rescaled.
    least = min(abs(descent.cost) for descent in descents)
    if not 0 < least < np.inf:
        return sorted(descents, key=lambda d: d.cost)[:n_kept]
    return sorted(descents, key=lambda d: np.round(d.cost / least, 6))[:n_kept]
