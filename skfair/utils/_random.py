"""Random numbers that leave numpy's global state alone."""

import numpy as np

from skfair.utils._typing import Seed


def make_rng(random_state: Seed) -> np.random.Generator:
    """Return a private generator; ``None`` draws from the operating system."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1))
    return np.random.default_rng(random_state)


def draw_seed(rng: np.random.Generator) -> int:
    """Return a seed that scikit-learn and torch both accept."""
    return int(rng.integers(2**31 - 1))
