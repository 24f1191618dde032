import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from skfair._fairlets import _tree
from skfair.cluster import FairletClustering
from skfair.datasets import make_fair_blobs
from skfair.exceptions import InfeasibleConstraintsError
from skfair.metrics import balance_score


@pytest.mark.parametrize("seed", range(24))
def test_fairlets_are_balanced_and_whole(seed):
    rng = np.random.default_rng(seed)
    n, n_groups = rng.integers(100, 3000), rng.integers(2, 6)
    groups = rng.choice(n_groups, n, p=rng.dirichlet(np.full(n_groups, 20)))
    X = (rng.normal(size=(n, [1, 4, 784][seed % 3])) + groups[:, None]).round(seed % 2)
    balance = rng.uniform(0.2, 0.9) * balance_score(
        np.zeros(n), sensitive_features=groups
    )
    model = FairletClustering(
        3, min_balance=balance, objective=["median", "center"][seed % 2]
    )
    model.set_params(random_state=0).fit(X, sensitive_features=groups)
    assert balance_score(model.fairlets_, sensitive_features=groups) >= balance
    assert (
        len(set(zip(model.fairlets_, model.labels_, strict=True)))
        == model.fairlets_.max() + 1
    )
    paid = cdist(X, model.cluster_centers_)[np.arange(n), model.labels_]
    assert model.inertia_ == pytest.approx(paid.max() if seed % 2 else paid.sum())
    fairlets = model.fairlets_
    assert_array_equal(
        model.set_params(n_clusters=2).fit(X, sensitive_features=groups).fairlets_,
        fairlets,
    )


@pytest.mark.parametrize(("objective", "combine"), [("median", sum), ("center", max)])
@pytest.mark.parametrize(
    ("sizes", "t"), [((3, 3), 1), ((3, 3), 2), ((2, 4), 2), ((3, 4), 2), ((2, 5), 3)]
)
@pytest.mark.parametrize("seed", range(3))
def test_flow_matches_brute_force(objective, combine, sizes, t, seed):
    groups = np.repeat([0, 1], sizes)
    X = np.random.default_rng(seed).normal(size=(len(groups), 2)).round(seed)
    lengths = cdist(X, X)
    pairs = list(itertools.product(np.flatnonzero(groups == 0), np.flatnonzero(groups)))
    best = min(
        combine(lengths[edge] for edge in edges)
        for size in range(1, len(X))
        for edges in itertools.combinations(pairs, size)
        if set(np.bincount(np.ravel(edges), minlength=len(X))) <= set(range(1, t + 1))
    )
    model = FairletClustering(
        1, min_balance=1 / t, objective=objective, decomposition="flow"
    )
    fairlets = model.fit(X, sensitive_features=groups).fairlets_
    assert balance_score(fairlets, sensitive_features=groups) >= 1 / t
    assert combine(
        lengths[a, b] for a, b in pairs if fairlets[a] == fairlets[b]
    ) == pytest.approx(best)


def test_refusals():
    X, groups = np.arange(50.0)[:, None], np.arange(50) < 20
    with pytest.raises(ValueError, match="min_balance=1/t"):
        FairletClustering(2, min_balance=0.45, decomposition="flow").fit(
            X, sensitive_features=groups
        )
    with pytest.raises(
        InfeasibleConstraintsError, match=r"fairlets, fewer than n_clusters=16"
    ):
        FairletClustering(16, min_balance=0.3).fit(X, sensitive_features=groups)


@pytest.mark.parametrize(("balance", "most"), [(0.45, 39_900), (0.49, 40_500)])
def test_cost_on_adult(real_data, balance, most):
    X, _, groups, _ = real_data("Adult")
    model = FairletClustering(10, min_balance=balance, random_state=0).fit(
        X, sensitive_features=groups
    )
    assert balance_score(model.labels_, sensitive_features=groups) >= balance
    assert model.inertia_ <= most


def test_fairlets_stay_small_at_an_awkward_balance():
    X, _, groups = make_fair_blobs(6000, groups=np.linspace(1, 2, 8), random_state=0)
    model = FairletClustering(3, min_balance=0.4003).fit(X, sensitive_features=groups)
    assert np.bincount(model.fairlets_).max() <= 8 * 7  # at the ratio 3/7


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_group_does_not_free_the_others(seed):
    X, _, groups = make_fair_blobs(
        3000, 4, groups=[50, 48, 2], group_shift=12, random_state=seed
    )
    model = FairletClustering(5, random_state=0).fit(X, sensitive_features=groups)
    assert model.max_violation_ == 0
    common = groups < 2
    for labels in (
        model.labels_,
        model.predict(X, sensitive_features=groups),
        model.assign(X, sensitive_features=groups),
    ):
        assert balance_score(labels[common], sensitive_features=groups[common]) > 0.6
        assert balance_score(labels, sensitive_features=groups) >= model.min_balance_


def test_the_tree_is_shallow_where_its_cuts_part_the_groups(monkeypatch):
    X, _, groups = make_fair_blobs(
        20_000, n_clusters=2, groups=[1.82, 1], random_state=3
    )
    sizes, project = [], _tree._project

    def record(X, order, starts, counts, *rest):
        sizes.append(counts.sum())
        return project(X, order, starts, counts, *rest)

    monkeypatch.setattr(_tree, "_project", record)
    monkeypatch.setattr(_tree, "_grow", _tree._grow.py_func)
    _tree.tree_fairlets(X, groups, 0.44)
    assert sum(sizes) < 80 * len(X)


@pytest.mark.parametrize("balance", [0.5, 501 / 1000])
def test_pieces_of_large_data_give_balanced_fairlets(balance, monkeypatch):
    monkeypatch.setattr(_tree, "_PIECE_ROWS", 20)
    groups = np.repeat([0, 1], [1000, 501])
    X = np.random.default_rng(0).normal(groups[:, None], size=(len(groups), 2))
    fairlets = _tree.tree_fairlets(X, groups, balance)
    assert np.bincount(fairlets).min() > 0
    assert balance_score(fairlets, sensitive_features=groups) >= balance
    # 501 to 1,000 is in its lowest terms, so no part of the rows has that balance.
    assert fairlets.max() + 1 == (501 if balance == 0.5 else 1)
