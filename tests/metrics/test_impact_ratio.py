import numpy as np
import pytest
from fairlearn.metrics import demographic_parity_ratio
from numpy.testing import assert_allclose

from skfair.metrics import GroupCounts, impact_ratio_score


def test_impact_ratio_is_fairlearns_for_each_cluster():
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(-1, 4, size=300), rng.integers(3, size=300)
    expected = [
        demographic_parity_ratio(labels == j, labels == j, sensitive_features=groups)
        for j in range(4)
    ]
    table = GroupCounts(labels, sensitive_features=groups)
    assert_allclose(table.impact_ratio(), expected)
    score = impact_ratio_score(labels, sensitive_features=groups)
    assert score == pytest.approx(min(expected))


@pytest.mark.parametrize(
    ("labels", "groups", "expected"),
    [([0, 0, 0, -1], "aabb", 0.5), ([0, 0, 1, 1], "aabb", 0), ([0, 1, 1], "aaa", 1)],
)
def test_impact_ratio_by_hand(labels, groups, expected):
    assert impact_ratio_score(labels, sensitive_features=list(groups)) == expected
