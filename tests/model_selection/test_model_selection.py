import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skfair.cluster import FairKMeans, VariationalFairClustering
from skfair.datasets import make_fair_blobs
from skfair.metrics import balance_score, balance_scorer
from skfair.model_selection import (
    BestFairEnough,
    GroupsFromColumns,
    StratifiedByGroupKFold,
    tradeoff_curve,
)
from skfair.preprocessing import FrechetAligner


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("routed", [False, True])
def test_wrapper_is_fair_everywhere(blobs, library, routed):
    X, groups = blobs
    frame = library.DataFrame({**dict(zip("xyz", X.T, strict=True)), "sex": groups})
    model = GroupsFromColumns(
        make_pipeline(StandardScaler(), FairKMeans(3, random_state=0)), "sex"
    )
    folds = StratifiedByGroupKFold(3, columns="sex")
    search = GridSearchCV(
        model,
        {"estimator__fairkmeans__delta": [0.99, 0.3, 0.01]},
        scoring={"balance": balance_scorer, "cost": lambda model, X: model.score(X)},
        refit=BestFairEnough("cost", "balance", at_least=0.15),
        cv=folds,
    )
    with config_context(enable_metadata_routing=routed):
        labels = search.fit(frame).predict(frame)
        held_out = cross_val_predict(model, frame, cv=folds)
    assert search.best_index_ == 1
    assert search.best_estimator_.estimator_[0].n_features_in_ == 3
    assert_array_equal(labels, search.best_estimator_.labels_)
    assert (
        min(
            balance_score(found, sensitive_features=groups)
            for found in (labels, held_out)
        )
        > 0.25
    )
    assert search.transform(frame[["x", "y", "z"]]).shape == (240, 3)
    with pytest.raises(ValueError, match="no column 'sex'"):
        search.predict(frame[["x", "y", "z"]])


def test_folds_hold_each_group_in_its_share(blobs, routing):
    X, groups = blobs
    folds = StratifiedByGroupKFold(4, shuffle=True, random_state=0)
    tests = [test for _, test in folds.split(X, sensitive_features=groups)]
    assert sorted(np.concatenate(tests)) == list(range(240))
    assert [np.bincount(groups[test]).tolist() for test in tests] == [[40, 20]] * 4
    search = GridSearchCV(
        FairKMeans(3), {"delta": [0.1]}, scoring=balance_scorer, cv=folds
    )
    assert search.fit(X, sensitive_features=groups).n_splits_ == 4
    with pytest.raises(ValueError, match="True have one row"):
        next(folds.split(X, groups=np.arange(240) == 0))


def test_refit_rule_refuses_an_unfair_winner():
    results = {"mean_test_cost": [-1, np.nan], "mean_test_balance": [0.1, 0.5]}
    with pytest.raises(ValueError, match="No candidate"):
        BestFairEnough("cost", "balance", 0.4)(results)


@pytest.mark.parametrize(
    ("estimator", "name", "values"),
    [
        (FairKMeans(3, random_state=0), "delta", [0.8, 0.4, 0.02]),
        (
            make_pipeline(VariationalFairClustering(3, random_state=0)),
            "variationalfairclustering__fairness_weight",
            [0, 2e3, 1e6],
        ),
    ],
)
def test_tradeoff_curve(blobs, estimator, name, values):
    X, groups = blobs
    curve = tradeoff_curve(
        estimator, X, sensitive_features=groups, param_name=name, param_range=values
    )
    assert (np.diff(curve.costs) > 0).all()
    assert (np.diff(curve.fairness) > 0).all()
    assert curve.plain_cost == pytest.approx(
        KMeans(3, n_init=10, random_state=0).fit(X).inertia_, rel=0.01
    )
    assert curve.fairest_within(curve.extra_costs[1]) is curve.estimators[1]
    assert curve.cheapest_with(curve.fairness[1]).get_params()[name] == values[1]
    with pytest.raises(ValueError, match="the fairest has"):
        curve.cheapest_with(0.9)


def test_tradeoff_curve_finds_the_clusters_that_loose_bounds_allow():
    # The 3 far rows can have a cluster only if it may be nearly all of one group.
    X, _, groups = make_fair_blobs(600, groups=[49, 49, 2], random_state=0)
    X[np.flatnonzero(groups == 0)[:3]] += 40
    frame = pd.DataFrame(X, columns=["x", "y"]).assign(group=groups)
    model = GroupsFromColumns(FairKMeans(4, random_state=0), "group")
    deltas = [0.02, 0.3, 0.99]
    curve = tradeoff_curve(
        model, frame, param_name="estimator__delta", param_range=deltas
    )
    for delta, cost in zip(deltas, curve.costs, strict=True):
        model.set_params(estimator__delta=delta).fit(frame)
        assert cost <= 1.01 * model.estimator_.inertia_


def test_groups_reach_a_transformer_that_needs_them(blobs):
    X, groups = blobs
    frame = pd.DataFrame(X, columns=list("xyz")).assign(site=groups)
    steps = make_pipeline(FrechetAligner(random_state=0), KMeans(3, random_state=0))
    model = GroupsFromColumns(steps, "site").fit(frame)
    assert np.mean(model.predict(frame) == model.labels_) > 0.99


def test_tradeoff_curve_starts_warm_inside_a_wrapper(blobs, monkeypatch):
    inits, fit = [], FairKMeans._fit
    monkeypatch.setattr(
        FairKMeans,
        "_fit",
        lambda self, *data: inits.append(self.init) or fit(self, *data),
    )
    frame = pd.DataFrame(blobs[0], columns=list("xyz")).assign(site=blobs[1])
    model = GroupsFromColumns(FairKMeans(3, random_state=0), "site")
    curve = tradeoff_curve(
        model, frame, param_name="estimator__delta", param_range=[0.1, 0.2]
    )
    assert inits[1].shape == (3, 3)
    assert curve.estimators[1].estimator_.init == "k-means++"
