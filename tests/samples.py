"""Rows, classes and groups, where the groups differ in make-up as well as in place."""

import numpy as np


def class_of_one_group():
    """Three shared classes, and a fourth that only group 1 has."""
    rng = np.random.default_rng(1)
    groups, y = rng.integers(2, size=1200), rng.integers(3, size=1200)
    y[(groups == 1) & (rng.random(1200) < 0.25)] = 3
    means = rng.normal(0, 1.5, (4, 20))[y] + rng.normal(0, 0.7, (2, 20))[groups]
    return rng.normal(means), y, groups


def two_pure_batches():
    """Two classes: one batch has both, and two have one each."""
    rng = np.random.default_rng(0)
    groups = np.arange(900) // 300
    y = np.where(groups == 0, np.arange(900) % 2, groups - 1)
    means = 12 * np.eye(10)[0] * y[:, None] + rng.normal(0, 0.7, (3, 10))[groups]
    return rng.normal(means), y, groups
