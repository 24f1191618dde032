"""Synthetic data whose classes and groups are known."""

from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np

from skfair._utils._random import make_rng
from skfair._utils._sklearn import Interval, validate_params
from skfair._utils._typing import Array, Seed

_COUNT = [Interval(Integral, 1, None, closed="left")]
_LENGTH = [Interval(Real, 0, None, closed="left")]


@validate_params(
    {
        "n_samples": _COUNT,
        "n_features": _COUNT,
        "n_clusters": _COUNT,
        "groups": [*_COUNT, "array-like"],
        "group_shift": _LENGTH,
        "cluster_std": _LENGTH,
        "random_state": ["random_state"],
    },
    prefer_skip_nested_validation=True,
)
def make_fair_blobs(
    n_samples: int = 1000,
    n_features: int = 2,
    *,
    n_clusters: int = 3,
    groups: int | Sequence[float] = 2,
    group_shift: float = 4.0,
    cluster_std: float = 1.0,
    random_state: Seed = None,
) -> tuple[Array, Array, Array]:
    """Make Gaussian blobs that are fair, in data that tempts a clusterer not to be.

    Every blob has the same mix of groups, but each group is shifted as a whole.

    Parameters
    ----------
    n_samples : int, default=1000
        The number of rows.
    n_features : int, default=2
        The number of columns.
    n_clusters : int, default=3
        The number of blobs, which are of equal size.
    groups : int or sequence of float, default=2
        The number of equal groups, or their relative sizes.
    group_shift : float, default=4.0
        How far each group lies from its blob's centre. The centres are uniform in
        a box from -10 to 10.
    cluster_std : float, default=1.0
        The standard deviation of each group within each blob.
    random_state : int, RandomState instance or None, default=None
        Seeds the data. Pass an int to get the same rows each time.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        The rows.
    y : ndarray of shape (n_samples,)
        The blob of each row.
    sensitive_features : ndarray of shape (n_samples,)
        The group of each row, numbered from 0.

    See Also
    --------
    make_identifiable_gaussians : Two classes whose groups a feature gives away.

    Examples
    --------
    Each blob has the data's own two-to-one mix. When the groups lie far apart, k-means
    finds them and not the blobs.

    >>> from sklearn.cluster import KMeans
    >>> from skfair.datasets import make_fair_blobs
    >>> from skfair.metrics import balance_score
    >>> X, y, a = make_fair_blobs(900, groups=[2, 1], group_shift=20, random_state=0)
    >>> balance_score(y, sensitive_features=a)
    0.5
    >>> balance_score(KMeans(3, random_state=0).fit_predict(X), sensitive_features=a)
    0.0
    """
    rng = make_rng(random_state)
    sizes = (
        np.ones(groups) if isinstance(groups, Integral) else np.asarray(groups, float)
    )
    if sizes.ndim != 1 or not len(sizes) or not (sizes > 0).all():
        raise ValueError(f"groups must be a count or positive sizes; got {groups!r}.")
    order = rng.permutation(n_samples)
    a = np.searchsorted(sizes.cumsum() / sizes.sum(), (order + 0.5) / n_samples)
    y = order % n_clusters
    centers = rng.uniform(-10, 10, (n_clusters, n_features))
    shifts = rng.normal(size=(len(sizes), n_features))
    shifts -= shifts.mean(axis=0)
    shifts *= group_shift / np.linalg.norm(shifts, axis=1, keepdims=True).clip(1e-12)
    X = rng.normal(0, cluster_std, (n_samples, n_features))
    X += centers[y]
    X += shifts[a]
    return X, y, a


def make_identifiable_gaussians(
    n_samples: int = 1000, *, random_state: Seed = None
) -> tuple[Array, Array, Array]:
    """Make two Gaussian classes in which the first feature's sign is the group.

    This is the "computationally identifiable" data of the reference's appendix A, with
    class means of -(2, 2) and (2, 2): those reproduce its Table 1, and the printed
    ones do not.

    Parameters
    ----------
    n_samples : int, default=1000
        The number of rows.
    random_state : int, RandomState instance or None, default=None
        Seeds the data. Pass an int to get the same rows each time.

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
        The rows.
    y : ndarray of shape (n_samples,)
        The class of each row, 0 or 1.
    sensitive_features : ndarray of shape (n_samples,)
        The group of each row: 0 where the first feature is negative, and otherwise 1.

    See Also
    --------
    make_unidentifiable_gaussians : The same classes, with random groups.

    References
    ----------
    Anonymous. Computational-Unidentifiability in Representation for Fair Downstream
    Tasks.

    Examples
    --------
    The classes differ in the first feature, so they hold the groups unevenly.

    >>> from skfair.datasets import make_identifiable_gaussians
    >>> X, y, a = make_identifiable_gaussians(10_000, random_state=0)
    >>> [round(float(a[y == label].mean()), 1) for label in (0, 1)]
    [0.3, 0.8]
    """
    X, y = _two_gaussians(n_samples, make_rng(random_state))
    return X, y, (X[:, 0] >= 0).astype(int)


def make_unidentifiable_gaussians(
    n_samples: int = 1000, *, random_state: Seed = None
) -> tuple[Array, Array, Array]:
    """Make the classes of :func:`make_identifiable_gaussians`, with random groups.

    Parameters
    ----------
    n_samples : int, default=1000
        The number of rows.
    random_state : int, RandomState instance or None, default=None
        Seeds the data. Pass an int to get the same rows each time.

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
        The rows.
    y : ndarray of shape (n_samples,)
        The class of each row, 0 or 1.
    sensitive_features : ndarray of shape (n_samples,)
        The group of each row, 0 or 1, drawn without regard to X.

    See Also
    --------
    make_identifiable_gaussians : The same classes, with groups that X gives away.

    References
    ----------
    Anonymous. Computational-Unidentifiability in Representation for Fair Downstream
    Tasks.

    Examples
    --------
    Any clustering of these rows is fair, up to chance.

    >>> from skfair.datasets import make_unidentifiable_gaussians
    >>> X, y, a = make_unidentifiable_gaussians(10_000, random_state=0)
    >>> [round(float(a[y == label].mean()), 1) for label in (0, 1)]
    [0.5, 0.5]
    """
    rng = make_rng(random_state)
    X, y = _two_gaussians(n_samples, rng)
    return X, y, rng.integers(2, size=n_samples)


def _two_gaussians(n_samples: int, rng: np.random.Generator) -> tuple[Array, Array]:
    y = rng.permutation(n_samples) % 2
    roots = np.linalg.cholesky([[[10, 1], [1, 3]], [[5, 1], [1, 5]]])
    noise = np.einsum("nij,nj->ni", roots[y], rng.normal(size=(n_samples, 2)))
    return noise + np.array([[-2, -2], [2, 2]])[y], y
