import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.cluster import KMeans

from skfair._centers._minimax import minimax_centers
from skfair.cluster import SociallyFairKMeans
from skfair.metrics import worst_group_cost


@pytest.mark.parametrize("seed", range(12))
def test_centre_step_matches_a_convex_solver(seed):
    rng = np.random.default_rng(seed)
    n_groups, k = rng.integers(2, 8), rng.integers(1, 5)
    mass = rng.dirichlet(np.full(k, 0.3), n_groups)
    means, floors = rng.normal(size=(n_groups, k, 2)), rng.random(n_groups)

    def costs(centers):
        return floors + (
            mass * np.square(means - centers.reshape(k, 2)).sum(axis=2)
        ).sum(axis=1)

    below = {"type": "ineq", "fun": lambda v: v[0] - costs(v[1:])}
    oracle = minimize(
        lambda v: v[0], np.r_[50, np.zeros(2 * k)], constraints=below, tol=1e-10
    )
    centers = minimax_centers(
        mass, means, floors, np.full(n_groups, 1 / n_groups), 1e-8
    )
    assert costs(centers).max() == pytest.approx(oracle.fun, rel=1e-5)


def test_small_group_is_served_better_than_by_k_means():
    rng = np.random.default_rng(0)
    groups = np.repeat([0, 1], [1900, 100])
    X = rng.normal(size=(2000, 2)) * (1 + groups[:, None]) + 2 * groups[:, None]
    model = SociallyFairKMeans(4, random_state=0).fit(X, sensitive_features=groups)
    paid = model.transform(X).min(axis=1) ** 2
    assert model.group_costs_ == pytest.approx([paid[:1900].mean(), paid[1900:].mean()])
    plain = KMeans(4, n_init=10, random_state=0).fit_predict(X)
    assert model.group_costs_.max() < 0.7 * worst_group_cost(
        X, plain, sensitive_features=groups
    )


@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
def test_weights_act_as_repeated_rows(unit):
    rng = np.random.default_rng(0)
    groups, weights = rng.integers(3, size=300), rng.integers(5, size=300)
    X = rng.normal(size=(300, 2)) * (1 + groups[:, None])
    model = SociallyFairKMeans(4, random_state=0)
    repeated = clone(model).fit(
        X.repeat(weights, axis=0), sensitive_features=groups.repeat(weights)
    )
    labels = model.fit_predict(
        X, sensitive_features=groups, sample_weight=unit * weights
    )
    assert_array_equal(labels.repeat(weights), repeated.labels_)
    assert model.group_costs_ == pytest.approx(repeated.group_costs_)
    assert model.inertia_ == pytest.approx(unit * repeated.inertia_)


def test_a_group_of_no_weight_has_no_say():
    X, groups = [[0], [2], [100]], list("abc")
    model = SociallyFairKMeans(1).fit(
        X, sensitive_features=groups, sample_weight=[1, 9, 0]
    )
    assert_allclose(model.group_costs_, [1, 1, np.nan], rtol=1e-3)
