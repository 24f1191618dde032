"""Weights, places, links and doubtful groups in the estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skfair.cluster import FairKMeans, FairKMedian, fair_assignment
from skfair.datasets import make_fair_blobs
from skfair.exceptions import (
    InfeasibleConstraintsError,
    MissingSensitiveFeaturesWarning,
)
from skfair.metrics import impact_ratio_score
from tests.discrete import roles
from tests.rules import broken_rules

both = pytest.mark.parametrize("kind", [FairKMeans, FairKMedian])


def people(n_rows=600):
    X, _, groups = make_fair_blobs(n_rows, groups=[3, 2, 1], random_state=0)
    return X, groups


@pytest.mark.parametrize(
    "model",
    [FairKMeans(4), FairKMedian(4), FairKMedian(4, medoids=True)],
    ids=["means", "medians", "medoids"],
)
def test_all_rules_hold_together(model):
    X, groups = people()
    rng = np.random.default_rng(0)
    must, cannot = rng.permutation(600)[:160].reshape(2, 40, 2)
    given = {
        "sensitive_features": groups,
        "sample_weight": rng.integers(0, 4, 600),
        "must_link": must,
        "cannot_link": cannot,
    }
    rules = {
        "min_impact_ratio": 0.7,
        "size_min": [100, 150, 200, 250],
        "size_max": 300,
        "counts": {1: (30, [50, 80, 100, 120])},
        "min_if_present": {2: 25},
    }
    model.set_params(random_state=0, **rules).fit(X, **given)
    distances = model.transform(X)
    assert not broken_rules(model.labels_, distances, **rules, **given)
    assert model.max_violation_ == 0
    paid = distances[np.arange(600), model.labels_] ** (
        1 + isinstance(model, FairKMeans)
    )
    assert model.inertia_ == pytest.approx(paid @ given["sample_weight"])


def test_centers_are_the_weighted_means():
    X, groups = people()
    weights = np.random.default_rng(0).lognormal(9, 1, 600)
    model = FairKMeans(3, random_state=0)
    model.fit(X, sensitive_features=groups, sample_weight=weights)
    own = np.eye(3)[model.labels_].T * weights
    means = own @ X / own.sum(axis=1)[:, None]
    least = weights @ np.square(X - means[model.labels_]).sum(axis=1)
    assert model.inertia_ == pytest.approx(least, rel=1e-3)
    first, second = (model.predict(X, sensitive_features=groups) for _ in range(2))
    assert_array_equal(first, second)


def test_nobody_is_alone_in_a_team():
    X, women = np.random.default_rng(0).normal(size=(500, 3)), np.arange(500) < 30
    model = FairKMeans(20, size_min=25, size_max=25, min_if_present={True: 2})
    labels = model.set_params(random_state=0).fit_predict(X, sensitive_features=women)
    assert 1 not in np.bincount(labels[women])
    assert set(np.bincount(labels)) == {25}
    assert 1 not in np.bincount(model.assign(X, sensitive_features=women)[women])


@both
def test_each_size_finds_its_crowd(kind):
    sizes = [20, 160, 40, 120, 60, 90]
    X, crowds = make_blobs(sizes, centers=30 * np.eye(6), random_state=0)
    model = kind(6, size_min=sizes, size_max=sizes, random_state=0).fit(X)
    assert_array_equal(model.labels_, crowds)


@both
def test_fixed_centers_come_first_and_stay(kind):
    X, groups = people()
    fixed = X[:2] + 0.25
    model = kind(4, fixed_centers=fixed, random_state=0).fit(
        X, sensitive_features=groups
    )
    assert_array_equal(model.cluster_centers_[:2], fixed)
    assert impact_ratio_score(model.labels_, sensitive_features=groups) >= 0.8 - 1e-9


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_links_shape_the_centers(form):
    """Couples lie far apart along one axis, so only the other can divide them."""
    rng = np.random.default_rng(0)
    side = np.repeat(rng.integers(2, size=100), 2)
    X = np.c_[np.tile([0, 30], 100), 5 * side] + rng.normal(size=(200, 2))
    model = FairKMeans(2, random_state=0)
    model.fit(form(X), must_link=np.arange(200).reshape(-1, 2))
    assert adjusted_rand_score(side, model.labels_) == 1


def test_groups_are_optional_only_beside_another_rule():
    X, _ = people(60)
    assert np.bincount(FairKMeans(3, size_max=20).fit_predict(X)).max() == 20
    with pytest.warns(MissingSensitiveFeaturesWarning):
        FairKMeans(3, size_max=20, delta=0.1).fit(X)
    with pytest.raises(ValueError, match="counts needs"):
        FairKMeans(3, counts={0: (1, 9)}).fit(X)


def test_links_must_leave_a_row_for_each_cluster():
    chain = [(i, i + 1) for i in range(58)]
    with pytest.raises(InfeasibleConstraintsError, match="must_link"):
        FairKMeans(3).fit(people(60)[0], must_link=chain)


def test_a_pipeline_routes_weights_and_links(routing):
    X, groups = people()
    given = {"sensitive_features": groups, "sample_weight": 1 + groups}
    model = FairKMeans(3, random_state=0).set_fit_request(cannot_link=True)
    scaler = StandardScaler().set_fit_request(sample_weight=True)
    make_pipeline(scaler, model).fit(X, cannot_link=[(0, 1)], **given)
    assert not broken_rules(
        model.labels_, X[:, :1].repeat(3, 1), cannot_link=[(0, 1)], **given, delta=0.2
    )


def test_counted_rows_predict_as_fairly_as_single_ones():
    X, sex = roles(6000)
    table, weights = np.unique(np.c_[X, sex], axis=0, return_counts=True)
    model = FairKMeans(3, random_state=0)
    model.fit(table[:, :-1], sensitive_features=table[:, -1], sample_weight=weights)
    labels = model.predict(X, sensitive_features=sex, random_state=0)
    assert impact_ratio_score(labels, sensitive_features=sex) > 0.75


@both
def test_probabilities_make_the_true_groups_fair(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(48_000, 3))
    chance = 1 / (1 + np.exp(-X[:, 0] - rng.normal(0, 1.5, len(X))))
    truth = np.where(rng.random(len(X)) < chance, "b", "a")
    frame = pd.DataFrame({"a": 1 - chance, "b": chance})
    model = kind(4, delta=0.02, random_state=0).fit(
        X[::2], sensitive_features=frame[::2]
    )
    assert model.max_violation_ == 0
    labels = model.predict(X[1::2], sensitive_features=frame[["b", "a"]][1::2])
    assert impact_ratio_score(labels, sensitive_features=truth[1::2]) > 0.9
    with pytest.raises(ValueError, match="would overcorrect"):
        model.predict(X, sensitive_features=truth)
    with pytest.raises(ValueError, match="would be too weak"):
        model.fit(X, sensitive_features=truth).predict(X, sensitive_features=frame)


def test_unknown_groups_at_predict():
    X, groups = people()
    known = pd.Series(groups, dtype="Int64")
    for seen in known, known.mask(X[:, 1] > np.median(X[:, 1])):
        model = FairKMeans(3, missing_groups="ignore", random_state=0)
        model.fit(X, sensitive_features=seen)
        assert model.max_violation_ == 0
        labels = model.predict(X, sensitive_features=known.mask(groups == 2))
        alone = model.predict(X[groups < 2], sensitive_features=groups[groups < 2])
        assert_array_equal(labels[groups < 2], alone)


def test_a_new_combination_is_priced_from_its_parts():
    rng = np.random.default_rng(0)
    features = rng.integers(2, size=(4000, 2))
    X = rng.normal(size=(4000, 3)) + np.c_[2 * features, np.zeros(4000)]
    is_new = features.all(axis=1)
    model = FairKMeans(3, delta=0.02, random_state=0)
    model.fit(X[~is_new], sensitive_features=features[~is_new])
    labels = model.predict(X, sensitive_features=features)
    assert impact_ratio_score(labels, sensitive_features=is_new) > 0.8


def test_an_outlier_gets_a_cluster_that_whole_linked_rows_can_make_fair():
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(3000, 2)), rng.integers(7, size=3000)
    X[:2] = [[300, 0], [0, -300]]
    model = FairKMeans(6, random_state=0)
    model.fit(X, sensitive_features=groups, cannot_link=[(5, 6)])
    assert impact_ratio_score(model.labels_, sensitive_features=groups) >= 0.8
    assert np.bincount(model.labels_, minlength=6).min() in range(7, 60)


def test_limits_and_new_costs_must_be_in_the_order_of_the_named_clusters():
    X, groups = people(60)
    places = pd.Series({"Ash": 30, "Birch": 10, "Cedar": 20})
    costs = pd.DataFrame(np.abs(X[:, :1] - [-5, 0, 5]), columns=places.index)
    turned = places.sort_values()
    for rule in (
        {"size_max": turned},
        {"size_min": turned},
        {"counts": {0: (0, turned)}},
    ):
        with pytest.raises(ValueError, match=r"'Birch' where costs has .* 'Ash'"):
            fair_assignment(costs, sensitive_features=groups, **rule)
    for size_max in places.reset_index(drop=True), places:
        result = fair_assignment(costs, size_max=size_max)
        assert np.bincount(result.labels).tolist() == [30, 10, 20]
    assert_array_equal(result.predict(costs[:9]), result.predict(costs[:9].to_numpy()))
    with pytest.raises(ValueError, match="'Birch' where the assignment has"):
        result.predict(costs[turned.index])


@both
@pytest.mark.parametrize("name", ["init", "fixed_centers"])
def test_given_centres_must_have_the_columns_of_X_in_their_order(kind, name):
    X, groups = people(60)
    homes = pd.DataFrame(X, columns=["lat", "lon"])
    kind(2, **{name: homes[:2]}).fit(homes, sensitive_features=groups)
    model = kind(2, **{name: homes[:2][["lon", "lat"]]})
    with pytest.raises(ValueError, match=f"{name} has 'lon' where X has .* 'lat'"):
        model.fit(homes, sensitive_features=groups)


def test_links_that_could_be_index_labels_get_a_warning():
    X, _ = people(60)
    frame, model = pd.DataFrame(X**2), FairKMeans(2, n_init=1)
    for call in model.fit, fair_assignment:
        call(frame, must_link=[(0, 1)])
        call(frame.set_axis(frame.index + 100), must_link=[(0, 1)])
        call(frame.set_axis(frame.index.astype(str)), must_link=[(0, 1)])
        with pytest.warns(UserWarning, match="also index labels of other rows"):
            call(frame[::-1], must_link=[(0, 1)])
