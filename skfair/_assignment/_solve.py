"""The whole solver.

1. Anneal the smoothed dual until few rows are in doubt (`_dual`).
2. Solve the relaxation exactly on those, which certifies a lower bound (`_relaxation`).
3. Round the table of counts, and place the rows by a flow (`_rounding`).
4. Where that is far above the bound on a small problem, branch if asked.

A fit needs no bound, so with many cells it skips step 2, and rounds its own counts.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skfair._assignment._bounds import Bounds
from skfair._assignment._constraints import Constraints
from skfair._assignment._costs import Costs
from skfair._assignment._dual import (
    Coupling,
    Dual,
    NewtonResult,
    NewtonState,
    anneal,
    cold_start,
    has_sure_path,
    start_at,
)
from skfair._assignment._feasibility import (
    Feasible,
    find_feasible_within,
)
from skfair._assignment._flow import cheapest_flow
from skfair._assignment._interior import interior_point
from skfair._assignment._penalty import Penalty
from skfair._assignment._placement import label_rows
from skfair._assignment._primal import flow_at
from skfair._assignment._relaxation import RestrictedLP
from skfair._assignment._rounding import place_rows, whole_counts
from skfair._assignment._rule import Rule
from skfair._assignment._ties import fit_rule, off_the_borders
from skfair._assignment._working_set import WorkingSet
from skfair._utils._typing import Array

# How near to their bounds the smoothed counts come, as a share of each cluster.
_TOLERANCE = 0.002
# The passes of one Newton solve.
_MOST_PASSES = 25
# The sure path's gap, as a share of the rows' leads, and the most costs that it holds.
_SURE_TOLERANCE, _MOST_SURE = 0.02, 2_000_000
# The simplex takes this many split rows, and a few for each cell, as fast as a pass.
_FEW_SPLIT, _SPLIT_PER_CELL = 150, 3
# Up to so many times that, the simplex is still faster than a further solve.
_STILL_FEW = 4
# The share of all rows that stays split. On Dask, `_MOST_SPLIT` must fit in the driver.
_SPLIT_SHARE, _MOST_SPLIT = 1 / 150, 100_000
# The working set holds the rows within this many temperatures of a border: cold ones
# after annealing, and warm ones after the sure path.
_MARGIN, _SURE_MARGIN = 3.0, 0.2
# With more cells than this, the simplex takes longer than all the passes.
_MANY_CELLS = 400
# With up to this many, a fit can afford the relaxation's optimum.
_FEW_CELLS = 100
# The flow's counts are not optimal, so a cell could gain many rows; it may take a few.
_FLOW_REACH = 2
# Branching closes the gap to this share of the cost, on problems of up to so many
# costs.
_GAP, _MOST_BRANCHED, _MOST_NODES = 0.002, 2000, 200


class Solution(NamedTuple):
    """An assignment: the working set's rows are `placed`, the rest priced."""

    rows: WorkingSet
    placed: Array
    prices: Array  # under which this placement is the cheapest
    dual: Dual  # of the relaxation
    lower_bound: float  # the relaxation's optimum
    whole_bound: float  # the same, raised by branching
    penalty: float = 0.0
    was_hard: bool = False  # whether solving took far longer than a few passes

    @property
    def counts(self) -> Array:
        return self.rows.counts(self.placed)

    @property
    def cost(self) -> float:
        return self.rows.cost(self.placed)

    def labels(self, costs: Costs) -> Any:
        """The cluster of each row that was solved for."""
        return label_rows(costs, self.rows, self.placed, self.prices)

    def rule(self, *, additive: bool = False) -> Rule:
        """The rule for new rows, which repeats this assignment.

        The relaxation's prices ignore the rounding. They serve where a price must be a
        sum over columns, and for a group so rare that the others would betray its rows.
        """
        exact = off_the_borders(self.rows, self.placed, self.prices)
        is_rare = self.counts.sum(axis=1, keepdims=True) < exact.shape[1]
        prices = np.where(is_rare | additive, self.dual.prices, exact)
        return fit_rule(self.rows, self.placed, prices)


class NoWholeSolution(Exception):
    """No whole table of counts was found for the bounds."""


def relax(
    relaxation: Constraints, costs: Costs, state: NewtonState | None = None
) -> tuple[Solution, RestrictedLP]:
    """Return the optimum when rows may split, and the LP that found it."""
    bounds = Bounds(relaxation)
    near, is_near = _cool(costs, bounds, state or cold_start(costs.sample(), bounds))
    if is_near or not has_sure_path(costs):
        rows, near = _working_set(costs, bounds, near)
        start = near.best_dual
    else:
        rows, start = _by_interior_point(costs, relaxation)
    was_hard = not is_near or start.prices.size > _MANY_CELLS
    program = RestrictedLP(rows, start.prices)
    placed, dual = program.relax(relaxation, start.variables)
    bound = rows.priced_cost(dual.prices) - relaxation.support(dual.variables)
    return Solution(
        rows, placed, dual.prices, dual, bound, bound, 0.0, was_hard
    ), program


def solve(
    relaxation: Constraints,
    feasible: Feasible | None,
    costs: Costs,
    state: NewtonState | None = None,
    *,
    branch: bool = False,
) -> Solution:
    """Assign whole rows at least cost, from the optimum of the `relaxation`.

    The result meets the bounds of `feasible`. Without it, they are the relaxation's,
    and clusters may be left empty. A fit does not `branch`: that takes longer than all
    the rest, and gains less than the choice of centres does.
    """
    has_many_cells = state and state.dual.prices.size > _FEW_CELLS
    if state and has_many_cells and feasible and not relaxation.overlaps:
        return _solve_near(relaxation, feasible, costs, state)
    relaxed, program = relax(relaxation, costs, state)
    rows, placed, _, dual, bound, *_ = relaxed
    solution = relaxed._replace(placed=placed.round())
    constraints = relaxation if feasible is None else feasible.constraints
    if np.abs(placed - solution.placed).max() < 1e-6 and not constraints.violation(
        solution.counts
    ):
        return solution

    fractional = rows.counts(placed)
    feasible = feasible or find_feasible_within(relaxation, fractional.sum(axis=0))
    if feasible is None:
        raise NoWholeSolution
    counts = whole_counts(feasible, rows, fractional, dual, dual.prices)
    placed, prices = place_rows(feasible, rows, counts, dual.prices)
    solution = solution._replace(placed=placed, prices=prices)

    room, gap = solution.cost - bound, _GAP * abs(solution.cost)
    is_small = len(costs.rows) * costs.rows.width <= _MOST_BRANCHED
    if not (branch and is_small and room > gap) or feasible.allowance.any():
        return solution
    whole, least = program.branch(dual.prices, room, gap, _MOST_NODES)
    if whole is not None and not constraints.violation(whole):
        better = place_rows(feasible, rows, whole, dual.prices)
        if rows.cost(better[0]) < rows.cost(rows.extended(placed)):
            placed, prices = better
    return solution._replace(
        placed=rows.extended(placed), prices=prices, whole_bound=bound + least
    )


def _solve_near(
    relaxation: Constraints, feasible: Feasible, costs: Costs, state: NewtonState
) -> Solution:
    """Round the smoothed counts, without the relaxation's optimum or its bound."""
    rows, prices, dual, fractional, by_flow = _approach(
        costs, Bounds(relaxation), state
    )
    counts = whole_counts(feasible, rows, fractional, dual, prices)
    placed_at, moved = prices, np.abs(counts - fractional).sum() / 2
    if moved > _FEW_SPLIT + counts.size and has_sure_path(costs):
        rows, placed_at = _by_flow(costs, counts, prices)
    reach = _FLOW_REACH if by_flow else np.inf
    placed, exact = place_rows(feasible, rows, counts, placed_at, reach)
    was_hard = by_flow or prices.size > _MANY_CELLS
    dual = dual._replace(prices=prices)
    return Solution(rows, placed, exact, dual, -np.inf, -np.inf, 0.0, was_hard)


def solve_nearest(costs: Costs) -> Solution:
    """Give the rows their cheapest clusters, but leave none empty."""
    sizes = Constraints.of_sizes(costs.rows.totals, costs.rows.width, 1)
    return solve(sizes, None, costs)


def solve_penalized(
    penalty: Penalty, costs: Costs, state: NewtonState | None = None
) -> Solution:
    """Assign whole rows at least cost plus penalty, leaving no cluster empty."""
    state = state or cold_start(costs.sample(), penalty)
    rows, prices, dual, wanted, by_flow = _approach(costs, penalty, state)
    counts = penalty.whole_counts(wanted, costs.rows.totals)
    limits = np.vstack([counts, counts.sum(axis=0)])
    placed, exact = RestrictedLP(rows, prices).transport(limits, limits)
    return Solution(
        rows,
        placed,
        exact,
        dual._replace(prices=prices),
        -np.inf,
        -np.inf,
        penalty.of_counts(counts),
        by_flow or prices.size > _MANY_CELLS,
    )


def _approach(
    costs: Costs, coupling: Coupling, state: NewtonState
) -> tuple[WorkingSet, Array, Dual, Array, bool]:
    """Return the working set, prices, the dual, counts, and whether a flow was used."""
    if state.primal is None:
        near, is_near = _cool(costs, coupling, state)
        by_flow = not is_near and has_sure_path(costs)
        if not by_flow:
            rows, near = _working_set(costs, coupling, near)
        dual, counts = near.best_dual, near.expected.clip(1e-9)
        prices = dual.prices
    else:
        prices = flow_at(costs.sample(), state.primal).prices
        dual, counts, by_flow = state.dual, state.primal.counts, True
    counts = counts * (costs.rows.totals / counts.sum(axis=1))[:, None]
    if by_flow:
        rows, prices = _by_flow(costs, counts, prices)
    return rows, prices, dual, counts, by_flow


def _by_flow(costs: Costs, counts: Array, prices: Array) -> tuple[WorkingSet, Array]:
    """The sure path to a working set, and to prices, for given counts."""
    sample = costs.sample(_MOST_SURE // costs.rows.width)
    prices = cheapest_flow(sample, counts, prices).prices
    return WorkingSet(costs, prices, np.zeros(costs.rows.width)), prices


def _few(state: NewtonState) -> int:
    return _FEW_SPLIT + _SPLIT_PER_CELL * state.dual.prices.size


def _cool(
    costs: Costs, coupling: Coupling, state: NewtonState
) -> tuple[NewtonResult, bool]:
    """Anneal; also tell whether the prices are near enough for the simplex."""
    n_split = max(_few(state), min(len(costs.rows) * _SPLIT_SHARE, _MOST_SPLIT))
    near, is_cold = anneal(
        costs, coupling, state, n_split, tolerance=_TOLERANCE, most_passes=_MOST_PASSES
    )
    are_few = near.last_pass.n_split < _STILL_FEW * _few(state)
    return near, is_cold or (are_few and not near.far_off.any())


def _working_set(
    costs: Costs, coupling: Coupling, near: NewtonResult
) -> tuple[WorkingSet, NewtonResult]:
    """Gather the rows near a border, and cool further on those if they are many."""
    rows = WorkingSet(costs, near.best_dual.prices, _MARGIN * near.state.temperatures)
    if len(rows) > 2 * _STILL_FEW * _few(near.state):
        near, _ = _cool(rows.with_outside(), coupling, near.state)
    return rows, near


def _by_interior_point(
    costs: Costs, relaxation: Constraints
) -> tuple[WorkingSet, Dual]:
    """The sure path to a working set, and to a dual that misplaces few rows."""
    sample = costs.sample(_MOST_SURE // costs.rows.width)
    result = interior_point(sample, relaxation, _SURE_TOLERANCE)
    if not result.converged:
        warnings.warn(
            "The interior-point method has not converged, so the simplex method starts "
            "far from the optimum. The result is not affected, but may take long. "
            "Rescale the columns or remove extreme outliers.",
            ConvergenceWarning,
            stacklevel=2,
        )
    dual = Dual(result.prices, result.multipliers)
    start = start_at(sample, Bounds(relaxation).conjugate, [dual])
    return WorkingSet(costs, dual.prices, _SURE_MARGIN * start.temperatures), dual
