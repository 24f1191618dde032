"""Fair clusters from a rule that does not see the group."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skfair._centers import _blind
from skfair._centers._proxy import fit_proxy
from skfair._data._groups import read_groups
from skfair.cluster import FairKMeans, FairKMedian
from skfair.exceptions import InfeasibleConstraintsError
from skfair.metrics import impact_ratio_score
from tests.oracles import violation


def applicants(n_rows=8000, n_groups=2):
    """The first column tells much of the group, and plain k-means splits along it."""
    rng = np.random.default_rng(0)
    groups = rng.choice(n_groups, n_rows, p=rng.dirichlet(np.full(n_groups, 20)))
    X = rng.normal(size=(n_rows, 3)) * [1, 1.3, 1]
    X[:, 0] += 2 * groups
    return X, groups


def blind(kind=FairKMeans, n_clusters=4, **parameters):
    return kind(n_clusters, group_blind=True, random_state=0, **parameters)


@pytest.mark.parametrize(
    ("model", "n_groups", "form"),
    [
        (blind(delta=0.05), 2, np.asarray),
        (blind(FairKMedian, delta=0.05), 2, np.asarray),
        (blind(min_impact_ratio=0.95, proxy=LogisticRegression()), 3, np.asarray),
        (blind(delta=0.05), 2, sparse.csr_array),
    ],
)
def test_new_rows_are_fair_without_their_group(model, n_groups, form):
    X, groups = applicants(n_groups=n_groups)
    model.fit(form(X[::2]), sensitive_features=groups[::2])
    new, truth = form(X[1::2]), {"sensitive_features": groups[1::2]}
    assert impact_ratio_score(model.predict(new), **truth) > 0.75
    plain = FairKMeans(4, delta=None, random_state=0).fit(new, **truth)
    assert impact_ratio_score(plain.labels_, **truth) < 0.2


def test_labels_are_one_function_of_X():
    X, groups = applicants(2000)
    X = X.round(1)
    model = blind(delta=0.02).fit(X, sensitive_features=groups)
    model = pickle.loads(pickle.dumps(model))
    assert_array_equal(model.predict(X), model.labels_)
    assert_array_equal(model.predict(X, sensitive_features=1 - groups), model.labels_)
    assert [model.predict(row[None])[0] for row in X[:20]] == list(model.labels_[:20])
    priced = model.transform(X) ** 2 + model.proxy_.predict_proba(X) @ model.prices_
    assert_array_equal(priced.argmin(axis=1), model.labels_)
    recount = violation(model.labels_, groups, 4, delta=0.02)
    assert model.max_violation_ == pytest.approx(recount)
    assert not hasattr(model, "assign")


def test_a_pipeline_predicts_from_X_alone(routing):
    X, groups = applicants(1000)
    pipeline = make_pipeline(StandardScaler(), blind()).fit(
        X, sensitive_features=groups
    )
    assert_array_equal(pipeline.predict(X), pipeline[-1].labels_)


@pytest.mark.parametrize(
    "sizes", [{"size_min": 250, "size_max": 250}, {"size_max": [100, 200, 300, 500]}]
)
def test_sizes_hold_exactly(sizes):
    X, groups = applicants(1000)
    labels = blind(**sizes).fit_predict(X, sensitive_features=groups)
    assert (np.bincount(labels) <= sizes["size_max"]).all()


def test_weights_count_in_the_shares():
    X, groups = applicants(4000)
    weights = 100 * np.exp(X[:, 2] * (groups - 0.5))
    model = blind(delta=0.05, size_max=0.3 * weights.sum())
    labels = model.fit_predict(X, sensitive_features=groups, sample_weight=weights)
    rates = np.array([np.bincount(labels, weights * (groups == g)) for g in (0, 1)])
    assert rates.sum(axis=0).max() <= model.size_max
    rates /= rates.sum(axis=1, keepdims=True)
    assert (rates.min(axis=0) / rates.max(axis=0)).min() > 0.8


def test_groups_that_X_says_nothing_of_cost_little():
    X, groups = applicants(3000)
    groups = np.random.default_rng(1).permutation(groups)
    model = blind().fit(X, sensitive_features=groups)
    free = FairKMeans(4, delta=None, random_state=0).fit(X, sensitive_features=groups)
    assert model.inertia_ < 1.03 * free.inertia_


def test_an_unfair_rule_is_not_returned():
    groups = np.arange(600) % 3
    with pytest.raises(InfeasibleConstraintsError, match="reaches min_impact_ratio="):
        blind(n_clusters=2).fit(np.eye(3)[groups], sensitive_features=groups)
    X, groups = applicants(4000)
    with pytest.raises(InfeasibleConstraintsError, match="overfits"):
        blind(delta=0.02, proxy=DecisionTreeClassifier(random_state=0)).fit(
            X, sensitive_features=groups
        )


def test_rare_groups_and_single_groups_fit():
    X, groups = applicants(600)
    for features in np.r_[9, groups[1:]], np.zeros(600):
        model = blind(proxy=LogisticRegression()).fit(X, sensitive_features=features)
        assert len(set(model.predict(X))) == 4


def test_a_fair_rule_is_kept_when_a_later_correction_overshoots(monkeypatch):
    X, groups = applicants(3000)
    aims = []

    def aim(wanted, *_):
        aims.append(wanted)
        return wanted if len(aims) == 1 else wanted.loosened(wanted.soft * len(X))

    monkeypatch.setattr(_blind, "_aim", aim)
    labels = blind(proxy=LogisticRegression()).fit_predict(X, sensitive_features=groups)
    assert len(aims) > 1
    assert impact_ratio_score(labels, sensitive_features=groups) > 0.7


def test_the_estimates_of_small_groups_add_up_to_their_true_totals():
    """Otherwise the relaxation can be infeasible, whatever the prices."""
    rng = np.random.default_rng(0)
    groups = rng.choice(12, 500, p=rng.dirichlet(np.ones(12)))
    X = rng.normal(size=(500, 2)) + np.c_[groups % 2, groups % 3] * 2
    proxy = fit_proxy(None, X, read_groups(groups, X), rng)
    totals = np.unique(groups, return_counts=True)[1]
    assert_allclose((proxy.seen @ proxy.calibration).sum(axis=0), totals)


def test_rules_that_need_more_than_X_are_refused():
    X, groups = applicants(100)
    with pytest.raises(ValueError, match="sees only X"):
        blind().fit(X, sensitive_features=groups, must_link=[(0, 1)])
    with pytest.raises(ValueError, match="group_blind needs"):
        blind().fit(X)
