"""The last steps of a fit, in which whole rows are assigned exactly."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skfair._assignment._bounds import Bounds
from skfair._assignment._costs import Costs
from skfair._assignment._dual import NewtonState
from skfair._assignment._problem import AnySolution, Problem
from skfair._centers._lloyd import priced_step
from skfair._centers._objectives import Objective
from skfair._centers._starts import Descent, Search, descend
from skfair._data._rows import Rows
from skfair._utils._typing import Array

# A round that takes as long as the whole search must promise this many times `tol`.
_DEAR_ROUND = 30

#: The exact assignment for some costs, from a warm state if there is one.
Solver = Callable[[Costs, NewtonState | None], AnySolution]


class Clustering(NamedTuple):
    """Centres, the exact assignment to them, and its cost without and with penalty."""

    centers: Array
    solution: AnySolution
    labels: Array
    cost: float
    energies: tuple[float, ...]  # of this round and the earlier ones
    converged: bool = True


def make_room(
    rows: Rows,
    objective: Objective,
    descent: Descent,
    problem: Problem,
    search: Search,
) -> tuple[Descent, Problem]:
    """Return a descent whose sizes whole rows can have, and the problem to round it in.

    Small groups can allow so few sizes that rounding would move many rows. The centres
    then descend again, at the nearest sizes that were found.
    """
    resized = problem.resized(descent.state.counts)
    if resized is None:
        return descent, problem
    step = priced_step(objective, Bounds(resized.relaxation))
    return descend(rows, step, search.max_iter, search.tol, descent), resized


def finish(
    rows: Rows, objective: Objective, descent: Descent, solver: Solver, search: Search
) -> Clustering:
    """Alternate with exact assignments for as long as moving the centres pays."""
    best, gain, centers = assign_exactly(
        rows, objective, descent.centers, solver, descent.state.newton
    )
    for _ in range(search.max_iter):
        if gain <= search.tol * best.cost * (
            _DEAR_ROUND if best.solution.was_hard else 1
        ):
            return best
        state = descent.state.newton._replace(dual=best.solution.dual)
        trial, gain, centers = assign_exactly(rows, objective, centers, solver, state)
        if trial.energies[-1] >= best.energies[-1]:
            return best
        best = trial._replace(energies=best.energies + trial.energies)
    return best._replace(converged=False)


def assign_exactly(
    rows: Rows,
    objective: Objective,
    centers: Array,
    solver: Solver,
    state: NewtonState | None,
) -> tuple[Clustering, float, Array]:
    """Assign whole rows to `centers`; also return a gain, and centres for it."""
    # Rounded as they will be stored, so that predict repeats these labels.
    stored = centers.astype(rows.X.dtype)
    centers = stored.astype(np.float64)
    costs = objective.costs(rows, centers)
    solution = solver(costs, state)
    labels = solution.labels(costs)
    labelled = rows.regroup(labels, len(centers))
    cost, better = objective.refit(labelled, centers)
    least, better = objective.refit(labelled, better)
    energies = (cost + solution.penalty,)
    return Clustering(stored, solution, labels, cost, energies), cost - least, better
