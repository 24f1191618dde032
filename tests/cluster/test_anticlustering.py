import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.teams import between_sum_of_squares, people
from skfair.cluster import FairAnticlustering
from skfair.exceptions import InfeasibleConstraintsError

X = np.random.default_rng(0).normal(size=(200, 3))


def teams(n_clusters, **settings):
    return FairAnticlustering(n_clusters, random_state=0, **settings)


def widest_gap(labels, column):
    """The most by which two teams differ in their count of one group."""
    return np.ptp(pd.crosstab(labels, column).to_numpy(), axis=0).max()


@pytest.mark.parametrize("seed", range(4))
def test_teams_are_those_of_brute_force(seed):
    rows, groups = X[9 * seed :][:9], np.arange(9) < 4
    splits = map(np.array, itertools.product([0, 1], repeat=9))
    even = [s for s in splits if s[groups].sum() == 2 and s.sum() in (4, 5)]
    model = teams(2).fit(rows, sensitive_features=groups)
    least = min(between_sum_of_squares(rows, split) for split in even)
    assert model.between_sum_of_squares_ == pytest.approx(least)
    means = pd.DataFrame(rows).groupby(model.labels_).mean()
    assert_allclose(model.cluster_centers_, means)


@pytest.mark.parametrize("seed", range(12))
def test_two_columns_and_their_intersections_are_even(seed):
    # Such teams always exist, by de Werra's theorem on colouring a bipartite graph.
    rng = np.random.default_rng(seed)
    n_rows, n_teams = rng.integers(40, 200), rng.integers(2, 20)
    columns = [
        rng.choice(m, n_rows, p=rng.dirichlet(np.ones(m)))
        for m in rng.integers(2, 7, 2)
    ]
    model = teams(n_teams, max_iter=100)
    labels = model.fit_predict(X[:n_rows], sensitive_features=np.transpose(columns))
    for column in *columns, 10 * columns[0] + columns[1], np.zeros(n_rows):
        assert widest_gap(labels, column) <= 1
    assert model.max_violation_ == 0


def test_a_spread_that_cannot_be_even_is_reported():
    # Each way to pair these four rows unites one value of one column.
    groups = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]
    model = teams(2).fit(X[:4], sensitive_features=groups)
    assert_array_equal(np.bincount(model.labels_), [2, 2])
    assert model.max_violation_ == 1


def test_variances_are_matched_on_request():
    def gaps(match):
        labels = teams(10, match=match).fit_predict(np.c_[X[:, :2], np.ones(200)])
        table = pd.DataFrame(X[:, :2]).groupby(labels)
        return np.ptp(table.mean(), axis=0).max(), np.ptp(table.std(), axis=0).max()

    assert max(gaps("variances")) < 0.05 < 0.3 < gaps("means")[1]


def test_sizes_are_as_equal_as_their_limits_allow():
    groups = np.arange(200) % 4 == 0
    model = teams(4, size_min=[80, 1, 1, 1], size_max=[200, 200, 200, 8])
    labels = model.fit_predict(X, sensitive_features=groups)
    assert_array_equal(np.bincount(labels), [80, 56, 56, 8])
    assert_array_equal(np.bincount(labels[groups]), [20, 14, 14, 2])
    assert model.between_sum_of_squares_ < 0.01


@pytest.mark.parametrize("seed", range(10))
def test_mixed_rules_hold(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_teams = 120 + seed, 10
    groups = rng.permutation(np.repeat(list("abcd"), [15, 25, 40, 40 + seed]))
    must, cannot = rng.permutation(n_rows)[:80].reshape(2, 20, 2)
    must[:3, 0] = must[0, 0]
    least = rng.integers(0, 4, n_teams)
    model = teams(n_teams, min_if_present={"a": 2}, counts={"b": (least, 4)})
    labels = model.set_params(max_iter=100).fit_predict(
        X[:n_rows], sensitive_features=groups, must_link=must, cannot_link=cannot
    )
    table = pd.crosstab(labels, groups)
    assert np.ptp(np.bincount(labels)) <= 1
    assert (table["a"] != 1).all()
    assert table["b"].between(least, 4).all()
    assert not np.diff(labels[must]).any()
    assert np.diff(labels[cannot]).all()
    # Random teams would have about 27.
    assert model.between_sum_of_squares_ < 1


@pytest.mark.parametrize(
    ("n_women", "n_teams_by_count"),
    [(30, [5, 0, 15]), (31, [5, 0, 14, 1]), (50, [0, 0, 10, 10])],
)
def test_a_small_group_is_in_as_many_teams_as_can_be(n_women, n_teams_by_count):
    women, model = np.arange(200) < n_women, teams(20, min_if_present={True: 2})
    labels = model.fit_predict(X, sensitive_features=women, must_link=[(0, 99), (1, 2)])
    counts = np.bincount(labels[women], minlength=20)
    assert np.bincount(counts).tolist() == n_teams_by_count


def test_links_leave_the_groups_even():
    groups, pairs = np.arange(200) < 60, np.arange(100).reshape(50, 2)
    model = teams(10, max_iter=100)
    labels = model.fit_predict(X, sensitive_features=groups, must_link=pairs)
    assert widest_gap(labels, groups) == 0


def test_rules_that_cannot_hold_are_refused():
    with pytest.raises(InfeasibleConstraintsError, match="size_max"):
        teams(4, size_max=49).fit(X)
    with pytest.raises(InfeasibleConstraintsError, match="size_min"):
        teams(4, size_min=51).fit(X)
    with pytest.raises(InfeasibleConstraintsError, match="cannot_link"):
        teams(2).fit(X[:6], cannot_link=[(0, 1), (1, 2), (0, 2)])
    couples = np.arange(6).reshape(3, 2)
    with pytest.raises(
        InfeasibleConstraintsError, match=r"(?s)size_m.*equal by default"
    ):
        teams(2).fit(X[:6], must_link=couples)
    labels = teams(2, size_max=4).fit_predict(X[:6], must_link=couples)
    assert sorted(np.bincount(labels)) == [2, 4]


def test_unknown_groups_fill_the_other_seats():
    groups = np.array(["f", "m", None, None] * 50)
    labels = teams(5, missing_groups="ignore").fit_predict(X, sensitive_features=groups)
    assert widest_gap(labels, groups.astype(str)) == 0


def test_pipeline_routes_links(routing):
    model = teams(4).set_fit_request(must_link=True)
    labels = make_pipeline(StandardScaler(), model).fit_predict(
        X, must_link=[(0, i) for i in range(1, 9)]
    )
    assert len(set(labels[:9])) == 1


@pytest.mark.parametrize(
    ("n_rows", "n_teams", "most"),
    [(200, 10, 0.0235), (1000, 40, 0.0283), (2000, 100, 0.164)],
)
@pytest.mark.usefixtures("real_data")
def test_adult(n_rows, n_teams, most):
    rows, sex = people(n_rows)
    labels = teams(n_teams).fit_predict(rows, sensitive_features=sex)
    assert between_sum_of_squares(rows, labels) <= most
    assert widest_gap(labels, sex) <= 1
