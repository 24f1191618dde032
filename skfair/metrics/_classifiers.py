"""The probes that look for the group, and the columns that they are shown.

A probe takes training rows, their groups numbered from 0, test rows and a seed. It
returns a score for each test row and group. Their work is bounded, and none warns.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.utils.extmath import randomized_svd

from skfair._utils._typing import Array, Matrix

type Probe = Callable[[Matrix, Array, Matrix, int], Array]

_MOST_WHITENED = 128
_LANDMARKS = 400


def standardize(X: Matrix) -> Matrix:
    """Columns of unit variance; sparse ones are not centred."""
    scaler = StandardScaler(with_mean=not sparse.issparse(X))
    return scaler.fit_transform(X.astype(np.float64))


def whiten(standardized: Matrix) -> Array:
    """Principal components of unit variance, so that a faint direction counts too."""
    X = standardized
    if sparse.issparse(X) or X.shape[1] > _MOST_WHITENED:
        left, values, _ = randomized_svd(X, _MOST_WHITENED, n_iter=2, random_state=0)
        X = left * values
    X = X - X.mean(axis=0)
    variances, axes = np.linalg.eigh(X.T @ X / len(X))
    # Anything fainter is rounding, if the data was ever float32.
    real = variances > 1e-11 * variances[-1]
    return X @ (axes[:, real] / np.sqrt(variances[real])) if real.any() else X


def linear(train: Matrix, groups: Array, test: Matrix, seed: int) -> Array:
    """Ridge regression on the groups' indicators."""
    return Ridge().fit(train, np.eye(groups.max() + 1)[groups]).predict(test)


def neighbors(train: Array, groups: Array, test: Array, seed: int) -> Array:
    """The groups of the nearest rows."""
    model = KNeighborsClassifier(min(15, len(train) // 2), algorithm="brute")
    return model.fit(train, groups).predict_proba(test)


def rbf(train: Array, groups: Array, test: Array, seed: int) -> Array:
    """A least-squares machine with a Gaussian kernel on some landmark rows."""
    kernel = Nystroem(n_components=min(_LANDMARKS, len(train)), random_state=seed)
    return linear(kernel.fit_transform(train), groups, kernel.transform(test), seed)


def mlp(train: Array, groups: Array, test: Array, seed: int) -> Array:
    """One hidden layer, trained for a fixed number of epochs."""
    model = MLPClassifier(64, learning_rate_init=0.01, random_state=seed)
    for _ in range(np.clip(60_000 // len(train), 10, 25)):
        model.partial_fit(train, groups, classes=np.arange(groups.max() + 1))
    return model.predict_proba(test)


def trees(
    train: Array, groups: Array, test: Array, seed: int, *, n_rounds: int
) -> Array:
    """Boosted trees."""
    sizes = np.bincount(groups)
    # Boosting grows a tree for each of three or more groups, so it takes fewer rounds.
    if len(sizes) > 2:
        n_rounds = max(n_rounds * 3 // (2 * len(sizes)), 10)
    model = HistGradientBoostingClassifier(
        learning_rate=min(10 / n_rounds, 0.3),
        max_iter=n_rounds,
        min_samples_leaf=int(np.clip(sizes.min() // 3, 1, 20)),
        early_stopping=False,
        random_state=seed,
    )
    return model.fit(train, groups).predict_proba(test)


def given(
    train: Matrix, groups: Array, test: Matrix, seed: int, *, classifier: Any
) -> Array:
    """The user's classifier."""
    return clone(classifier).fit(train, groups).predict_proba(test)
