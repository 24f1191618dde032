"""From a request to its solution, by whichever rounding suits its rules.

Where every cluster has the same bounds and the rows of a group are interchangeable,
rounding is about the table of counts alone, and a flow then places the rows exactly
(`_solve`). Any other rule is kept by moving whole items (`_item_solver`).
"""

from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

from skfair._assignment._constraints import Constraints
from skfair._assignment._costs import Costs
from skfair._assignment._dual import NewtonState
from skfair._assignment._feasibility import Feasible, find_feasible, tightened
from skfair._assignment._forbidden import allowed_placements
from skfair._assignment._infeasible import explain, require_feasible
from skfair._assignment._item_solver import ItemSolution, ItemSolver
from skfair._assignment._items import Items
from skfair._assignment._parameters import Request
from skfair._assignment._rounding import distant_rounding
from skfair._assignment._rulebook import Rulebook
from skfair._assignment._solve import NoWholeSolution, Solution, solve
from skfair._utils._typing import Array

AnySolution = Solution | ItemSolution


class Problem(NamedTuple):
    """What a fit must keep, with every cluster in use, for costs that will change."""

    items: Items
    relaxation: Constraints  # on the items' types
    rounding: Feasible | ItemSolver

    @classmethod
    def of(cls, request: Request, items: Items) -> Problem:
        """Raise if the bounds cannot hold, before any cost is looked at."""
        if _is_about_counts(request, items):
            feasible = require_feasible(request)
            return cls(items, tightened(feasible), feasible)
        book = Rulebook(request, items, nonempty=True)
        solver = ItemSolver(replace(book, items=items.refined(request.n_clusters)))
        return cls(items, book.relaxation, solver)

    def resized(self, fractional: Array) -> Problem | None:
        """The problem with sizes fixed, if whole rows cannot come near these counts."""
        if isinstance(self.rounding, ItemSolver):
            return None
        counts = distant_rounding(self.rounding, fractional)
        if counts is None:
            return None
        relaxation = self.relaxation.with_sizes(counts.sum(axis=0))
        return Problem(self.items, relaxation, self.rounding._replace(counts=counts))

    def solve(self, costs: Costs, state: NewtonState | None = None) -> AnySolution:
        """Assign the rows, from a warm `state` if there is one."""
        if isinstance(self.rounding, ItemSolver):
            return self.rounding(costs, state)
        return solve(self.relaxation, self.rounding, costs, state)


def solve_request(costs: Costs, request: Request, items: Items) -> AnySolution:
    """Solve from cold, leaving clusters empty unless a rule forbids it."""
    allowed = allowed_placements(costs)
    if allowed is not None or not _is_about_counts(request, items):
        book = Rulebook(request, items.refined(request.n_clusters), allowed)
        return ItemSolver(book, branch=True)(costs)
    constraints = request.constraints()
    if not constraints.violation(constraints.even_split()):
        feasible = find_feasible(constraints) if request.size_min else None
        with suppress(NoWholeSolution):
            if feasible or not request.size_min:
                return solve(constraints, feasible, costs, branch=True)
    raise explain(request, may_be_empty=True)


def _is_about_counts(request: Request, items: Items) -> bool:
    sizes = request.size_min, request.size_max
    if items.groups.weights is None and items.groups.probabilities is None:
        request.check_whole_rows()
    return (
        items.are_plain_rows
        and all(items.groups.are_complete)
        and not (request.counts or request.min_if_present)
        and all(size is None or isinstance(size, Integral) for size in sizes)
    )
