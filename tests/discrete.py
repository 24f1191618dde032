"""Data with few distinct rows, on which fairness depends on how ties are split."""

import numpy as np


def roles(n_rows, seed=0):
    """A one-hot job and a part-time flag; two of the jobs belong to one sex."""
    rng = np.random.default_rng(seed)
    women = np.array([0.0, 0.3, 0.5, 0.8, 1.0])
    job = rng.choice(5, n_rows, p=[0.35, 0.25, 0.2, 0.12, 0.08])
    sex = (rng.random(n_rows) < women[job]).astype(int)
    return np.c_[np.eye(5)[job], rng.random(n_rows) < 0.3], sex
