import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.stats import binom, fisher_exact, norm
from scipy.stats.contingency import relative_risk

from benchmarks.audit import ON_THE_BOUND, OUTSIDE, SURVEYS_ON_THE_BOUND
from skfair.inspection import audit
from skfair.inspection._rates import RateRatio, ratio_interval
from skfair.inspection._significance import significance
from tests.inspection.tables import audit_counts


def test_p_value_is_that_of_the_profile_likelihood():
    def loss(low, high):
        return -(30.5 * np.log(low) + 169.5 * np.log1p(-low)
                 + 79.5 * np.log(high) + 220.5 * np.log1p(-high))  # fmt: skip

    best = minimize_scalar(lambda rate: loss(0.8 * rate, rate), bounds=(0.01, 0.99))
    root = np.sqrt(2 * (best.fun - loss(30.5 / 200, 79.5 / 300)))
    p_value = RateRatio(30, 200, 80, 300, 0.8).p_below()
    assert p_value == pytest.approx(norm.sf(root), rel=1e-5)


def test_at_a_ratio_of_one_the_p_value_is_near_fishers():
    expected = fisher_exact([[10, 15], [20, 5]], "less").pvalue
    assert RateRatio(10, 25, 20, 25, 1).p_below() == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(("n", "m"), [(3, 500), (500, 3), (20, 20), (50, 400)])
@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5, 0.95])
def test_exact_size_and_coverage(n, m, rate):
    x, y = np.arange(n + 1)[:, None], np.arange(m + 1)
    chance = binom.pmf(x, n, 0.8 * rate) * binom.pmf(y, m, rate)
    p_values = RateRatio(x, n, y, m, 0.8).p_below()
    for alpha in 0.05, 0.005, 0.0001:
        assert chance[p_values < alpha].sum() <= alpha
    low, high = ratio_interval(x, n, y, m, 0.05)
    assert chance[(low <= 0.8) & (high >= 0.8)].sum() >= 0.95


def test_large_intervals_are_scipys():
    cell = audit_counts([[4000, 9000], [16_000, 21_000]]).cells.iloc[0]
    expected = relative_risk(4000, 20_000, 9000, 30_000).confidence_interval()
    found = cell["impact ratio low"], cell["impact ratio high"]
    assert_allclose(found, expected, atol=5e-4)


@pytest.mark.parametrize("delta", [0, 0.05, 0.3])
def test_under_delta_the_tests_turn_at_the_bounds_on_shares(delta):
    counts = np.random.default_rng(0).integers(10**9, 4 * 10**9, (6, 3))
    shares = counts / counts.sum(axis=1, keepdims=True)
    ratios = shares / (counts.sum(axis=0) / counts.sum())
    is_outside = np.minimum(ratios, 1 / ratios) < 1 - delta
    assert ((significance(counts, counts, delta).cells < 0.05) == is_outside).all()


@pytest.mark.parametrize("name", ON_THE_BOUND)
def test_false_alarms_stay_within_alpha(name):
    n_runs = 40
    most = binom.ppf(0.99, n_runs, 0.05)
    assert ON_THE_BOUND[name].failure_rate(n_runs) * n_runs <= most


@pytest.mark.parametrize("name", SURVEYS_ON_THE_BOUND)
def test_false_alarms_stay_within_alpha_under_weights(name):
    n_runs = 40
    most = binom.ppf(0.99, n_runs, 0.05)
    assert SURVEYS_ON_THE_BOUND[name].failure_rate(n_runs) * n_runs <= most


def test_a_ratio_of_0_7_in_one_of_five_clusters_is_found():
    assert OUTSIDE["0.7 in 1 of 5 x 2,000; 2 groups"].failure_rate(200) >= 0.9


def test_random_clusters_are_seldom_accused():
    rng = np.random.default_rng(0)
    reports = [
        audit(
            None,
            rng.integers(8, size=300),
            sensitive_features=rng.integers(4, size=300),
        )
        for _ in range(60)
    ]
    assert sum(report.status == "fail" for report in reports) <= 5
