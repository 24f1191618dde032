"""Place rows in a vector space whose distances are about those of their metric."""

from collections.abc import Callable
from functools import partial

import numpy as np

from skfair._data._distances import on_globe
from skfair._utils._typing import Array

_MOST_LANDMARKS, _MOST_AXES = 500, 16
# Dividing by a smaller share of the largest eigenvalue would only magnify noise.
_LEAST_EIGENVALUE = 1e-3


def embedding_of(
    X: Array, metric: str, rng: np.random.Generator
) -> Callable[[Array], Array]:
    """Return the map for rows like those of `X`."""
    if metric == "haversine":
        return on_globe
    if metric == "precomputed":
        return _landmark_scaling(X, rng)
    return np.asarray


def _landmark_scaling(X: Array, rng: np.random.Generator) -> Callable[[Array], Array]:
    """Classical scaling of a few rows, from which the others are triangulated."""
    landmarks = np.sort(rng.permutation(len(X))[:_MOST_LANDMARKS])
    squares = np.square(X[np.ix_(landmarks, landmarks)], dtype=np.float64)
    squares = (squares + squares.T) / 2
    means = squares.mean(axis=0)
    values, axes = np.linalg.eigh((means + means[:, None] - means.mean() - squares) / 2)
    values, axes = values[::-1][:_MOST_AXES], axes[:, ::-1][:, :_MOST_AXES]
    roots = np.sqrt(np.where(values > _LEAST_EIGENVALUE * values[0], values, np.inf))
    return partial(_triangulate, landmarks, means, axes / (2 * roots))


def _triangulate(landmarks: Array, means: Array, axes: Array, X: Array) -> Array:
    return (means - np.square(X[:, landmarks], dtype=np.float64)) @ axes
