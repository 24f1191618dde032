"""The search for centres, below the estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skfair._assignment._bounds import Bounds
from skfair._assignment._constraints import Constraints
from skfair._centers._lloyd import priced_step
from skfair._centers._minimax import minimax_step
from skfair._centers._objectives import OBJECTIVES, Means
from skfair._centers._starts import Search, best_of_starts
from skfair._data._rows import Rows

each_metric = pytest.mark.parametrize("metric", OBJECTIVES)


def find_centers(X, groups, weights=None, metric="sqeuclidean", step=None, **settings):
    rows = Rows(X, groups.astype(np.int32), groups.max() + 1, weights, width=3)
    search = Search(3, "k-means++", 4, 300, 1e-4, 0, 0)._replace(**settings)
    objective = OBJECTIVES[metric].fixing(len(search.fixed(X.shape[1])))
    step = step or priced_step(objective, Bounds(Constraints.of_sizes(rows.totals, 3)))
    return best_of_starts(rows, objective, step, search).centers


def three_blobs(n_rows):
    X = np.random.default_rng(0).normal(0, 0.1, (n_rows, 2))
    return X + 10 * (np.arange(n_rows) % 3)[:, None], np.arange(n_rows) % 2


@each_metric
@pytest.mark.parametrize("init", ["k-means++", [[5, 5], [1, 1], [19, 19]]])
def test_fixed_centres_come_first_and_the_others_cover_the_rest(metric, init):
    centers = find_centers(
        *three_blobs(300), metric=metric, init=init, fixed_centers=[[11, 9]]
    )
    assert_array_equal(centers[0], [11, 9])
    assert_allclose(np.sort(centers[1:], axis=0), [[0, 0], [20, 20]], atol=0.1)


@pytest.mark.parametrize("shape", [(4, 2), (1, 3)])
def test_fixed_centres_of_a_wrong_shape_are_named(shape):
    with pytest.raises(ValueError, match="fixed_centers has shape"):
        find_centers(*three_blobs(30), fixed_centers=np.zeros(shape))


@pytest.mark.parametrize(
    "settings",
    [*({"metric": metric} for metric in OBJECTIVES), {"step": minimax_step}],
)
def test_whole_weights_are_repeated_rows_in_any_order(settings):
    rng = np.random.default_rng(0)
    X, groups, weights = (
        rng.random((40, 3)),
        np.arange(40) % 2,
        rng.integers(4, size=40),
    )
    repeated = rng.permutation(np.arange(40).repeat(weights))
    assert_allclose(
        find_centers(X, groups, weights * 1.0, **settings),
        find_centers(X[repeated], groups[repeated], **settings),
    )


def test_the_starts_ignore_units_and_sparsity():
    X, groups = np.random.default_rng(0).random((200, 3)), np.zeros(200, int)
    centers = find_centers(X, groups)
    assert_allclose(find_centers(X * 1e3 + 7, groups), centers * 1e3 + 7)
    assert_allclose(find_centers(sparse.csr_array(X), groups), centers)


@pytest.mark.parametrize("step", [None, minimax_step])
@pytest.mark.parametrize("n_rows", [300, 12_000])
def test_a_group_of_no_weight_draws_no_centre(n_rows, step):
    X, groups = three_blobs(n_rows)
    X[groups == 1] += 500
    centers = find_centers(X, groups, 2.0 * (groups == 0), Means.metric, step)
    assert_allclose(np.sort(centers[:, 0]), [0, 10, 20], atol=0.1)
