"""Centres that are rows, under hard bounds, for any distance.

The search starts from free centres, found where the rows lie in a vector space, and
has two moves. Each is followed by an exact assignment, and kept if the cost falls.

1. Recentre: with the labels fixed, give each cluster its best medoid within the quotas.
2. Swap one medoid for any row, as PAM does. The prices of an assignment bound the cost
   of every swap from below, so the swap with the least bound is tried. If it fails, its
   own prices tighten the bounds, as a Benders cut does.
"""

from typing import NamedTuple

import numpy as np

from skfair._assignment._problem import Problem
from skfair._centers._finish import Clustering
from skfair._centers._objectives import Objective, exact_costs, untied_costs
from skfair._centers._quotas import Quotas
from skfair._centers._sampling import seed_centers
from skfair._centers._starts import Search
from skfair._data._distances import distance_table, distances, rows_as_centers
from skfair._data._rows import Rows, rows_by_code
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

# Recentring tries this many rows of each kind: those nearest to the free centre.
_NEAREST = 32
# Swaps look at this many distances, so large data offers only a sample of its rows.
_MOST_DISTANCES = 4_000_000
# The swaps that may fail in a row, and the most costs in all their assignments.
_PATIENCE, _MOST_TRIED = 20, 1_000_000
# The further starts under quotas, and the most costs in one assignment of each.
_RESTARTS, _MOST_RESTARTED = 4, 50_000


class MedoidProblem(NamedTuple):
    """Rows under their true `metric`, the same as `points`, and the rules."""

    rows: Rows
    metric: str
    points: Rows
    objective: Objective  # on the points
    fixed: Array  # centres that come first, and do not move
    solver: Problem
    quotas: Quotas

    def centers(self, positions: Array) -> Array:
        return rows_as_centers(self.rows.X, positions, self.metric)

    def assign(self, medoids: Array) -> Clustering:
        """Assign whole rows to the fixed centres and the `medoids`."""
        centers = np.vstack([self.fixed, self.centers(medoids)])
        costs = untied_costs(self.rows, centers, self.metric)
        solution = self.solver.solve(costs)
        labels = solution.labels(costs)
        labelled = self.rows.regroup(labels, len(centers))
        (cost,) = exact_costs(labelled, centers, self.metric).total(
            lambda c, block: (block[c.groups, np.arange(len(c.groups))] @ c.weights,)
        )
        return Clustering(centers, solution, labels, float(cost), ())


def fit_medoids(
    problem: MedoidProblem, start: Clustering, search: Search, rng: np.random.Generator
) -> tuple[Clustering, Array]:
    """Return the clustering and its medoids, from a `start` with free centres."""
    # An order that is not X's own, so that shuffled rows break ties alike.
    order = np.argsort(problem.points.X[:, 0], kind="stable")
    order = order[problem.quotas.kinds[order] >= 0]
    free, n_fixed = start.centers.astype(float), len(problem.fixed)
    starts, points = [(start.labels, free)], problem.points
    # The free centres know nothing of quotas, so random ones may do as well.
    if len(problem.quotas.low) and isinstance(search.init, str):
        for _ in range(min(_RESTARTS, _MOST_RESTARTED // (len(points) * len(free)))):
            seeds = seed_centers(points, free[:n_fixed], len(free), "euclidean", rng)
            costs = problem.objective.costs(points, seeds)
            starts.append((problem.solver.solve(costs).labels(costs), seeds))
    found = (_descend(problem, order, *each, search, rng) for each in starts)
    return min(found, key=lambda result: result[0].cost)


def _descend(
    problem: MedoidProblem,
    order: Array,
    labels: Array,
    free: Array,
    search: Search,
    rng: np.random.Generator,
) -> tuple[Clustering, Array]:
    """Recentre and swap, for as long as either lowers the cost."""
    medoids, n_fixed = _recenter(problem, order, labels, free), len(problem.fixed)
    best = problem.assign(medoids)
    for _ in range(search.max_iter):
        enough = best.cost * (1 - search.tol)
        free[n_fixed:] = problem.points.X[medoids]
        labelled = problem.points.regroup(best.labels, len(free))
        _, moved = problem.objective.refit(labelled, free)
        found = _recenter(problem, order, best.labels, moved)
        trial = problem.assign(found) if (found != medoids).any() else best
        if trial.cost < best.cost:
            best, medoids = trial, found
        if best.cost >= enough:
            n_offered = _MOST_DISTANCES // len(problem.rows)
            pool = order[np.sort(rng.permutation(len(order))[:n_offered])]
            best, medoids = _swap(problem, pool, best, medoids, enough)
        if best.cost >= enough:
            return best, medoids
    return best._replace(converged=False), medoids


def _recenter(
    problem: MedoidProblem, order: Array, labels: Array, free: Array
) -> Array:
    """The distinct medoids that best serve the clusters, near their `free` centres."""
    rows, quotas, n_fixed = problem.rows, problem.quotas, len(problem.fixed)
    members = rows_by_code(labels, np.bincount(labels, minlength=len(free)))[n_fixed:]
    n_kinds, kinds = quotas.members.shape[1], quotas.kinds[order]
    offers = [order[kinds == kind] for kind in range(n_kinds)]
    points = [problem.points.X[offered] for offered in offers]

    def best_of(medoid: int, kind: int, taken: Array) -> tuple[int, float]:
        away = distances(points[kind], free[[n_fixed + medoid]])[0]
        n_tried = min(_NEAREST + len(taken), len(away))
        tried = offers[kind][np.sort(np.argpartition(away, n_tried - 1)[:n_tried])]
        tried = tried[~np.isin(tried, taken)]
        own = rows.take(members[medoid])
        (totals,) = exact_costs(own, problem.centers(tried), problem.metric).total(
            lambda chunk, block: (block @ chunk.weights,)
        )
        return tried[_first_least(totals)], totals.min()

    best, totals = np.zeros((2, len(members), n_kinds))
    for medoid, kind in np.ndindex(best.shape):
        if len(offers[kind]):
            best[medoid, kind], totals[medoid, kind] = best_of(medoid, kind, order[:0])
    medoids = np.empty(len(members), np.intp)
    for medoid, kind in enumerate(quotas.cheapest(totals)):
        row, taken = best[medoid, kind], medoids[:medoid]
        medoids[medoid] = best_of(medoid, kind, taken)[0] if row in taken else row
    return medoids


def _swap(
    problem: MedoidProblem, pool: Array, best: Clustering, medoids: Array, enough: float
) -> tuple[Clustering, Array]:
    """Swap a medoid for a row of the `pool`, if that costs less than `enough`."""
    rows, metric, n_fixed = problem.rows, problem.metric, len(problem.fixed)
    n_trials = min(_PATIENCE, _MOST_TRIED // (len(rows) * rows.width))
    if not n_trials or not len(medoids):
        return best, medoids
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    offered = distance_table(rows.X, problem.centers(pool), metric)
    present = distance_table(rows.X, best.centers, metric)
    bounds = np.where(problem.quotas.allow_swaps(medoids, pool), -np.inf, np.inf)
    trial, groups = best, problem.solver.items.groups
    for _ in range(n_trials):
        paid = trial.solution.rule(additive=True).paid(
            groups.codes, groups.probabilities
        )
        priced = distance_table(rows.X, trial.centers, metric) + paid
        totals = _swapped_totals(present + paid, offered, paid, weights)[n_fixed:]
        bounds = np.maximum(bounds, trial.cost - weights @ priced.min(axis=1) + totals)
        leaver, joiner = divmod(_first_least(bounds), len(pool))
        if bounds[leaver, joiner] >= enough:
            break
        found = np.where(medoids == medoids[leaver], pool[joiner], medoids)
        if (trial := problem.assign(found)).cost < enough:
            return trial, found
    return best, medoids


def _first_least(values: Array) -> int:
    """The first of near-equal least values, so that rounding does not decide."""
    least = values.min()
    return int(np.argmax(values <= least + 1e-9 * abs(least)))


@kernel
def _swapped_totals(
    priced: Array, offered: Array, paid: Array, weights: Array
) -> Array:
    """The sum of the rows' least priced costs, if offer c takes centre j's place."""
    totals = np.zeros((priced.shape[1], offered.shape[1]))
    for i, weight in enumerate(weights):
        first = second = np.inf
        for cost in priced[i]:
            first, second = min(first, cost), min(second, max(first, cost))
        for j, cost in enumerate(priced[i]):
            elsewhere, price = second if cost == first else first, paid[i, j]
            for c in range(offered.shape[1]):
                here = offered[i, c] + price
                totals[j, c] += weight * (here if here < elsewhere else elsewhere)
    return totals
