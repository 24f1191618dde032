import itertools

import numpy as np
import ot
import pytest
from fairlearn import metrics as fairlearn
from scipy import sparse
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score

from skfair import metrics
from skfair.datasets import make_identifiable_gaussians, make_unidentifiable_gaussians
from tests.oracles import violation

GEOMETRY = [
    metrics.fair_frechet_distance,
    metrics.ffd_lower_bound,
    metrics.frechet_distance,
    metrics.worst_group_cost,
]


def problem(seed, n=200):
    rng = np.random.default_rng(seed)
    groups, labels = rng.choice(3, n, p=[0.5, 0.3, 0.2]), rng.integers(3, size=n)
    X = (
        rng.normal(size=(n, 4)) @ rng.normal(size=(4, 4)) * (1 + groups[:, None])
        + groups[:, None]
    )
    return X, labels, groups


def pairs(X, labels, groups, *, center, padded):
    for j, (g, h) in itertools.product(
        set(labels), itertools.combinations(set(groups), 2)
    ):
        own, members = (
            X[labels == j] - center * X[labels == j].mean(axis=0),
            groups[labels == j],
        )
        yield [
            own * (members == m)[:, None] if padded else own[members == m]
            for m in (g, h)
        ]


def definition_4_2(U, V):
    spreads = [np.linalg.norm(W - W.mean(axis=0)) / np.sqrt(len(W) - 1) for W in (U, V)]
    slack = ((U**2).sum() + (V**2).sum()) / np.sqrt((len(U) - 1) * (len(V) - 1))
    return ((U.mean(axis=0) - V.mean(axis=0)) ** 2).sum() + np.ptp(spreads) ** 2 + slack


def bures(U, V):
    return ot.gaussian.bures_wasserstein_distance(
        U.mean(axis=0), V.mean(axis=0), np.cov(U.T), np.cov(V.T)
    )


def test_counts_by_hand():
    labels, groups = [0, 0, 0, 0, 1, 1, 1, 1], list("aaabaabb")
    shares, overall = np.array([[0.75, 0.25], [0.5, 0.5]]), [5 / 8, 3 / 8]
    expected = {
        metrics.balance_score: 1 / 3,
        metrics.proportional_balance_score: 2 / 3,
        metrics.kl_fairness_error: sum(entropy(overall, row) for row in shares),
        metrics.mnce_score: entropy(shares[0]) / entropy(overall),
    }
    for metric, value in expected.items():
        assert metric(labels, sensitive_features=groups) == pytest.approx(value)


def test_noise_is_in_the_population_but_in_no_cluster():
    labels, groups = [5, 5, -1, -1], list("abbb")
    assert metrics.balance_score(labels, sensitive_features=groups) == 1
    assert metrics.proportional_balance_score(labels, sensitive_features=groups) == 0.5
    assert metrics.group_costs(
        [[0], [2], [50], [90]], labels, sensitive_features=groups
    ) == {"a": 1, "b": 1}
    assert metrics.matched_accuracy_score([0, 0, 1, 1], labels) == 0.5
    with pytest.raises(ValueError, match="no cluster"):
        metrics.balance_score([-1, -1], sensitive_features=[0, 1])


@pytest.mark.parametrize(
    "settings", [{"delta": 0.05}, {"min_balance": 0.6, "size_max": 60}]
)
def test_violation(settings):
    _, labels, groups = problem(0)
    found = metrics.max_violation(labels, sensitive_features=groups, **settings)
    assert found == pytest.approx(violation(labels, groups, 3, **settings))


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("padded", [True, False])
def test_ffd_is_definition_4_2(center, padded):
    X, labels, groups = problem(0, 40_000)
    expected = max(
        itertools.starmap(
            definition_4_2, pairs(X, labels, groups, center=center, padded=padded)
        )
    )
    found = metrics.fair_frechet_distance(
        X,
        labels,
        sensitive_features=groups,
        squared=True,
        center=center,
        zero_padded=padded,
    )
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(20))
def test_theorem_4_4(seed):
    X, labels, groups = problem(seed)
    lower, exact, upper = (
        metric(X, labels, sensitive_features=groups)
        for metric in (
            metrics.ffd_lower_bound,
            metrics.frechet_distance,
            metrics.fair_frechet_distance,
        )
    )
    assert exact == pytest.approx(
        max(itertools.starmap(bures, pairs(X, labels, groups, center=1, padded=False)))
    )
    assert lower <= exact <= upper

    exact = (
        max(itertools.starmap(bures, pairs(X, labels, groups, center=1, padded=True)))
        ** 2
    )
    upper = (
        metrics.fair_frechet_distance(
            X, labels, sensitive_features=groups, zero_padded=True
        )
        ** 2
    )
    assert (
        upper - max(np.cov(X[labels == j].T).trace() for j in range(3))
        <= exact
        <= upper
    )


@pytest.mark.parametrize("n_columns", [6, 300])
def test_frechet_with_singular_covariances(n_columns):
    rng = np.random.default_rng(0)
    flat = rng.normal(size=(50, 2)) @ rng.normal(size=(2, n_columns))
    X, groups = np.r_[flat, flat + 1], np.arange(100) // 50
    for form in np.asarray, sparse.csr_array:
        found = metrics.frechet_distance(
            form(X), np.zeros(100), sensitive_features=groups, squared=True
        )
        assert found == pytest.approx(n_columns, rel=1e-9)


@pytest.mark.parametrize("metric", GEOMETRY)
def test_geometry_on_hard_input(metric):
    X, labels, groups = problem(1)
    expected = metric(X, labels, sensitive_features=groups)
    for same in (
        X + 1e9,
        X.astype(np.float32),
        sparse.csr_matrix(X),
        np.asfortranarray(X),
    ):
        assert metric(same, labels, sensitive_features=groups) == pytest.approx(
            expected, rel=1e-5
        )
    assert metric(np.ones_like(X), labels, sensitive_features=groups) == 0
    with pytest.raises(ValueError, match="NaN"):
        metric(np.where(X > 9, np.nan, X), labels, sensitive_features=groups)
    with pytest.raises(ValueError, match="labels has length 199"):
        metric(X, labels[1:], sensitive_features=groups)
    if metric is not metrics.worst_group_cost:
        assert metric(X, groups, sensitive_features=groups) == np.inf
        assert metric(X, labels, sensitive_features=np.zeros(200)) == 0


@pytest.mark.parametrize("scale", [0, 1e-8, 1e8])
def test_normalised_ffd_ignores_tightness(scale):
    X = scale * np.random.default_rng(0).normal(size=(20_000, 2))
    found = metrics.fair_frechet_distance(
        X,
        np.zeros(len(X)),
        sensitive_features=np.arange(len(X)) % 2,
        normalize=True,
        squared=True,
    )
    assert found == pytest.approx(2, abs=0.01)


def test_classes_against_fairlearn():
    rng = np.random.default_rng(0)
    y, groups = rng.integers(2, size=(2, 500))
    right = np.where(rng.random(500) < 0.1 + 0.2 * groups * y, 1 - y, y)
    labels, given = 7 - right, {"sensitive_features": groups}
    assert metrics.matched_accuracy_score(y, labels) == accuracy_score(y, right)
    oracles = {
        metrics.accuracy_gap: fairlearn.accuracy_score_difference(y, right, **given),
        metrics.demographic_parity_difference: fairlearn.demographic_parity_difference(
            y, right, **given
        ),
        metrics.equalized_odds_difference: 2
        * fairlearn.equalized_odds_difference(y, right, agg="mean", **given),
    }
    for metric, expected in oracles.items():
        assert metric(y, labels, **given) == pytest.approx(expected)


@pytest.mark.parametrize("probe", [None, LogisticRegression()])
@pytest.mark.parametrize(
    ("make", "auc"),
    [(make_identifiable_gaussians, 1), (make_unidentifiable_gaussians, 0.5)],
)
def test_identifiability(probe, make, auc):
    X, y, groups = make(3000, random_state=0)
    for labels in None, y:
        found = metrics.identifiability_score(
            X, labels, sensitive_features=groups, probe=probe
        )
        assert found == pytest.approx(auc, abs=0.04)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_identifiability_finds_a_group_in_a_faint_direction(container):
    """The groups differ only in their spread, along a direction that is no column."""
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(600, 6)), np.arange(600) % 2
    X[:, 0] *= np.where(groups, 1e-3, 1e-4)
    X = X @ np.linalg.qr(rng.normal(size=(6, 6)))[0]
    assert metrics.identifiability_score(container(X), sensitive_features=groups) > 0.85


def test_identifiability_within_clusters_leaves_out_what_the_cluster_says():
    rng = np.random.default_rng(0)
    labels = np.arange(800) % 2
    groups = rng.random(800) < np.where(labels, 0.8, 0.2)
    given = {"X": rng.normal(9 * labels, 1)[:, None], "sensitive_features": groups}
    assert metrics.identifiability_score(**given) > 0.75
    assert metrics.identifiability_score(**given, labels=labels) < 0.6


def test_identifiability_is_not_fooled():
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(1000, 3)), rng.choice(3, 1000, p=[0.7, 0.2, 0.1])
    copied = metrics.identifiability_score(
        X.repeat(6, axis=0), sensitive_features=groups.repeat(6)
    )
    assert copied == pytest.approx(0.5, abs=0.06)
    assert (
        metrics.identifiability_score(groups[:, None], sensitive_features=groups) == 1
    )
    assert metrics.identifiability_by_cluster(X, groups, sensitive_features=groups) == {
        0: 1,
        1: 1,
        2: 1,
    }
    with pytest.raises(ValueError, match="two groups"):
        metrics.identifiability_score(X, sensitive_features=np.arange(1000) == 0)
