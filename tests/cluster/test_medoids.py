"""Medoids under any distance, and quotas on their groups."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

from skfair.cluster import FairKMedian
from skfair.exceptions import InfeasibleConstraintsError
from tests.oracles import violation, whole_row_optimum

_rng = np.random.default_rng(0)
GROUPS = _rng.choice(["a", "b", "c"], 200, p=[0.5, 0.3, 0.2])
PLACES = _rng.uniform([-60, 150], [80, 210], (200, 2)) + 9 * (GROUPS == "a")[:, None]
PLACES[:, 1] = (PLACES[:, 1] + 180) % 360 - 180  # either side of the date line
KM = 6371.0088 * haversine_distances(np.radians(PLACES))
INPUTS = {"haversine": PLACES, "precomputed": KM}
each_metric = pytest.mark.parametrize("metric", INPUTS)


def fit(X, groups=GROUPS, k=4, weights=None, **parameters):
    model = FairKMedian(k, random_state=0, **parameters)
    return model.fit(X, sensitive_features=groups, sample_weight=weights)


def roads(n_rows, seed):
    """Distances that are neither Euclidean nor symmetric."""
    return shortest_path(np.random.default_rng(seed).exponential(size=(n_rows,) * 2))


@pytest.mark.parametrize("quota", [(0, 2), (2, 2), (0, 0)])
@pytest.mark.parametrize("seed", range(2))
def test_fair_medoids_are_those_of_brute_force(seed, quota):
    D, groups = roads(9, seed), np.arange(9) % 3 == 0
    model = fit(
        D, groups, 2, metric="precomputed", delta=0.2, center_counts={True: quota}
    )
    least = min(
        whole_row_optimum(D[:, pair], groups, delta=0.2, size_min=1)
        for pair in map(list, combinations(range(9), 2))
        if quota[0] <= groups[pair].sum() <= quota[1]
    )
    assert model.inertia_ == pytest.approx(least)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("seed", range(3))
def test_weighted_quotas_are_those_of_brute_force(seed, metric):
    rng = np.random.default_rng(seed)
    X, weights, groups = rng.normal(size=(24, 2)), rng.integers(4, size=24), GROUPS[:24]
    quotas = {"a": (None, 0), "c": (2, None)}
    model = fit(X, groups, 3, weights, metric=metric, delta=None, center_counts=quotas)
    D = cdist(X, X, metric.replace("manhattan", "cityblock"))
    least = min(
        weights @ D[:, rows].min(axis=1)
        for rows in combinations(np.flatnonzero((groups != "a") & (weights > 0)), 3)
        if (groups[list(rows)] == "c").sum() >= 2
    )
    assert model.inertia_ == pytest.approx(least)


@each_metric
def test_distances_are_great_circle_kilometres(metric):
    X = INPUTS[metric]
    model = pickle.loads(pickle.dumps(fit(X, metric=metric, delta=0.1)))
    to_medoids = KM[:, model.medoid_indices_]
    assert_array_equal(model.cluster_centers_, X[model.medoid_indices_])
    assert_allclose(model.transform(X[:7]), to_medoids[:7], atol=1e-6)
    assert model.inertia_ == pytest.approx(to_medoids[range(200), model.labels_].sum())
    assert model.score(X[:7]) == pytest.approx(-to_medoids[:7].min(axis=1).sum())
    assert violation(model.labels_, GROUPS, 4, delta=0.1) < 1e-6
    assert_array_equal(model.predict(X, sensitive_features=GROUPS), model.labels_)
    batch = model.assign(X[:120], sensitive_features=GROUPS[:120])
    assert violation(batch, GROUPS[:120], 4, delta=0.1) < 1e-6
    stream = model.stream()
    for row, group in zip(X, GROUPS, strict=True):
        stream.assign(row, sensitive_features=group)
    assert stream.max_violation_ < 3


@each_metric
def test_fixed_centers_stay_and_count_for_no_quota(metric):
    X, rows = INPUTS[metric], np.flatnonzero(GROUPS == "c")[:2]
    model = fit(X, metric=metric, fixed_centers=X[rows], center_counts={"c": (2, 2)})
    assert_array_equal(model.cluster_centers_[:2], X[rows])
    assert_allclose(model.transform(X)[:, :2], KM[:, rows], atol=1e-6)
    assert GROUPS[model.medoid_indices_[2:]].tolist() == ["c", "c"]
    assert_array_equal(model.medoid_indices_[:2], rows if X is KM else -1)


@each_metric
def test_a_fit_goes_on_from_its_own_centers(metric):
    X = INPUTS[metric]
    first = fit(X, metric=metric)
    for name in "init", "fixed_centers":
        again = fit(X, metric=metric, **{name: first.cluster_centers_})
        assert again.inertia_ < 1.01 * first.inertia_


def test_quotas_on_two_columns_hold_together():
    groups = pd.DataFrame({"kind": GROUPS, "north": np.where(PLACES[:, 0] > 50, *"ny")})
    quotas = {"c": (3, 3), ("north", "n"): (4, 4), "a": (0, 1)}
    model = fit(PLACES, groups, 5, metric="haversine", delta=None, center_counts=quotas)
    chosen = groups.iloc[model.medoid_indices_]
    assert chosen.index.is_unique
    assert (chosen.kind == "c").sum() == 3
    assert (chosen.kind == "a").sum() <= 1
    assert (chosen.north == "n").sum() == 4


@pytest.mark.filterwarnings("ignore:Number of distinct rows")
@each_metric
def test_rows_in_one_place_give_distinct_medoids(metric):
    X = np.zeros((20, 2 if metric == "haversine" else 20), np.float32)
    model = fit(X, np.arange(20) % 2, metric=metric, center_counts={0: (3, 3)})
    assert sorted(np.unique(model.medoid_indices_) % 2) == [0, 0, 0, 1]
    assert model.inertia_ == 0


def test_a_far_group_gives_distinct_medoids():
    X, is_far = np.r_[0:100.0, 1000:1040][:, None], np.arange(140) >= 100
    model = fit(X, is_far, 36, delta=None, center_counts={False: (0, 0)})
    assert len(set(model.medoid_indices_)) == 36
    assert is_far[model.medoid_indices_].all()


@pytest.mark.parametrize(
    ("quotas", "message"),
    [
        ({"a": (3, 4), "b": (2, 4)}, "No 4 distinct rows meet center_counts"),
        ({"a": (0, 1), "b": (0, 1), "c": (0, 1)}, "have {'a': 8"),
    ],
)
def test_quotas_that_cannot_hold(quotas, message):
    with pytest.raises(InfeasibleConstraintsError, match=message):
        fit(PLACES, center_counts=quotas)


@pytest.mark.parametrize(
    ("X", "parameters", "message"),
    [
        (PLACES[:, ::-1], {"metric": "haversine"}, "a latitude from -90 to 90"),
        (KM, {"metric": "haversine"}, "two columns"),
        (KM[:, :9], {"metric": "precomputed"}, "square matrix"),
        (-KM, {"metric": "precomputed"}, "Negative values"),
        (KM, {"metric": "precomputed", "fixed_centers": KM[:1] + 1}, "rows of X"),
        (PLACES, {"center_counts": {"z": (1, 2)}}, "center_counts names 'z'"),
        (PLACES, {"center_counts": {"a": 2}}, "two whole numbers"),
        (PLACES, {"center_counts": {"a": (0.2, 0.5)}}, "two whole numbers"),
        (PLACES, {"medoids": True, "group_blind": True}, "needs free centres"),
    ],
)
def test_bad_input_is_named(X, parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(X, **parameters)
