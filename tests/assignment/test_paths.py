"""Each path of the solver by itself, against the full LP or the integer program."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from benchmarks.solver import draw_small_problem
from skfair._assignment import _solve
from skfair._assignment._bounds import Bounds
from skfair._assignment._constraints import Constraints
from skfair._assignment._costs import Costs
from skfair._assignment._dual import anneal, cold_start
from skfair._assignment._feasibility import find_feasible
from skfair._assignment._flow import cheapest_flow
from skfair._assignment._interior import interior_point
from skfair._assignment._parameters import ProtectedSets, Request
from skfair._assignment._primal import first_primal, improve_counts
from skfair._assignment._relaxation import RestrictedLP
from skfair._assignment._rounding import _toward_feasible, distant_rounding
from skfair._assignment._working_set import WorkingSet
from skfair.cluster import fair_assignment
from skfair.exceptions import InfeasibleConstraintsError
from tests.oracles import full_lp, whole_row_optimum

RULES = [
    {"delta": 0.05},
    {"min_impact_ratio": 0.9},
    {"min_balance": 0.8, "size_max": 150},
    {"delta": 0.0, "size_min": 120},
]
each_rule = pytest.mark.parametrize("rule", RULES, ids=str)


def problem(rule, shift):
    rng, groups = np.random.default_rng(0), np.arange(600) % 3
    X = rng.standard_t(3, (600, 2)) + shift * rng.normal(size=(3, 2))[groups]
    matrix = np.square(X[:, None] - X[:5]).sum(axis=2)
    request = Request(ProtectedSets.of(np.arange(3)), np.bincount(groups), 5, **rule)
    costs = Costs.of_matrix(matrix, groups.astype(np.int32), 3)
    return costs, request.constraints(), full_lp(matrix, groups, **rule)


def dual_value(costs, constraints, prices, multipliers):
    priced = costs.table() + prices[costs.rows.groups]
    return priced.min(axis=1).sum() - constraints.support(multipliers)


@each_rule
def test_newton_steps_approach_the_optimum_from_below(rule):
    costs, constraints, optimum = problem(rule, shift=1)
    bounds = Bounds(constraints)
    result, is_cold = anneal(
        costs, bounds, cold_start(costs, bounds), 30, tolerance=1e-3, most_passes=40
    )
    assert is_cold
    assert (
        0.995 * optimum
        < dual_value(costs, constraints, *result.next_dual)
        <= optimum + 1e-6
    )


@each_rule
@pytest.mark.parametrize("shift", [1, 300])
def test_the_interior_point_method_meets_the_optimum(rule, shift):
    costs, constraints, optimum = problem(rule, shift)
    result = interior_point(costs, constraints, 1e-4)
    assert result.converged
    assert (costs.table() * result.placed).sum() == pytest.approx(optimum, rel=1e-3)
    assert dual_value(costs, constraints, *result[:2]) == pytest.approx(
        optimum, rel=1e-3
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_flow_is_the_cheapest_transport(seed):
    rng = np.random.default_rng(seed)
    matrix, groups = rng.integers(9, size=(40, 4)) * 1.0, np.arange(40) % 2
    counts = rng.multinomial(20, [0.1, 0.2, 0.3, 0.4], 2) * 1.0
    costs = Costs.of_matrix(matrix, groups.astype(np.int32), 2)
    flow = cheapest_flow(costs, counts, rng.normal(0, 100, (2, 4)))
    optimum = 0
    for group, wanted in enumerate(counts.astype(int)):
        seats = matrix[groups == group].repeat(wanted, axis=1)
        optimum += seats[linear_sum_assignment(seats)].sum()
        assert flow.placed[groups == group].sum(axis=0) == pytest.approx(wanted)
    assert flow.cost == pytest.approx(optimum)
    assert (matrix * flow.placed).sum() == pytest.approx(optimum)


@each_rule
@pytest.mark.parametrize("shift", [1, 300])
def test_steps_on_the_counts_approach_the_optimum_within_the_bounds(rule, shift):
    costs, constraints, optimum = problem(rule, shift)
    bounds = Bounds(constraints)
    dual, primal = cold_start(costs, bounds).dual, first_primal(costs, bounds, None)
    for _ in range(60):
        flow, (dual, *_, primal) = improve_counts(costs, bounds, dual, primal)
    assert constraints.violation(flow.counts) < 0.1
    assert flow.cost == pytest.approx(optimum, rel=0.01)


def test_the_interior_point_method_takes_rows_of_no_weight():
    costs, constraints, _ = problem(RULES[0], 300)
    weights = np.arange(600) % 2 * 2.0
    weighted = costs.regroup(costs.rows.groups, 3, weights)
    result = interior_point(weighted, constraints, 1e-4)
    kept = weights > 0
    optimum = 2 * full_lp(costs.table()[kept], costs.rows.groups[kept], **RULES[0])
    assert (costs.table() * result.placed).sum() == pytest.approx(optimum, rel=1e-3)


@each_rule
@pytest.mark.parametrize("shift", [1, 300])
def test_column_generation_is_exact_from_no_prices(rule, shift):
    costs, constraints, optimum = problem(rule, shift)
    prices, multipliers = np.zeros((3, 5)), np.zeros(constraints.floor.shape)
    rows = WorkingSet(costs, prices, np.zeros(5))
    placed, dual = RestrictedLP(rows, prices).relax(constraints, multipliers)
    assert rows.cost(placed) == pytest.approx(optimum, rel=1e-7)
    assert dual_value(costs, constraints, *dual) == pytest.approx(optimum, rel=1e-7)


@each_rule
def test_the_sure_path_takes_over_where_newton_steps_fail(rule, monkeypatch):
    costs, constraints, optimum = problem(rule, shift=300)
    monkeypatch.setattr(_solve, "_MOST_PASSES", 1)
    solution = _solve.solve(constraints, None, costs)
    assert solution.was_hard
    assert solution.lower_bound == pytest.approx(optimum, rel=1e-7)


def test_rounding_goes_only_as_far_as_whole_rows_need():
    def round_sizes(totals, shares):
        request = Request(ProtectedSets.of(np.arange(2)), np.array(totals), len(shares))
        feasible, fractional = (
            find_feasible(request.constraints()),
            np.outer(totals, shares),
        )
        counts = _toward_feasible(feasible.loose, fractional, feasible.counts)
        assert not feasible.constraints.violation(counts)
        return counts.sum(axis=0), distant_rounding(feasible, fractional)

    sizes, distant = round_sizes([9000, 1000], [0.0002, 0.4998, 0.5])
    assert sizes[0] < 30
    assert distant is None
    sizes, distant = round_sizes([9996, 4], [0.01, 0.49, 0.5])
    assert sizes[0] >= 2000
    assert distant is not None


@pytest.mark.parametrize("seed", range(15))
def test_small_problems_are_near_the_integer_optimum_and_say_how_near(seed):
    costs, groups, bounds = draw_small_problem(seed)
    costs = costs[:, :4]
    result = fair_assignment(
        costs, sensitive_features=groups, **bounds | {"size_min": 8, "size_max": None}
    )
    if not result.max_violation:
        best = whole_row_optimum(
            costs, groups, **bounds | {"size_min": 8, "size_max": None}
        )
        assert result.cost * (1 - result.gap) <= best * (1 + 1e-6)
        assert result.cost <= 1.005 * best
    assert result.max_violation < 1


def test_the_kernels_run_as_plain_python():
    script = """
import numpy as np
from skfair import cluster
X, groups = np.random.default_rng(0).normal(size=(60, 2)).round(), np.arange(60) % 2
X += 30 * groups[:, None]
for name in "FairKMeans", "FairletClustering", "VariationalFairClustering":
    model = getattr(cluster, name)(2, n_init=1, random_state=0)
    model.fit(X, sensitive_features=groups)
    assert set(model.predict(X, sensitive_features=groups)) == {0, 1}
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    assert (
        subprocess.run(
            [sys.executable, "-W", "error", "-c", script], env=environment
        ).returncode
        == 0
    )


def test_column_generation_ends_on_bounds_that_cannot_hold():
    costs, _, _ = problem(RULES[0], 1)
    too_small = Constraints.of_sizes(costs.rows.totals, 5, most=len(costs.rows) / 6)
    prices = np.zeros((3, 5))
    program = RestrictedLP(WorkingSet(costs, prices, np.zeros(5)), prices)
    with pytest.raises(InfeasibleConstraintsError, match="even if rows could be split"):
        program.relax(too_small, np.zeros((1, 5)))
