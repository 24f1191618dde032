"""The solver against the full LP and the integer program."""

import ast
import re

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from skfair.cluster import fair_assignment
from skfair.exceptions import InfeasibleConstraintsError
from tests.oracles import full_lp, violation, whole_row_optimum

KINDS = ["plain", "duplicates", "rare", "outliers", "overlapping"]


def make_problem(kind, rng):
    n, k, n_groups = rng.integers(150, 700), rng.integers(2, 7), rng.integers(2, 5)
    groups = rng.choice(n_groups, n, p=rng.dirichlet(np.full(n_groups, 8)))
    X = rng.normal(size=(n, 2)) + rng.normal(size=(n_groups, 2))[groups]
    if kind == "duplicates":
        X = X.round()
    if kind == "rare":
        groups[: rng.integers(1, 5)] = n_groups
    if kind == "outliers":
        X[:2] += 300
    centers = X[[0, *rng.choice(n, k - 1)]]
    totals = np.bincount(groups)
    options = [{"delta": 0.0}, {"delta": 0.05}, {"delta": 0.3}]
    if kind == "overlapping":
        groups = np.c_[groups, (X[:, 0] + rng.normal(size=n) > 0) + 10]
    elif kind != "rare":
        share = totals[0] / n
        options += [
            {"min_impact_ratio": 0.8},
            {"min_balance": 0.8 * totals.min() / totals.max()},
            {"delta": 0.3, "bounds": {0: (0.9 * share, 1.1 * share)}},
            {"delta": 0.2, "size_min": int(0.7 * n / k), "size_max": int(1.3 * n / k)},
        ]
    return cdist(X, centers, "sqeuclidean"), groups, options[rng.integers(len(options))]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(16))
def test_optimum_and_promise(kind, seed):
    costs, groups, settings = make_problem(kind, np.random.default_rng(seed))
    result = fair_assignment(
        costs, sensitive_features=groups, intersectional=False, **settings
    )
    assert result.lower_bound == pytest.approx(
        full_lp(costs, groups, **settings), rel=1e-7
    )
    assert result.cost == pytest.approx(
        costs[np.arange(len(costs)), result.labels].sum()
    )
    missed = violation(result.labels, groups, costs.shape[1], **settings)
    assert missed == pytest.approx(result.max_violation, abs=1e-6)
    if kind == "overlapping" and settings["delta"] < 0.1:
        assert missed < 3
    elif kind == "rare" or settings.get("delta", 1) < 0.1:
        assert missed < 1
    else:
        assert missed < 1e-6


@pytest.mark.parametrize("seed", range(8))
def test_rounding_is_near_the_integer_optimum(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(2, size=120)
    X = rng.normal(size=(120, 2)) + groups[:, None]
    costs = cdist(X, X[:4], "sqeuclidean")
    result = fair_assignment(costs, sensitive_features=groups, delta=0.1, size_min=10)
    best = whole_row_optimum(costs, groups, delta=0.1, size_min=10)
    assert best * (1 - 1e-4) <= result.cost <= best * 1.02


def test_rounding_stays_near_the_lp_with_two_tight_bounds(real_data):
    from skfair.cluster import FairKMeans

    X, _, groups, _ = real_data("Bank")
    costs = (
        FairKMeans(10, random_state=0).fit(X, sensitive_features=groups).transform(X)
        ** 2
    )
    result = fair_assignment(costs, sensitive_features=groups)
    assert result.cost < 1.001 * result.lower_bound


def test_prices_reproduce_nearly_all_labels():
    costs, groups, _ = make_problem("plain", np.random.default_rng(0))
    result = fair_assignment(-np.exp(-costs), sensitive_features=groups, delta=0.1)
    priced = (result.prices[groups] - np.exp(-costs)).argmin(axis=1)
    assert (priced != result.labels).sum() <= 2 * result.prices.size


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (
            {"min_balance": 0.9},
            "above the data's own balance of 0.3333 .'b' has 10 rows",
        ),
        ({"bounds": {"b": (0.4, 0.6)}}, "'b' is 0.2500 of the data"),
        ({"size_min": 15}, "needs 45 rows"),
        ({"size_max": 10}, "fits 30 rows"),
    ],
)
def test_infeasible_bounds_name_a_setting_that_works(settings, cause):
    costs, groups = np.random.default_rng(0).random((40, 3)), list("aaab") * 10
    with pytest.raises(InfeasibleConstraintsError, match=cause) as error:
        fair_assignment(costs, sensitive_features=groups, **settings)
    key, value = re.search(r"works is (\w+)=(.*)\.$", str(error.value)).groups()
    fixed = fair_assignment(
        costs, sensitive_features=groups, **{key: ast.literal_eval(value)}
    )
    assert fixed.max_violation < 1


def test_bad_bounds_are_named():
    costs, groups = np.ones((4, 2)), list("abab")
    with pytest.raises(ValueError, match="'c', which is not a group"):
        fair_assignment(costs, sensitive_features=groups, bounds={"c": (0, 1)})
    with pytest.raises(ValueError, match="two shares"):
        fair_assignment(costs, sensitive_features=groups, bounds={"a": (30, 70)})
