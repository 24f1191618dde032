"""Random numbers that leave numpy's global state alone."""

import numpy as np

from skfair._utils._typing import Array, Seed


def make_rng(random_state: Seed) -> np.random.Generator:
    """Return a private generator; ``None`` draws from the operating system."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1))
    return np.random.default_rng(random_state)


def draw_seed(rng: np.random.Generator) -> int:
    """Return a seed that scikit-learn and torch both accept."""
    return int(rng.integers(2**31 - 1))


def even_sample(groups: Array, size: int, rng: np.random.Generator) -> Array:
    """Return up to `size` rows, in order, thinning the largest groups first."""
    order = rng.permutation(len(groups))
    order = order[np.argsort(groups[order], kind="stable")]
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return np.sort(order[np.argsort(ranks, kind="stable")[:size]])
