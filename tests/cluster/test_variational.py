import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_moons
from sklearn.neighbors import kneighbors_graph

from skfair.cluster import FairKMeans, VariationalFairClustering
from skfair.datasets import make_fair_blobs
from skfair.metrics import (
    GroupCounts,
    balance_score,
    kl_fairness_error,
    matched_accuracy_score,
)


@pytest.mark.parametrize("objective", ["kmeans", "kmedian", "ncut"])
def test_more_weight_is_fairer_and_never_collapses(objective):
    X, _, groups = make_fair_blobs(
        1500, groups=[3, 2, 1], group_shift=6, random_state=0
    )
    unit, errors = 1 if objective == "ncut" else 1000, []
    for weight in unit * np.array([0.03, 1, 30, 1e12]):
        model = VariationalFairClustering(
            4, objective=objective, fairness_weight=weight, random_state=0
        )
        labels = model.fit_predict(X, sensitive_features=groups)
        errors.append(kl_fairness_error(labels, sensitive_features=groups))
        assert np.bincount(labels).min() > 50
        assert (np.diff(model.energies_) <= 0).all()
        if weight < 1e6:
            assert model.energies_[-1] == pytest.approx(
                model.inertia_ + weight * errors[-1]
            )
    assert (np.diff(errors) < 1e-4).all()
    assert errors[-1] < 1e-3
    chances = model.predict_proba(X, sensitive_features=groups)
    assert_allclose(chances.sum(axis=1), 1)
    assert np.mean(chances.argmax(axis=1) == labels) > 0.98


def test_energy_is_that_of_brute_force():
    X, groups = (
        np.array([[0.0], [1], [2], [3], [7], [8], [9], [10]]),
        np.array([0, 0, 0, 1, 0, 1, 1, 1]),
    )

    def energy(labels, weight):
        cost = sum(X[labels == j].var() * (labels == j).sum() for j in (0, 1))
        return cost + weight * kl_fairness_error(labels, sensitive_features=groups)

    splits = [
        np.array(s) for s in itertools.product([0, 1], repeat=8) if 0 < sum(s) < 8
    ]
    for weight in 1, 5000:
        model = VariationalFairClustering(2, fairness_weight=weight, random_state=0)
        model.fit(X, sensitive_features=groups)
        assert model.energies_[-1] == pytest.approx(
            min(energy(s, weight) for s in splits), rel=0.01
        )


def test_ncut_follows_the_graph():
    X, y = make_moons(1000, noise=0.06, random_state=0)
    model = VariationalFairClustering(2, objective="ncut", random_state=0)
    labels = model.fit_predict(X, sensitive_features=np.arange(1000) % 2)
    assert matched_accuracy_score(y, labels) > 0.98
    graph = kneighbors_graph(X, 21, include_self=True).toarray()
    graph += graph.T
    cut = sum(
        graph[labels == j][:, labels != j].sum() / graph[labels == j].sum()
        for j in (0, 1)
    )
    assert model.inertia_ == pytest.approx(cut, abs=1e-9)


def test_proportions():
    X, _, groups = make_fair_blobs(3000, groups=[3, 1], random_state=0)
    model = VariationalFairClustering(4, proportions={0: 0.5, 1: 0.5}, random_state=0)
    table = GroupCounts(
        model.fit_predict(X, sensitive_features=groups), sensitive_features=groups
    )
    assert np.median(table.shares[:, 1]) > 0.4
    with pytest.raises(ValueError, match="add up to 1"):
        model.set_params(proportions={0: 1}).fit(X, sensitive_features=groups)


@pytest.mark.parametrize(
    ("data", "objective", "weight", "cost", "error"),
    [
        ("Adult L2", "kmeans", 9000, 10_254, 0.013),
        ("Bank L2", "kmeans", 6000, 9774, 0.076),
        ("Adult L2", "kmedian", 9000, 18_286, 0.008),
    ],
)
def test_energy_beats_the_reference(real_data, data, objective, weight, cost, error):
    X, _, groups, _ = real_data(data)
    model = VariationalFairClustering(
        10, objective=objective, fairness_weight=weight, random_state=0
    )
    assert (
        model.fit(X, sensitive_features=groups).energies_[-1] <= cost + weight * error
    )


@pytest.mark.parametrize(
    ("data", "scale"), [("Adult", 1), ("Adult L2", 1), ("Adult", 1000)]
)
def test_auto_weight_is_fair_at_any_scale(real_data, data, scale):
    X, _, groups, _ = real_data(data)
    model = VariationalFairClustering(10, random_state=0).fit(
        X * scale, sensitive_features=groups
    )
    balance = balance_score(model.labels_, sensitive_features=groups)
    bounded = FairKMeans(10, min_balance=balance, random_state=0)
    assert balance >= 0.45
    assert (
        model.inertia_
        <= 1.03 * bounded.fit(X * scale, sensitive_features=groups).inertia_
    )


@pytest.mark.parametrize("kind", ["apart", "binary", "outliers"])
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.filterwarnings("ignore:Number of distinct rows")
def test_auto_is_fair_on_awkward_data(kind, seed):
    rng = np.random.default_rng(seed)
    groups = rng.choice(3, 900, p=[0.15, 0.5, 0.35])
    noise, offsets = rng.normal(size=(900, 3)), rng.normal(size=(3, 3))[groups]
    X = {
        "apart": noise + 100 * offsets,
        "binary": noise + 5 * offsets > 0,
        "outliers": rng.standard_cauchy((900, 3)),
    }[kind]
    model = VariationalFairClustering(6, n_init=4, random_state=seed)
    table = GroupCounts(
        model.fit_predict(X, sensitive_features=groups), sensitive_features=groups
    )
    assert table.proportional_balance().min() > 0.8
    assert model.energies_[-1] == pytest.approx(
        model.inertia_ + model.fairness_weight_ * table.kl_error().sum()
    )
