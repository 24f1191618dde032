import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_moons

from benchmarks.graphs import load_graph, planted_graph
from skfair._centers._graph import spectral_embedding
from skfair.cluster import FairSpectralClustering
from skfair.exceptions import InfeasibleConstraintsError
from skfair.metrics import matched_accuracy_score
from tests.oracles import violation

GRAPH, COMMUNITIES, GROUPS = planted_graph(300, 3, seed=0)


def fit(graph, groups, n_clusters=3, **settings):
    model = FairSpectralClustering(
        n_clusters, affinity="precomputed", random_state=0, **settings
    )
    return model.fit(graph, sensitive_features=groups)


def cut(dense, labels):
    sides = [labels == j for j in np.unique(labels)]
    return sum(dense[own][:, ~own].sum() / dense[own].sum() for own in sides)


@pytest.mark.parametrize("seed", range(4))
def test_cut_is_near_that_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.random((10, 10)) ** 4, 1)
    dense, groups = weights + weights.T, np.arange(10) % 2
    splits = np.array(list(itertools.product([0, 1], repeat=9)))[1:]
    fair = [
        s for s in np.pad(splits, [(0, 0), (1, 0)]) if s[::2].sum() == s[1::2].sum()
    ]
    model = fit(dense, groups, 2)
    assert model.normalized_cut_ == pytest.approx(cut(dense, model.labels_))
    assert model.normalized_cut_ <= 1.05 * min(cut(dense, split) for split in fair)


def test_finds_the_fair_communities_that_the_groups_hide():
    assert matched_accuracy_score(COMMUNITIES, fit(GRAPH, GROUPS).labels_) > 0.9
    plain = fit(GRAPH, GROUPS, delta=None)
    assert matched_accuracy_score(COMMUNITIES, plain.labels_) < 0.7


@pytest.mark.parametrize(
    "rules",
    [
        {"delta": 0.05},
        {"min_impact_ratio": 0.95},
        {"min_balance": 0.7},
        {"delta": 0.3, "bounds": {0: (0.45, 0.6)}, "size_min": 98},
        {"delta": 0.2, "size_max": 101},
    ],
    ids=str,
)
def test_bounds_hold(rules):
    model = fit(GRAPH, GROUPS, n_init=2, **rules)
    assert violation(model.labels_, GROUPS, 3, **rules) < 1e-9
    assert model.max_violation_ == 0


def test_rules_for_each_cluster_hold():
    sizes, most = [40, 100, 160], [5, 300, 300]
    labels = fit(GRAPH, GROUPS, size_max=sizes, counts={1: (0, most)}).labels_
    assert_array_equal(np.bincount(labels), sizes)
    assert GROUPS[labels == 0].sum() <= 5
    rare = np.arange(300) % 50 == 0
    labels = fit(GRAPH, rare, min_if_present={True: 3}).labels_
    assert set(np.bincount(labels[rare])) <= {0, 3, 6}
    with pytest.raises(InfeasibleConstraintsError, match="size_min"):
        fit(GRAPH, GROUPS, size_min=101)


def test_unknown_groups_count_for_no_share():
    known = np.arange(300) % 4 > 0
    groups = np.where(known, GROUPS, None)
    labels = fit(GRAPH, groups, delta=0.1, missing_groups="ignore").labels_
    assert violation(labels[known], GROUPS[known], 3, delta=0.1) < 1e-9


def test_any_form_of_one_graph_gives_one_answer():
    dense, expected = GRAPH.toarray(), fit(GRAPH, GROUPS, n_init=2)
    forms = [
        pd.DataFrame(dense),
        sparse.coo_matrix(dense.astype(int)),
        sparse.triu(GRAPH),
        dense + 5 * np.eye(300),
        GRAPH * 2.0**-60,
    ]
    for form in forms:
        model = fit(form, GROUPS, n_init=2)
        assert_array_equal(model.labels_, expected.labels_)
        assert model.normalized_cut_ == pytest.approx(cut(dense, model.labels_))
    assert (pickle.loads(pickle.dumps(expected)).affinity_matrix_ != GRAPH).nnz == 0


def test_components_and_isolated_nodes():
    parts = [planted_graph(60, 1, seed)[0] for seed in range(3)]
    graph = sparse.block_diag([*parts, np.zeros((30, 30))])
    # Only the isolated nodes can make the first component fair.
    groups = np.r_[np.arange(60) < 15, np.arange(120) % 2, np.ones(30)]
    model = fit(graph, groups)
    assert model.normalized_cut_ == model.max_violation_ == 0
    assert fit(np.zeros((8, 8)), [0, 1] * 4, 2).normalized_cut_ == 2


def test_size_min_looks_past_many_tiny_components():
    graph = sparse.block_diag([GRAPH, *[[[0, 1], [1, 0]]] * 25])
    labels = fit(graph, np.r_[GROUPS, [0, 1] * 25], size_min=80).labels_
    assert matched_accuracy_score(COMMUNITIES, labels[:300]) > 0.9


def test_neighbours_follow_the_shape_of_the_rows():
    X, y = make_moons(1000, noise=0.06, random_state=0)
    model = FairSpectralClustering(2, size_min=100, random_state=0)
    for rows in X, sparse.csr_array(X):
        assert matched_accuracy_score(y, model.fit_predict(rows)) > 0.99


def test_unusable_graphs_are_named():
    with pytest.raises(ValueError, match=r"square matrix.*list of edges"):
        fit(np.transpose(GRAPH.nonzero())[:300], GROUPS)
    with pytest.raises(ValueError, match="Negative values"):
        fit(-GRAPH, GROUPS)


def test_embedding_holds_the_eigenvectors_of_the_random_walk():
    walk = GRAPH.toarray() / GRAPH.sum(axis=1)[:, None]
    values = np.sort(np.linalg.eigvals(walk).real)[::-1]
    vectors = spectral_embedding(GRAPH, 10, 0, np.random.default_rng(0))[:, :4]
    assert_allclose(walk @ vectors, vectors * values[:4], atol=1e-5)


@pytest.mark.parametrize(("name", "most"), [("facebook", 1.49), ("lastfm", 0.5)])
@pytest.mark.usefixtures("real_data")
def test_real_graphs(name, most):
    graph, groups = load_graph(name)
    model = fit(graph, groups, 5, delta=0.2)
    assert model.normalized_cut_ <= most
    assert violation(model.labels_, groups, 5, delta=0.2) < 1e-9


def test_equal_parts_of_a_grid_are_near_its_quadrants():
    path = sparse.eye_array(40, k=1)
    model = FairSpectralClustering(
        4, affinity="precomputed", size_min=400, random_state=0
    )
    model.fit(sparse.kronsum(path, path))
    # A quadrant has 40 links to the others, and a quarter of the 6,240 ends of links.
    assert model.normalized_cut_ < 1.25 * 4 * 40 / 1560
