import itertools
from functools import cache

import numpy as np
import pytest

from skfair._assignment._parameters import ProtectedSets, Request
from skfair._assignment._tables import solve_table
from skfair.cluster import FairKMeans
from tests.oracles import violation


@pytest.mark.parametrize("seed", range(30))
def test_room_is_found_exactly_when_brute_force_finds_it(seed):
    rng = np.random.default_rng(seed)
    totals, k = rng.integers(4, 16, rng.integers(2, 4)), rng.integers(2, 5)
    delta, shares = rng.choice([0.05, 0.15, 0.3]), totals / totals.sum()
    fair = {
        c
        for c in itertools.product(*map(range, totals + 1))
        if sum(c)
        and (c >= sum(c) * shares * (1 - delta) - 1e-9).all()
        and (c <= sum(c) * shares / (1 - delta) + 1e-9).all()
    }

    @cache
    def splits(left, k):
        rests = (tuple(np.subtract(left, c).tolist()) for c in fair)
        if k == 1:
            return left in fair
        return any(min(rest) >= 0 and splits(rest, k - 1) for rest in rests)

    sets = ProtectedSets.of(np.arange(len(totals)))
    counts = solve_table(Request(sets, totals, k, delta, size_min=1).constraints(), 0)
    assert (counts is not None) == splits(tuple(totals.tolist()), k)
    if counts is not None:
        assert counts.shape[1] == k
        assert counts.sum(axis=1).tolist() == totals.tolist()
        assert set(map(tuple, counts.T.tolist())) <= fair


def test_a_large_tight_table_is_met_exactly():
    # There is room: 38 clusters of 55 rows at the exact shares, and one of 110.
    groups = np.repeat(np.arange(10), 40 * np.arange(1, 11))
    X = np.random.default_rng(0).normal(size=(len(groups), 2))
    model = FairKMeans(39, delta=0.02, n_init=1, random_state=0)
    labels = model.fit_predict(X, sensitive_features=groups)
    assert model.max_violation_ == 0
    assert violation(labels, groups, 39, delta=0.02) < 1e-6
