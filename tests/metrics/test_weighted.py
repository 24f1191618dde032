import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

from skfair import metrics
from skfair.exceptions import ScoringError

COUNTS = [
    metrics.impact_ratio_score,
    metrics.balance_score,
    metrics.proportional_balance_score,
    metrics.kl_fairness_error,
    metrics.mnce_score,
    metrics.max_violation,
]
CLASSES = [
    metrics.accuracy_gap,
    metrics.demographic_parity_difference,
    metrics.equalized_odds_difference,
]
GEOMETRY = [
    metrics.fair_frechet_distance,
    metrics.ffd_lower_bound,
    metrics.frechet_distance,
    metrics.worst_group_cost,
]


def rows(seed=0, n_columns=3):
    """One cluster and one group have no weight, and some rows are noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, n_columns)) * (rng.random((200, n_columns)) < 0.7)
    labels, groups = rng.integers(-1, 3, 200), rng.integers(4, size=200)
    weights = rng.integers(4, size=200) * (labels != 1) * (groups != 2)
    return X, rng.integers(3, size=200), labels, groups, weights


def call(metric, X, y, labels, groups, **options):
    leading = [X] if metric in GEOMETRY else [y] if metric in CLASSES else []
    return metric(*leading, labels, sensitive_features=groups, **options)


@pytest.mark.parametrize("metric", COUNTS + CLASSES + GEOMETRY)
@pytest.mark.parametrize("seed", range(3))
def test_whole_weights_are_repeated_rows(metric, seed):
    *inputs, weights = rows(seed)
    expected = call(metric, *(part.repeat(weights, axis=0) for part in inputs))
    assert 0 < expected < np.inf
    assert call(metric, *inputs, sample_weight=weights) == pytest.approx(expected)


def test_weighted_accuracy():
    score = metrics.matched_accuracy_score
    assert score(list("aab"), [0, 1, 1], sample_weight=[1, 7, 2]) == 0.7


@pytest.mark.parametrize("metric", GEOMETRY)
@pytest.mark.parametrize("n_columns", [3, 60])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.csr_matrix])
def test_weights_on_sparse_and_wide_data(metric, n_columns, form):
    X, *inputs, weights = rows(n_columns=n_columns)
    expected = call(metric, *(part.repeat(weights, axis=0) for part in (X, *inputs)))
    found = call(metric, form(X), *inputs, sample_weight=weights)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("metric", COUNTS[:-1] + CLASSES + GEOMETRY[-1:])
def test_shares_and_means_ignore_the_scale_of_weights(metric):
    *inputs, weights = rows()
    expected = call(metric, *inputs, sample_weight=weights)
    assert call(metric, *inputs, sample_weight=weights / 1e6) == pytest.approx(expected)


@pytest.mark.parametrize("metric", [COUNTS[0], GEOMETRY[0]])
def test_weights_on_dask(metric):
    *inputs, weights = rows()
    lazy = [da.from_array(part, 70) for part in inputs]
    found = call(metric, *lazy, sample_weight=da.from_array(weights, 90))
    assert found == pytest.approx(call(metric, *inputs, sample_weight=weights))


def test_weights_with_another_index_are_refused():
    groups, weights = pd.Series(list("aab")), pd.Series([1, 2, 3])[::-1]
    with pytest.raises(ValueError, match="index of sample_weight"):
        metrics.balance_score(
            [0, 1, 0], sensitive_features=groups, sample_weight=weights
        )


@pytest.mark.parametrize("metric", COUNTS)
def test_probabilities_are_rows_split_between_groups(metric):
    _, _, labels, _, weights = rows()
    chances = np.random.default_rng(0).dirichlet([0.2] * 3, 200)
    expected = metric(
        labels.repeat(3),
        sensitive_features=np.tile([0, 1, 2], 200),
        sample_weight=(chances * weights[:, None]).ravel(),
    )
    found = metric(labels, sensitive_features=chances, sample_weight=weights)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("metric", COUNTS)
@pytest.mark.parametrize("wrap", [np.array, da.from_array])
def test_unknown_groups_are_left_out_of_the_shares(metric, wrap):
    _, _, labels, groups, _ = rows()
    known = (groups != 2) & (labels != 1)
    found = metric(
        wrap(labels),
        sensitive_features=np.where(known, groups, np.nan),
        missing_groups="ignore",
    )
    expected = metric(labels[known], sensitive_features=groups[known])
    assert found == pytest.approx(expected)


def test_unknown_groups_count_for_the_sizes():
    table = metrics.GroupCounts(
        [0, 0, 0, 1], sensitive_features=["a", "b", None, None], missing_groups="ignore"
    )
    assert table.unknown.tolist() == [1, 1]
    assert_allclose(table.balance(), [1, np.nan])
    assert table.violation(size_max=2, delta=0).tolist() == [1, 0]


def test_scorers_are_routed_the_weights(routing):
    X, _, _, groups, weights = rows()
    model = KMeans(2, random_state=0).set_fit_request(sample_weight=False)
    params = {"sensitive_features": groups % 2, "sample_weight": weights}
    scores = cross_val_score(
        model, X, scoring=metrics.balance_scorer, cv=KFold(2), params=params
    )
    assert scores[0] == metrics.balance_score(
        model.fit(X[100:]).predict(X[:100]), **{k: v[:100] for k, v in params.items()}
    )
    with pytest.raises(ScoringError, match="takes no sample_weight"):
        metrics.identifiability_scorer(model, X, **params)


def test_a_search_without_routing_passes_the_weights():
    X, y, _, _, weights = rows()
    model = KMeans(2, random_state=0)
    search = GridSearchCV(
        model, {}, scoring=metrics.matched_accuracy_scorer, cv=KFold(2)
    )
    search.fit(X, y, sample_weight=weights)
    labels = model.fit(X[100:], sample_weight=weights[100:]).predict(X[:100])
    assert search.cv_results_["split0_test_score"] == metrics.matched_accuracy_score(
        y[:100], labels, sample_weight=weights[:100]
    )


@pytest.mark.parametrize("metric", [COUNTS[0], CLASSES[0], GEOMETRY[0]])
def test_scorers_can_leave_out_unknown_groups(metric):
    X, y, _, groups, weights = rows()
    model, known = KMeans(2, random_state=0).fit(X), groups != 3
    scorer = metrics.make_fairness_scorer(metric, missing_groups="ignore")
    features = pd.Series(groups).where(known)
    kept = (part[known] for part in (X, y, model.labels_, groups))
    assert scorer(
        model, X, y, sensitive_features=features, sample_weight=weights
    ) == pytest.approx(call(metric, *kept, sample_weight=weights[known]))


def test_violation_of_counts_and_presence():
    table = metrics.GroupCounts([0, 0, 0, 1, 1, 1], sensitive_features=list("aababb"))
    assert table.violation(counts={"a": ([0, 3], 4)}).tolist() == [0, 2]
    assert table.violation(min_if_present={"b": 2}).tolist() == [1, 0]
    assert table.violation(size_max=[1, 5], delta=None).tolist() == [2, 0]
