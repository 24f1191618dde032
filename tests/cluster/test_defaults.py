"""The default rule, and that asking for more fairness never gives less."""

import ast
import itertools
import re

import numpy as np
import pandas as pd
import pytest

from skfair.cluster import FairKMeans, FairKMedian, fair_assignment
from skfair.datasets import make_fair_blobs
from skfair.exceptions import InfeasibleConstraintsError
from skfair.metrics import impact_ratio_score, max_violation
from tests.oracles import violation


def ratio(labels, groups):
    rates = pd.crosstab(np.asarray(labels), np.asarray(groups), normalize="columns")
    return (rates.min(axis=1) / rates.max(axis=1)).min()


@pytest.mark.parametrize("kind", [FairKMeans, FairKMedian])
@pytest.mark.parametrize("shares", [[1, 1], [9, 1], [5, 3, 2, 1]])
def test_the_default_is_the_four_fifths_rule(kind, shares):
    X, _, groups = make_fair_blobs(2000, groups=shares, group_shift=9, random_state=0)
    labels = kind(4, random_state=0).fit_predict(X, sensitive_features=groups)
    assert 0.8 - 1e-9 <= ratio(labels, groups) < 0.83
    assert violation(labels, groups, 4, delta=0.2) < 1e-6


def test_min_impact_ratio_replaces_the_default(blobs):
    X, groups = blobs
    for least in 0.3, 0.95:
        model = FairKMeans(3, min_impact_ratio=least, random_state=0)
        found = ratio(model.fit_predict(X, sensitive_features=groups), groups)
        assert least - 1e-9 <= found < least + 0.1


@pytest.mark.parametrize("seed", range(10))
def test_max_violation_of_a_ratio_is_that_of_the_worst_pair(seed):
    rng = np.random.default_rng(seed)
    labels, groups = rng.integers(4, size=90), rng.integers(5, size=90)
    for rule in {"min_impact_ratio": 0.8}, {"min_balance": 0.7}:
        found = max_violation(labels, sensitive_features=groups, **rule)
        assert found == pytest.approx(violation(labels, groups, 4, **rule))


def test_bounds_on_one_group_keep_the_default_among_the_others():
    X, _, groups = make_fair_blobs(
        2000, groups=[4, 4, 1], group_shift=9, random_state=0
    )
    model = FairKMeans(3, bounds={2: (0.02, 0.3)}, random_state=0)
    labels = model.fit_predict(X, sensitive_features=groups)
    assert ratio(labels[groups < 2], groups[groups < 2]) >= 0.8 - 1e-9
    assert ratio(labels, groups) < 0.7


@pytest.mark.parametrize("rule", [{"delta": 0.2}, {"min_impact_ratio": 0.8}])
def test_each_column_holds_beside_the_intersections(rule):
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "sex": rng.random(600) < 0.33,
            "race": rng.choice(5, 600, p=[0.8, 0.1, 0.05, 0.03, 0.02]),
        }
    )
    X = rng.normal(size=(600, 3)) + 2 * people[["sex"]].to_numpy()
    model = FairKMeans(
        24, delta=rule.get("delta", "auto"), size_min=25, size_max=25, random_state=0
    )
    labels = model.fit_predict(X, sensitive_features=people)
    assert violation(labels, people.sex, 24, **rule) < 1e-6
    cells = people.sex * 5 + people.race
    worst = max(violation(labels, one, 24, **rule) for one in (people.race, cells))
    assert model.max_violation_ == pytest.approx(worst)
    assert worst < 1


def test_a_group_too_rare_for_its_bound_frees_no_other():
    X, _, groups = make_fair_blobs(900, groups=[2, 1], group_shift=9, random_state=0)
    groups[:3] = 2
    model = FairKMeans(8, random_state=0).fit(X, sensitive_features=groups)
    assert 0 < model.max_violation_ < 1
    assert ratio(model.labels_[3:], groups[3:]) >= 0.8 - 1e-9
    assert len(set(model.labels_[:3])) == 3


@pytest.mark.parametrize("seed", range(8))
def test_an_unavoidable_miss_is_the_least_for_those_sizes(seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.arange(23) < rng.integers(5, 12))
    result = fair_assignment(
        rng.random((23, 3)), sensitive_features=groups, delta=0, size_min=5
    )
    fair = np.bincount(result.labels) * groups.mean()
    tables = itertools.product(range(groups.sum() + 1), repeat=3)
    least = min(np.abs(t - fair).max() for t in tables if sum(t) == groups.sum())
    assert result.max_violation == pytest.approx(least)


def advice(model, groups):
    X = np.random.default_rng(0).normal(size=(len(groups), 2))
    with pytest.raises(InfeasibleConstraintsError) as error:
        model.fit(X, sensitive_features=groups)
    text = re.search(r"works is (.*)\.$", str(error.value))[1]
    changes = {
        k.arg: ast.literal_eval(k.value)
        for k in ast.parse(f"f({text})").body[0].value.keywords
    }
    model.set_params(**changes).fit(X, sensitive_features=groups)
    return changes


def test_advice_never_turns_fairness_off():
    groups = np.repeat([0, 1, 2], [60, 57, 3])
    assert advice(FairKMeans(5, min_impact_ratio=0.8), groups) == {"n_clusters": 3}
    changes = advice(FairKMeans(5, min_balance=0.5), groups)
    assert changes == {"min_balance": 0.05, "n_clusters": 3}


def test_advice_is_the_nearest_and_keeps_the_rest():

    splits = [s for s in itertools.product(range(1, 32), repeat=2) if sum(s) < 31]
    best = max(
        min(min(a, b) / max(a, b) for a, b in zip((*s, 31 - sum(s)), few, strict=True))
        for s in splits
        for few in itertools.combinations_with_replacement(range(1, 9), 3)
        if sum(few) == 10
    )
    groups = np.repeat([0, 1], [31, 10])
    changes = advice(FairKMeans(3, min_balance=0.9, size_max=40), groups)
    assert changes == {"min_balance": np.floor(best * 1e4) / 1e4}


def test_ratios_take_many_groups():
    X, _, groups = make_fair_blobs(6000, groups=[1] * 100, random_state=0)
    model = FairKMeans(3, min_balance=0.7, n_init=1, random_state=0)
    labels = model.fit_predict(X, sensitive_features=groups)
    assert model.max_violation_ == 0
    assert impact_ratio_score(labels, sensitive_features=groups) >= 0.7 - 1e-9
