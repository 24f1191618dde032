"""From a request to its solution."""

from contextlib import suppress

from skfair._assignment._costs import Costs
from skfair._assignment._feasibility import find_feasible
from skfair._assignment._infeasible import explain
from skfair._assignment._parameters import Request
from skfair._assignment._solve import NoWholeSolution, Solution, solve


def solve_request(costs: Costs, request: Request) -> Solution:
    """Solve from cold, leaving clusters empty unless ``size_min`` forbids it."""
    constraints = request.constraints()
    if not constraints.violation(constraints.even_split()):
        feasible = find_feasible(constraints) if request.size_min else None
        with suppress(NoWholeSolution):
            if feasible or not request.size_min:
                return solve(constraints, feasible, costs, branch=True)
    raise explain(request, may_be_empty=True)
