"""Weights, places and links in `fair_assignment`, against scipy's MILP."""

import itertools
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from skfair._assignment import _item_solver, _rulebook
from skfair.cluster import fair_assignment
from skfair.exceptions import InfeasibleConstraintsError
from tests.oracles import full_lp
from tests.pickles import modules_named
from tests.rules import broken_rules, draw_problem, solve_milp


def town(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    homes = rng.random((n_rows, 2))
    groups = 1 * (rng.random(n_rows) < 0.2 + 0.4 * homes[:, 0])
    return cdist(homes, [[0.2, 0.2], [0.2, 0.8], [0.8, 0.2], [0.8, 0.8]]), groups


def refusal(costs, **rules):
    with pytest.raises(InfeasibleConstraintsError) as error:
        fair_assignment(costs, **rules)
    return str(error.value)


@pytest.mark.parametrize("seed", range(30))
def test_mixed_rules_match_the_milp(seed):
    costs, rules = draw_problem(seed, most_rows=30)
    best = solve_milp(costs, **rules)
    if not best.success:
        assert "bounded search" not in refusal(costs, **rules)
        return
    result = fair_assignment(costs, **rules)
    assert not broken_rules(result.labels, costs, **rules)
    assert result.max_violation == 0
    assert result.cost <= 1.01 * best.fun
    assert max(result.lower_bound, result.cost * (1 - result.gap)) <= best.fun + 1e-6


@pytest.mark.parametrize("seed", range(30, 36))
def test_local_search_alone_keeps_the_rules(seed, monkeypatch):
    monkeypatch.setattr(_item_solver, "solve_program", None)
    monkeypatch.setattr(_item_solver, "_SMALL", 0)
    costs, groups = town(seed=seed)
    rng = np.random.default_rng(seed)
    must, cannot = rng.permutation(600)[:240].reshape(2, 60, 2)
    rules = {
        "sensitive_features": groups,
        "sample_weight": rng.lognormal(0, 0.5, 600),
        "min_impact_ratio": 0.9,
        "size_max": [120, 160, 200, 240],
        "must_link": must,
        "cannot_link": cannot,
    }
    result = fair_assignment(costs, **rules)
    assert not broken_rules(result.labels, costs, **rules)


def test_branching_alone_keeps_the_rules(monkeypatch):
    monkeypatch.setattr(_item_solver, "repair", lambda *_: None)
    costs, groups = town(40)
    rules = {"sensitive_features": groups, "size_max": [5, 10, 15, 20], "delta": 0.3}
    result = fair_assignment(costs, **rules)
    assert not broken_rules(result.labels, costs, **rules)


def test_whole_weights_relax_as_repeated_rows():
    costs, groups = town(80)
    weights = np.arange(80) % 4
    result = fair_assignment(
        costs, sensitive_features=groups, sample_weight=weights, delta=0.1
    )
    repeated = full_lp(costs.repeat(weights, 0), groups.repeat(weights), delta=0.1)
    assert result.lower_bound == pytest.approx(repeated, rel=1e-7)


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_the_unit_of_weight_does_not_matter(scale):
    costs, groups = town()
    weights = np.random.default_rng(0).lognormal(0, 1, len(groups))
    plain, scaled = (
        fair_assignment(
            costs,
            sensitive_features=groups,
            sample_weight=weights * s,
            size_max=260 * s,
        )
        for s in (1, scale)
    )
    assert_array_equal(plain.labels, scaled.labels)
    assert scaled.max_violation == 0


def test_heavy_rows_miss_the_default_by_less_than_one_of_them():
    costs, groups = town(24)
    weights = np.random.default_rng(0).uniform(1, 9, 24)
    rules = {"sensitive_features": groups, "sample_weight": weights, "size_min": 20}
    result = fair_assignment(costs, delta=0, **rules)
    assert not broken_rules(result.labels, costs, **rules)
    assert 0 < result.max_violation < weights.max()


@pytest.mark.parametrize("form", ["csr_array", "coo_matrix", "csc_array"])
def test_absent_entries_are_forbidden_and_stored_zeros_are_not(form):
    costs, groups = town()
    costs[costs > 0.8], costs[:50, 0] = np.inf, 0
    allowed = np.isfinite(costs)
    matrix = getattr(sparse, form)((costs[allowed], allowed.nonzero()), costs.shape)
    rules = {"sensitive_features": groups, "size_max": [140, 150, 160, 170]}
    result = fair_assignment(matrix, **rules)
    assert_array_equal(result.labels, fair_assignment(costs, **rules).labels)
    assert not broken_rules(result.labels, costs, min_impact_ratio=0.8, **rules)
    best = solve_milp(costs, min_impact_ratio=0.8, **rules).fun
    assert result.cost == pytest.approx(best, rel=1e-3)


def test_a_named_group_is_released_from_the_default():
    costs, groups = town()
    for rule in {"counts": {1: (0, None)}}, {"min_if_present": {1: 2}}:
        labels = fair_assignment(costs, sensitive_features=groups, **rule).labels
        assert_array_equal(labels, costs.argmin(axis=1))


def test_predict_keeps_the_rules_on_average():
    costs, groups = town(16_000)
    costs[costs > 0.8] = np.inf
    places = np.array([1500, 2000, 2500, 3000])
    result = fair_assignment(
        costs[::2], sensitive_features=groups[::2], size_max=places, delta=0.05
    )
    assert modules_named(pickle.dumps(result)) == {"skfair.cluster"}
    new = {"sensitive_features": groups[1::2]}
    labels = pickle.loads(pickle.dumps(result)).predict(costs[1::2], **new)
    assert not broken_rules(
        labels, costs[1::2], size_max=1.1 * places, delta=0.15, **new
    )
    with pytest.raises(ValueError, match="3 columns"):
        result.predict(np.ones((8000, 3)), **new)


@pytest.mark.parametrize("rule", [{"delta": 0.05}, {"min_impact_ratio": 0.95}])
def test_probabilities_are_bounded_in_expectation(rule):
    costs, _ = town(300)
    odds = np.exp(3 * costs[:, :3])
    chances = odds / odds.sum(axis=1, keepdims=True)
    result = fair_assignment(costs, sensitive_features=pd.DataFrame(chances), **rule)
    assert not broken_rules(result.labels, costs, sensitive_features=chances, **rule)
    split = solve_milp(costs, whole=False, sensitive_features=chances, **rule).fun
    assert 0.99 * split <= result.lower_bound <= split + 1e-6
    assert result.cost <= 1.01 * split


@pytest.mark.parametrize("rule", [{"delta": 0.1}, {"min_impact_ratio": 0.9}])
def test_unknown_rows_count_for_sizes_but_not_for_shares(rule):
    costs, groups = town(120)
    groups[costs[:, 0] < 0.25] = -1
    features = pd.Series(groups, dtype="Int64").mask(groups < 0)
    rule = rule | {"size_max": 32}
    result = fair_assignment(
        costs, sensitive_features=features, missing_groups="ignore", **rule
    )
    assert not broken_rules(result.labels, costs, sensitive_features=groups, **rule)
    best = solve_milp(costs, sensitive_features=groups, **rule).fun
    assert result.cost == pytest.approx(best, rel=0.01)


def test_a_shortage_names_its_rows_and_places():
    costs = np.ones((12, 3))
    costs[[2, 5, 7], 1:] = np.inf
    text = refusal(costs, size_max=[2, 9, 9])
    assert "Rows 2, 5, 7 can reach no cluster with room" in text
    assert "Add 1 places" in text
    costs[3:, 2] = np.inf
    assert "Clusters 2 cannot be filled" in refusal(costs, size_min=3)
    costs[4] = np.inf
    assert "Rows 4 can reach no cluster" in refusal(costs, size_min=3)


def test_a_conflict_names_only_the_links_in_it():
    costs, idle = town(60)[0], [(i, i + 1) for i in range(20, 58, 2)]
    clique = list(itertools.combinations([1, 3, 5, 7, 9], 2))
    named = re.findall(r"\((\d+), (\d+)\)", refusal(costs, cannot_link=idle + clique))
    assert sorted((int(a), int(b)) for a, b in named) == clique
    text = refusal(costs, must_link=[*idle, (1, 2), (3, 2)], cannot_link=[(1, 3)])
    assert "rows 1, 2, 3 must be together" in text
    costs[0, :2] = costs[1, 2:] = np.inf
    assert "Rows 0, 1 must be together" in refusal(costs, must_link=[(0, 1)])


@pytest.mark.parametrize(
    ("rules", "name"),
    [
        ({"size_max": [10, 10, 10, 20]}, "size_max"),
        ({"counts": {1: (0, 2)}}, "counts"),
        ({"min_if_present": {1: 40}}, "min_if_present"),
        ({"size_max": 15, "must_link": [(i, i + 1) for i in range(17)]}, "size_max"),
    ],
)
def test_the_advice_works(rules, name):
    costs, groups = town(60)
    rules = rules | {"sensitive_features": groups}
    advice = re.search(rf"works is {name}=(.*)\.$", refusal(costs, **rules))
    assert len(fair_assignment(costs, **rules | {name: eval(advice[1])}).labels) == 60


def test_the_default_rule_is_not_given_up_to_forbidden_placements():
    costs, groups = town()
    costs[costs > costs.min(axis=1, keepdims=True) + 0.1] = np.inf
    text = refusal(costs, sensitive_features=groups, size_min=50)
    assert "forbidden placements; the four-fifths rule" in text
    ratio = float(re.search(r"min_impact_ratio=(.*)\.$", text)[1])
    rules = {"sensitive_features": groups, "size_min": 50}
    assert solve_milp(costs, min_impact_ratio=ratio + 0.01, **rules).status == 2
    assert fair_assignment(costs, min_impact_ratio=ratio, **rules).max_violation == 0


def test_a_failed_search_is_not_called_a_proof(monkeypatch):
    monkeypatch.setattr(_item_solver.ItemSolver, "_search", lambda *_: None)
    monkeypatch.setattr(_rulebook, "_MOST_ARCS", 0)
    assert "one may exist" in refusal(town(60)[0], cannot_link=[(0, 1)])


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (
            {"size_max": [20, 20]},
            "size_max must be one number, or one for each of the 4",
        ),
        ({"size_min": [1, 1, -1, 1]}, "size_min must hold numbers of rows"),
        ({"size_min": 0.1}, "size_min counts rows"),
        ({"counts": {1: (0.2, 0.4)}}, "counts counts rows"),
        ({"counts": {1: 3}}, r"counts\[1\] must be a pair"),
        ({"counts": {1: (3, 2)}}, "low <= high"),
        ({"counts": {7: (0, 2)}}, "counts names 7"),
        ({"min_if_present": {1: "two"}}, r"min_if_present\[1\]"),
        ({"must_link": [(0, 60)]}, "must_link names the rows 60"),
        ({"must_link": [(0, -1)]}, "must_link names the rows -1"),
        ({"must_link": [(0, 1, 2)]}, "must_link must be pairs"),
        ({"must_link": (0, 1)}, "must_link must be pairs"),
        ({"cannot_link": [("a", "b")]}, "cannot_link must hold row positions"),
        ({"cannot_link": [(4, 4)]}, "row 4 with itself"),
        ({"sample_weight": -np.ones(60)}, "sample_weight"),
        ({"sensitive_features": None}, "sensitive_features is required"),
    ],
)
def test_bad_rules_are_named(rules, message):
    costs, groups = town(60)
    with pytest.raises(ValueError, match=message):
        fair_assignment(costs, **{"sensitive_features": groups} | rules)


@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_bad_costs_are_named(value):
    with pytest.raises(ValueError, match="NaN or minus infinity"):
        fair_assignment([[0, value], [1, 0]], size_max=1)
