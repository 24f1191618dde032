import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.preprocessing import StandardScaler

from benchmarks.setups import ADULT_COLUMNS
from skfair.cluster import FairKMeans, FairKMedian
from skfair.datasets import fetch_adult, make_fair_blobs
from skfair.metrics import balance_score
from tests.oracles import violation


def assert_repeats_labels(model, X, groups):
    """predict gives labels_, but for the order in which tied rows are dealt."""
    labels = model.predict(X, sensitive_features=groups)
    assert_array_equal(
        *(np.bincount(one * 3 + groups) for one in (labels, model.labels_))
    )
    priced = (
        model.transform(X) ** (1 + isinstance(model, FairKMeans))
        + model.prices_[groups]
    )
    rows = np.arange(len(labels))
    assert_allclose(priced[rows, labels], priced[rows, model.labels_], rtol=1e-3)


@pytest.mark.parametrize("kind", [FairKMeans, FairKMedian])
@pytest.mark.parametrize("seed", range(10))
def test_promise_on_heavy_tails(kind, seed):
    rng = np.random.default_rng(seed)
    n, k = rng.integers(300, 8000), int(rng.integers(2, 9))
    groups = rng.choice(3, n, p=[0.6, 0.3, 0.1])
    X = (rng.standard_t(1.5, (n, 3)) + groups[:, None]).round(seed % 3)
    settings = [
        {"delta": 0.1},
        {"min_balance": 0.1},
        {"delta": 0.3, "size_max": int(1.2 * n / k)},
    ][seed % 3]
    model = kind(k, random_state=seed, **settings).fit(X, sensitive_features=groups)
    assert len(set(model.labels_)) == k
    assert model.max_violation_ == 0
    assert violation(model.labels_, groups, k, **settings) < 1e-6
    assert_repeats_labels(model, X, groups)
    power = 2 if kind is FairKMeans else 1
    paid = cdist(X, model.cluster_centers_)[np.arange(n), model.labels_] ** power
    assert model.inertia_ == pytest.approx(paid.sum())


def test_median_centres():
    X = np.random.default_rng(0).exponential(size=(101, 3))
    one = np.zeros(101, int)
    total = minimize(lambda c: cdist(X, [c]).sum(), X.mean(axis=0)).fun
    model = FairKMedian(1, tol=1e-9).fit(X, sensitive_features=one)
    assert model.inertia_ == pytest.approx(total)
    model = FairKMedian(1, metric="manhattan").fit(X, sensitive_features=one)
    assert_allclose(model.cluster_centers_[0], np.median(X, axis=0))
    model = FairKMedian(1, medoids=True).fit(X, sensitive_features=one)
    assert model.medoid_indices_ == cdist(X, X).sum(axis=0).argmin()


def test_assign_holds_a_batch_to_the_bounds(blobs):
    X, groups = blobs
    model = FairKMeans(3, delta=0.1, random_state=0).fit(X, sensitive_features=groups)
    batch = X[:150] * 0.5
    labels = model.assign(batch, sensitive_features=groups[:150])
    assert violation(labels, groups[:150], 3, delta=0.1) < 1e-6


def test_identical_rows_split_in_the_fitted_proportions():
    X, groups = (
        np.repeat([[0.0], [0], [9]], [40, 30, 10], axis=0),
        np.repeat([0, 1, 1], [40, 30, 10]),
    )
    model = FairKMeans(2, delta=0, size_max=60, random_state=0).fit(
        X, sensitive_features=groups
    )
    tripled = model.predict(X.repeat(3, axis=0), sensitive_features=groups.repeat(3))
    assert_array_equal(np.bincount(tripled), 3 * np.bincount(model.labels_))
    seed = np.random.RandomState(0)
    lone = [
        model.predict([[0.0]], sensitive_features=[0], random_state=seed)[0]
        for _ in range(1000)
    ]
    assert np.mean(lone) == pytest.approx(model.labels_[:40].mean(), abs=0.05)


def test_overlapping_columns_price_a_new_combination(blobs):
    X, first = blobs
    columns = pd.DataFrame(
        {"sex": first, "site": np.where(first, "x", ["x", "y"] * 120)}
    )
    model = FairKMeans(3, intersectional=False, random_state=0).fit(
        X, sensitive_features=columns
    )
    assert violation(model.labels_, columns.to_numpy(str), 3, delta=0.2) < 1e-6
    new = pd.DataFrame({"site": ["y"] * 240, "sex": 1})
    priced = model.transform(X) ** 2 + model.prices_[1] + model.prices_[3]
    labels = model.predict(X, sensitive_features=new)
    assert_allclose(priced[np.arange(240), labels], priced.min(axis=1))


def test_sparse_rows_are_never_dense():
    X = sparse.random_array((20_000, 200_000), density=2e-5, rng=0, format="csr")
    groups = np.arange(20_000) % 2
    model = FairKMeans(3, n_init=2, random_state=0).fit(X, sensitive_features=groups)
    assert violation(model.labels_, groups, 3, min_impact_ratio=0.8) < 1e-6
    assert_repeats_labels(model, X, groups)


def test_sparse_and_dense_rows_agree(blobs):
    X, groups = blobs
    model = FairKMeans(3, random_state=0).fit(
        sparse.csr_matrix(X), sensitive_features=groups
    )
    assert_array_equal(model.predict(X, sensitive_features=groups), model.labels_)
    assert_allclose(
        model.transform(sparse.csc_array(X)), cdist(X, model.cluster_centers_)
    )


@pytest.mark.parametrize(
    ("data", "model", "most"),
    [
        ("Adult", FairKMeans(10, min_balance=0.4894), 59_100),
        ("Adult L2", FairKMeans(10, min_balance=0.4894), 10_260),
        ("Bank", FairKMeans(10, delta=0.2), 67_100),
        ("Adult", FairKMedian(10, delta=0.2), 37_500),
    ],
)
def test_cost_on_real_data(real_data, data, model, most):
    X, _, groups, _ = real_data(data)
    costs = []
    for seed in range(5):
        model.set_params(random_state=seed).fit(X, sensitive_features=groups)
        assert model.max_violation_ == 0
        costs.append(model.inertia_)
    assert np.median(costs) <= most


@pytest.mark.parametrize(
    ("columns", "subset"),
    [(ADULT_COLUMNS, "test"), (["education-num", "hours-per-week"], "train")],
)
def test_predict_keeps_balance_on_adult(real_data, columns, subset):
    train, new = fetch_adult(subset="train"), fetch_adult(subset=subset)
    scaler = StandardScaler().fit(train.data[columns])
    model = FairKMeans(10, delta=0.02, random_state=0)
    model.fit(
        scaler.transform(train.data[columns]),
        sensitive_features=train.sensitive_features,
    )
    labels = model.predict(
        scaler.transform(new.data[columns]), sensitive_features=new.sensitive_features
    )
    assert balance_score(labels, sensitive_features=new.sensitive_features) >= 0.43


def cost_of(X, y):
    return sum((y == j).sum() * X[y == j].var(axis=0).sum() for j in set(y))


@pytest.mark.parametrize("seed", range(12))
def test_close_clusters_among_far_ones_are_not_merged(seed):
    rng = np.random.default_rng(seed)
    centers = rng.uniform(-10, 10, (20, 8))
    centers[1], centers[3] = centers[0] + 1, centers[2] + 0.7
    y, groups = rng.integers(20, size=4000), rng.integers(2, size=4000)
    X = rng.normal(centers[y], 0.1)
    model = FairKMeans(20, delta=0.5, random_state=0).fit(X, sensitive_features=groups)
    assert model.inertia_ == pytest.approx(cost_of(X, y))


def test_bounds_that_must_be_missed_do_not_wreck_the_clusters():
    # At 17 rows a cell this delta leaves no room, so a count may miss by under a row.
    X, y, groups = make_fair_blobs(
        5000, 20, n_clusters=30, groups=np.linspace(1, 3, 10), random_state=1
    )
    model = FairKMeans(30, delta=0.02, random_state=0).fit(X, sensitive_features=groups)
    assert 0 < model.max_violation_ < 1
    assert model.inertia_ < 1.3 * cost_of(X, y)
