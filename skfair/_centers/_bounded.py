"""Centres and whole rows under hard bounds, for any objective."""

from skfair._assignment._bounds import Bounds
from skfair._assignment._problem import Problem
from skfair._centers._finish import Clustering, finish, make_room
from skfair._centers._lloyd import priced_step
from skfair._centers._objectives import Objective
from skfair._centers._pairing import paired_with_limits
from skfair._centers._starts import Search, best_of_starts
from skfair._data._rows import Rows


def fit_bounded(
    rows: Rows, objective: Objective, problem: Problem, search: Search
) -> tuple[Clustering, int]:
    """Return the best clustering that was found, and its steps on all rows."""
    # Lloyd's method, in which rows may split and prices keep them within bounds.
    step = priced_step(objective, Bounds(problem.relaxation))
    step = paired_with_limits(step, objective, problem.relaxation, search)
    descent = best_of_starts(problem.items.rows(rows), objective, step, search)

    # The last steps solve the relaxation exactly, and round it to whole rows.
    descent, problem = make_room(rows, objective, descent, problem, search)
    return finish(rows, objective, descent, problem.solve, search), descent.n_iter
