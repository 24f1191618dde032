"""The whole solver.

1. Anneal the smoothed dual until few rows are in doubt (`_dual`).
2. Solve the relaxation exactly on those, which certifies a lower bound (`_relaxation`).
3. Round the table of counts, and place the rows by a flow (`_rounding`).
4. Where that is far above the bound on a small problem, branch if asked.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skfair._assignment._bounds import Bounds
from skfair._assignment._constraints import Constraints
from skfair._assignment._costs import Costs
from skfair._assignment._dual import (
    Coupling,
    Dual,
    NewtonState,
    anneal,
    cold_start,
    start_at,
)
from skfair._assignment._feasibility import (
    Feasible,
    find_feasible_within,
)
from skfair._assignment._penalty import Penalty
from skfair._assignment._placement import label_rows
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
    rows, start, was_hard = _approach(costs, Bounds(relaxation), state)
    program = RestrictedLP(rows, start.prices)
    placed, dual = program.relax(relaxation, start.variables, costs.ceiling)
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
    counts = whole_counts(feasible, rows, fractional, dual)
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


def solve_nearest(costs: Costs) -> Solution:
    """Give the rows their cheapest clusters, but leave none empty."""
    sizes = Constraints.of_sizes(costs.rows.totals, costs.rows.width, 1)
    return solve(sizes, None, costs)


def solve_penalized(
    penalty: Penalty, costs: Costs, state: NewtonState | None = None
) -> Solution:
    """Assign whole rows at least cost plus penalty, leaving no cluster empty."""
    rows, dual, was_hard = _approach(costs, penalty, state)
    counts = penalty.whole_counts(dual.variables, costs.rows.totals)
    limits = np.vstack([counts, counts.sum(axis=0)])
    program = RestrictedLP(rows, dual.prices)
    placed, prices = program.transport(limits, limits)
    return Solution(
        rows,
        placed,
        prices,
        dual,
        -np.inf,
        -np.inf,
        penalty.of_counts(counts),
        was_hard,
    )


def _approach(
    costs: Costs, coupling: Coupling, state: NewtonState | None
) -> tuple[WorkingSet, Dual, bool]:
    """Return the working set, a dual that misplaces few rows, and `was_hard`."""
    state = state or cold_start(costs.sample(), coupling)
    n_cells = state.dual.prices.size
    few = _FEW_SPLIT + _SPLIT_PER_CELL * n_cells
    n_split = max(few, min(len(costs.rows) * _SPLIT_SHARE, _MOST_SPLIT))
    cool = partial(anneal, tolerance=_TOLERANCE, most_passes=_MOST_PASSES)
    near, is_cold = cool(costs, coupling, state, n_split)
    # A penalty needs no exact dual.
    will_do = isinstance(coupling, Penalty) or near.last_pass.n_split < _STILL_FEW * few
    if (
        not is_cold
        and (near.far_off.any() or not will_do)
        and coupling.has_sure_path(costs)
    ):
        sample = costs.sample(_MOST_SURE // costs.rows.width)
        dual, _ = coupling.solve_surely(sample, _SURE_TOLERANCE)
        margins = _SURE_MARGIN * start_at(sample, coupling, [dual]).temperatures
        return WorkingSet(costs, dual.prices, margins), dual, True
    rows = WorkingSet(costs, near.best_dual.prices, _MARGIN * near.state.temperatures)
    if len(rows) > 2 * _STILL_FEW * few:
        near, _ = cool(rows.with_outside(), coupling, near.state, few)
    return rows, near.best_dual, n_cells > _MANY_CELLS
