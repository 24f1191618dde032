"""predict and assign, where users meet them: on ties, row by row, after set_params."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

from skfair.cluster import (
    FairFrechetClustering,
    FairKMeans,
    FairKMedian,
    FairletClustering,
    VariationalFairClustering,
)
from skfair.datasets import make_fair_blobs
from skfair.metrics import balance_score, impact_ratio_score
from skfair.model_selection import GroupsFromColumns
from tests.discrete import roles
from tests.estimators import CENTER_BASED, PREDICTING, name

PRICED = [FairKMeans, FairKMedian, FairletClustering, VariationalFairClustering]


@pytest.mark.parametrize("kind", PRICED)
@pytest.mark.parametrize("seed", range(3))
def test_ties_survive_rounding_upstream(kind, seed):
    X, sex = roles(5000, seed)
    X = PCA(4, svd_solver="full").fit_transform(X) + 3
    model = kind(4, random_state=seed).fit(X, sensitive_features=sex)
    exact = model.predict(X, sensitive_features=sex, random_state=0)
    least = 0.75 * balance_score(0 * sex, sensitive_features=sex)
    assert balance_score(exact, sensitive_features=sex) > least
    for rounded in X.astype(np.float32), X.round(5):
        assert_array_equal(
            model.predict(rounded, sensitive_features=sex, random_state=0), exact
        )


@pytest.mark.parametrize("method", ["predict", "assign"])
def test_one_row_at_a_time_is_fair(method):
    (X, sex), (new, new_sex) = roles(5000), roles(1500, seed=1)
    frame = pd.DataFrame(X).rename(columns=str).assign(sex=sex)
    steps = make_pipeline(PCA(4, svd_solver="full"), FairKMeans(3, random_state=0))
    pca, model = GroupsFromColumns(steps, "sex").fit(frame).estimator_
    points, seed = (
        pca.transform(pd.DataFrame(new).rename(columns=str)),
        np.random.RandomState(0),
    )
    labels = [
        getattr(model, method)([row], sensitive_features=[group], random_state=seed)[0]
        for row, group in zip(points, new_sex, strict=True)
    ]
    assert impact_ratio_score(labels, sensitive_features=new_sex) > 0.6


def test_a_lone_tied_row_is_drawn_anew_without_a_seed():
    X, sex = np.repeat([[0.0], [9]], 50, axis=0), np.repeat([0, 1], 50)
    model = FairKMeans(2, size_max=50, random_state=0).fit(X, sensitive_features=sex)
    drawn = {model.predict(X[:1], sensitive_features=[0])[0] for _ in range(60)}
    assert drawn == {0, 1}


def test_rows_that_do_not_tie_keep_their_labels():
    X, _, groups = make_fair_blobs(20_000, group_shift=9, random_state=0)
    model = FairKMeans(6, random_state=0).fit(X, sensitive_features=groups)
    for seed in range(3):
        labels = model.predict(X, sensitive_features=groups, random_state=seed)
        assert_array_equal(labels, model.labels_)


@pytest.mark.parametrize("estimator", PREDICTING, ids=name)
def test_parameters_set_after_fit_change_nothing(estimator, blobs):
    X, groups = blobs
    model = clone(estimator).fit(X, sensitive_features=groups)
    before = (
        model.predict(X, sensitive_features=groups),
        model.transform(X),
        model.score(X),
    )
    for parameter in model.get_params().keys() - {"device"}:
        setattr(model, parameter, "nonsense")
    after = (
        model.predict(X, sensitive_features=groups),
        model.transform(X),
        model.score(X),
    )
    for old, new in zip(before, after, strict=True):
        assert_array_equal(old, new)


def test_assign_reads_and_validates_the_current_bounds(blobs):
    X, groups = blobs
    deep = FairFrechetClustering(3, max_epochs=1, random_state=0)
    for model in FairKMeans(3, random_state=0), deep:
        model.fit(X, sensitive_features=groups).set_params(delta=0.0, n_clusters=7)
        labels = model.assign(X, sensitive_features=groups)
        assert impact_ratio_score(labels, sensitive_features=groups) == pytest.approx(1)
        with pytest.raises(ValueError, match="'delta' parameter"):
            model.set_params(delta=2).assign(X, sensitive_features=groups)


def test_assign_keeps_sizes_without_groups(blobs):
    model = FairKMeans(3, size_max=80, random_state=0).fit(blobs[0])
    assert np.bincount(model.set_params(size_max=20).assign(blobs[0][:60])).max() == 20


@pytest.mark.parametrize("estimator", CENTER_BASED, ids=name)
def test_init_starts_at_the_given_centres(estimator, blobs):
    X, groups = blobs
    first = clone(estimator).fit(X, sensitive_features=groups)
    again = clone(estimator).set_params(init=first.cluster_centers_[::-1])
    assert (
        np.mean(again.fit_predict(X, sensitive_features=groups) == 2 - first.labels_)
        > 0.9
    )
    with pytest.raises(ValueError, match=r"init has shape \(2, 3\)"):
        again.set_params(init=X[:2]).fit(X, sensitive_features=groups)


@pytest.mark.parametrize("kind", PRICED)
def test_a_fit_that_runs_out_of_steps_warns(kind):
    X, groups = np.random.default_rng(0).normal(size=(900, 2)), np.arange(900) % 2
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        kind(6, init=X[:6] + 4, max_iter=1).fit(X, sensitive_features=groups)
