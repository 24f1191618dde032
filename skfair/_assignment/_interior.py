"""The sure path: a primal-dual interior-point method for the whole relaxation.

    minimise    sum_ij cost[i, j] x[i, j]
    subject to  sum_j x[i, j] = weight[i],   matrix @ [counts, levels] + s = limits,
                x >= 0,  s >= 0

It needs no start, and takes a few dozen iterations whatever the scale of the costs
(Mehrotra, 1992). With reduced costs z and D = x / z, eliminating the rows leaves for
each group the k x k block ``sum_i diag(D_i) - D_i D_i' / sum(D_i)``. Eliminating the
groups then leaves the levels, and the inequalities on several groups. The method holds
six n x k arrays, so on large data it is given a sample.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from skfair._assignment._constraints import Constraints
from skfair._assignment._costs import Costs
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

# Most problems take under 60; far outliers that must draw thousands of rows take 250.
_MOST_ITERATIONS = 500
# A step goes this far towards the boundary; nearer, heavy tails take more iterations.
_STEP_FRACTION = 0.9
# Where most rows tie, their leads fall with the gap, which then ends at this share.
_LEAST_GAP = 1e-12
# An equality is two inequalities with no interior, until both are this much looser.
_INTERIOR = 1e-6
# Each inequality gives way by this share of the curvature, which keeps pivots nonzero.
_REGULARIZATION = 1e-11
# The largest dense system of levels and inequalities on several groups.
_MOST_SHARED = 2000


class InteriorResult(NamedTuple):
    """The dual, the rows' weights in the clusters, and whether the gap closed."""

    prices: Array
    multipliers: Array
    placed: Array  # (n_rows, n_clusters)
    converged: bool


class _Point(NamedTuple):
    """The primal variables, then the dual ones; or a step in all of them."""

    x: Array  # (n_rows, n_clusters)
    s: Array  # (n_inequalities, n_clusters)
    counts_and_levels: Array
    z: Array  # the reduced costs of x
    m: Array  # the multipliers, which are the reduced costs of s
    prices: Array
    size_prices: Array  # for the equation that makes level 0 the size


class _Problem(NamedTuple):
    """The relaxation, with the rows sorted by group."""

    groups: Array
    ends: Array  # of each group's rows
    matrix: Array
    limits: Array
    is_wide: Array  # whether an inequality is on several groups
    size_row: Array


def interior_point(
    costs: Costs, constraints: Constraints, tolerance: float
) -> InteriorResult:
    """Solve until the duality gap is the share `tolerance` of the rows' leads."""
    order = np.argsort(costs.rows.groups, kind="stable")
    kept = _affordable(constraints)
    solved = constraints.select(kept)
    problem, point = _start(costs, order, solved)
    step = _Point(*map(np.zeros_like, point))
    gap = first_gap = _gap(point, step, 0, 0)
    infeasibility = 1.0  # the share that is left of the start's
    for _ in range(_MOST_ITERATIONS):
        second_least = np.partition(point.z[:: 1 + len(order) // 200], 1)[:, 1]
        leads = np.median(second_least) * constraints.totals.sum()
        is_closed = gap <= max(tolerance * leads, _LEAST_GAP * first_gap)
        if converged := is_closed and infeasibility <= tolerance**2:
            break
        system = _NewtonSystem(problem, point)
        step = system.step(0.0, step, 0.0)
        primal, dual = _step_lengths(point, step, 1.0)
        centering = min(_gap(point, step, primal, dual) / gap, 1) ** 3
        target = centering * gap / (point.x.size + point.s.size)
        # The second order of a step that could hardly be taken would make this diverge.
        step = system.step(target, step, min(primal, dual) ** 0.5)
        primal, dual = _step_lengths(point, step, _STEP_FRACTION)
        gap, infeasibility = (
            _gap(point, step, primal, dual),
            infeasibility * (1 - primal),
        )
        for field, length in enumerate([primal] * 3 + [dual] * 4):
            np.add(point[field], length * step[field], out=point[field])
    multipliers = np.zeros(constraints.floor.shape)
    multipliers[kept] = solved.multipliers(point.m)
    return InteriorResult(
        constraints.prices(multipliers),
        multipliers,
        point.x[np.argsort(order)],
        converged,
    )


def _step_lengths(point: _Point, step: _Point, fraction: float) -> list[float]:
    """The primal and the dual length, for a `fraction` of the way to the boundary."""
    falls = [_steepest_fall(point[field], step[field]) for field in (0, 1, 3, 4)]
    return [fraction / max(fraction, *side) for side in (falls[:2], falls[2:])]


def _gap(point: _Point, step: _Point, primal: float, dual: float) -> float:
    """The duality gap after a step of these lengths."""
    pairs = ((point[p], step[p], point[p + 3], step[p + 3]) for p in (0, 1))
    return sum(_product(*pair, float(primal), float(dual)) for pair in pairs)


def _affordable(constraints: Constraints) -> Array:
    """Mark all bounds but those on several groups that the system has no room for."""
    widths = np.count_nonzero(constraints.loads, axis=1)
    ranks = np.argsort(np.argsort(-widths, kind="stable"))
    return (widths == 1) | (2 * ranks * constraints.n_clusters < _MOST_SHARED)


def _start(
    costs: Costs, order: Array, constraints: Constraints
) -> tuple[_Problem, _Point]:
    """Split all rows alike. The rows' own equations hold from here on."""
    rows, (sparse_matrix, limits, _, _) = costs.rows, constraints.inequalities
    sizes = constraints.even_split().sum(axis=0)
    sizes = sizes.clip(constraints.floor[0], constraints.ceiling[0])
    matrix, counts = (
        sparse_matrix.toarray(),
        np.outer(constraints.totals, sizes / sizes.sum()),
    )
    problem = _Problem(
        rows.groups[order],
        np.bincount(rows.groups, minlength=rows.n_groups).cumsum(),
        matrix,
        limits + _INTERIOR,
        np.count_nonzero(matrix[:, : rows.n_groups], axis=1) > 1,
        np.r_[-np.ones(rows.n_groups), np.eye(constraints.n_levels)[0]],
    )
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights[order]
    weights = weights.clip(_INTERIOR * weights.mean())  # no weight leaves no interior
    x = np.outer(weights, sizes / sizes.sum())
    z = np.ascontiguousarray(costs.table()[order])
    z -= z.min(axis=1, keepdims=True)
    z += z.max() or 1.0  # less leaves outliers off centre, where they block each step
    s = np.full(limits.shape, counts.mean())
    m = np.full(limits.shape, x.mean() * z.mean() / counts.mean())
    variables = np.r_[counts, constraints.levels(counts)]
    return problem, _Point(x, s, variables, z, m, 0 * counts, np.zeros(rows.width))


class _NewtonSystem:
    """The optimality conditions, linearised at a point and factored."""

    def __init__(self, problem: _Problem, point: _Point) -> None:
        self.problem, self.point = problem, point
        (n_groups, n_clusters), each = point.prices.shape, np.arange(point.x.shape[1])
        self.ratios, scaled = np.empty((2, *point.x.shape))
        self.unplaced = -point.counts_and_levels[:n_groups]
        _eliminate_rows(point, problem.groups, self.ratios, scaled, self.unplaced)
        self.excess = (
            problem.matrix @ point.counts_and_levels + point.s - problem.limits
        )
        curvature = -np.array(
            [part.T @ part for part in np.split(scaled, problem.ends[:-1])]
        )
        curvature[:, each, each] = 0  # summed from the rest, since a difference cancels
        curvature[:, each, each] = -curvature.sum(axis=2)
        self.give = point.s / point.m + _REGULARIZATION * curvature.max()

        # The shared unknowns: the levels, the wide multipliers, and the size's price.
        narrow, weights = (
            problem.matrix[~problem.is_wide],
            1 / self.give[~problem.is_wide],
        )
        wide = np.vstack([problem.matrix[problem.is_wide], problem.size_row])
        n_levels = len(problem.size_row) - n_groups
        self.stiffness = np.square(narrow[:, :n_groups]).T @ weights
        on_levels = np.tensordot(
            narrow, narrow[:, n_groups:, None] * weights[:, None], (0, 0)
        )
        links = np.concatenate(
            [on_levels, np.repeat(wide.T[..., None], n_clusters, 2)], 1
        )
        self.links, size = links[:n_groups], links.shape[1]
        shared = np.zeros((size, size, n_clusters))
        shared[:n_levels] = links[n_groups:]
        shared[:, :n_levels] = links[n_groups:].swapaxes(0, 1)
        wide_rows = np.arange(n_levels, size - 1)
        shared[wide_rows, wide_rows] = -self.give[problem.is_wide]

        self.inverse = np.linalg.inv(
            np.eye(n_clusters) + curvature * self.stiffness[:, None]
        )
        self.response = self.inverse @ curvature
        right = (self.response[:, :, None] * self.links[:, None]).swapaxes(0, 1)
        schur = -(self.links.T @ right.reshape(n_clusters, n_groups, -1))
        schur = schur.reshape(n_clusters, size, size, n_clusters).swapaxes(0, 1)
        schur[:, each, :, each] += shared.transpose(2, 0, 1)
        self.factors = lu_factor(
            schur.reshape(size * n_clusters, -1), check_finite=False
        )

    def step(self, target: float, last: _Point, correction: float) -> _Point:
        """The step that takes the products x z and s m to `target`.

        It allows for that `correction` of the `last` step's second order, whose memory
        it uses.
        """
        problem, (_, s, variables, _, m, prices, size_prices) = self.problem, self.point
        n_groups, is_wide, arriving = len(prices), problem.is_wide, self.unplaced.copy()
        _drift(
            self.point,
            problem.groups,
            self.ratios,
            target,
            correction,
            last,
            arriving,
        )
        sm_change = target - s * m - correction * last.s * last.m
        m_drift = (sm_change / m + self.excess) / self.give
        force = problem.matrix.T @ (m + m_drift * ~is_wide[:, None])
        force += np.outer(problem.size_row, size_prices)
        on_counts = force[:n_groups] - prices

        free = _apply(self.inverse, arriving) - _apply(self.response, on_counts)
        right = np.vstack(
            [
                force[n_groups:],
                (m_drift * self.give)[is_wide],
                problem.size_row @ variables,
            ]
        )
        right += np.einsum("gaj,gj->aj", self.links, free)
        shared = -lu_solve(self.factors, right.ravel(), check_finite=False).reshape(
            right.shape
        )
        pushed = np.einsum("gaj,aj->gj", self.links, shared)
        d_prices = _apply(
            self.inverse.mT, self.stiffness * arriving + pushed + on_counts
        )
        d_counts = free - _apply(self.response, pushed)

        d_variables = np.vstack([d_counts, shared[: len(variables) - n_groups]])
        d_m = m_drift + problem.matrix @ d_variables / self.give
        d_s = (sm_change - s * d_m) / m
        _follow_prices(problem.groups, self.ratios, d_prices, last)
        return _Point(last.x, d_s, d_variables, last.z, d_m, d_prices, shared[-1])


def _apply(matrices: Array, vectors: Array) -> Array:
    return np.einsum("gjl,gl->gj", matrices, vectors, order="C")


@kernel
def _eliminate_rows(
    point: _Point, groups: Array, ratios: Array, scaled: Array, counts: Array
) -> None:
    """Fill in D, and D over the root of its sum; add x to `counts`."""
    x, z = point.x, point.z
    for i in range(len(x)):
        total = 0.0
        for j in range(x.shape[1]):
            ratios[i, j] = x[i, j] / z[i, j]
            counts[groups[i], j] += x[i, j]
        for j in range(x.shape[1]):
            total += ratios[i, j]
        scale = 1 / np.sqrt(total)
        for j in range(x.shape[1]):
            scaled[i, j] = ratios[i, j] * scale


@kernel
def _drift(
    point: _Point,
    groups: Array,
    ratios: Array,
    target: float,
    correction: float,
    step: _Point,
    counts: Array,
) -> None:
    """Set the rows' `step` at unchanged prices, and add what it moves to `counts`."""
    x, z, d_x, d_z = point.x, point.z, step.x, step.z
    for i in range(len(x)):
        pull = total = 0.0
        for j in range(x.shape[1]):
            d_x[i, j] = (target - correction * d_x[i, j] * d_z[i, j]) / z[i, j] - x[
                i, j
            ]
        for j in range(x.shape[1]):
            pull, total = pull + d_x[i, j], total + ratios[i, j]
        rise = pull / total
        for j in range(x.shape[1]):
            d_x[i, j], d_z[i, j] = d_x[i, j] - ratios[i, j] * rise, rise
            counts[groups[i], j] += d_x[i, j]


@kernel
def _follow_prices(groups: Array, ratios: Array, d_prices: Array, step: _Point) -> None:
    """Add to the rows' `step` how they answer a change of prices."""
    d_x, d_z = step.x, step.z
    for i in range(len(groups)):
        pull = total = 0.0
        for j in range(ratios.shape[1]):
            pull, total = (
                pull + ratios[i, j] * d_prices[groups[i], j],
                total + ratios[i, j],
            )
        mean = pull / total
        for j in range(ratios.shape[1]):
            d_x[i, j] -= ratios[i, j] * (d_prices[groups[i], j] - mean)
            d_z[i, j] += d_prices[groups[i], j] - mean


@kernel
def _steepest_fall(values: Array, steps: Array) -> float:
    fall = 0.0
    for i in range(len(values)):
        for j in range(values.shape[1]):
            if -steps[i, j] > fall * values[i, j]:
                fall = -steps[i, j] / values[i, j]
    return fall


@kernel
def _product(
    x: Array, d_x: Array, z: Array, d_z: Array, primal: float, dual: float
) -> float:
    total = 0.0
    for i in range(len(x)):
        for j in range(x.shape[1]):
            total += (x[i, j] + primal * d_x[i, j]) * (z[i, j] + dual * d_z[i, j])
    return total
