"""Fairness that depends on where each group lies within each cluster."""

from typing import Any

import numpy as np

from skfair._utils._public import public
from skfair._utils._typing import DataLike
from skfair.metrics._moments import GroupMoments


@public("skfair.metrics")
def fair_frechet_distance(
    X: DataLike,
    labels: DataLike,
    *,
    sensitive_features: DataLike,
    squared: bool = False,
    center: bool = True,
    zero_padded: bool = False,
    normalize: bool = False,
) -> float:
    """The Fair Fréchet Distance (FFD): a linear-time bound on the Fréchet distance.

    For the rows U and V of two groups in one cluster, with counts m and n, means
    u and v, and total standard deviations s and t, its square is::

        |u - v|^2  +  (s - t)^2  +  (|U|^2 + |V|^2) / sqrt((m - 1) (n - 1))

    The result is the largest over clusters and pairs of groups, and is infinite when
    a group has fewer than two rows in a cluster. The last term grows with a cluster's
    spread, so compare clusterings with ``normalize=True``.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    labels : array-like of shape (n_samples,)
        The cluster of each row; -1 is noise.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row; several columns mean their intersections.
    squared : bool, default=False
    center : bool, default=True
        Whether each cluster is centred first, so that the origin does not matter.
    zero_padded : bool, default=False
        Whether each group stands for the whole cluster with the other rows set to
        zero. With ``center=False`` that is the formula of the paper's section 6.1.
    normalize : bool, default=False
        Whether each cluster is scaled to unit total variance first. The square is then
        2 for large, equal, identical groups, and rises with their separation and their
        imbalance.

    Examples
    --------
    >>> from skfair.metrics import fair_frechet_distance
    >>> X, groups = [[-1], [1], [-1], [1]], list("aabb")
    >>> fair_frechet_distance(X, [0, 0, 0, 0], sensitive_features=groups)
    2.0
    """
    moments = GroupMoments(X, labels, sensitive_features=sensitive_features)
    by_cluster = moments.fair_frechet_distance(
        squared=squared, center=center, zero_padded=zero_padded, normalize=normalize
    )
    return float(by_cluster.max())


@public("skfair.metrics")
def ffd_lower_bound(
    X: DataLike,
    labels: DataLike,
    *,
    sensitive_features: DataLike,
    squared: bool = False,
    center: bool = True,
    zero_padded: bool = False,
    normalize: bool = False,
) -> float:
    """FFD without its last term, which bounds the Fréchet distance from below.

    The parameters are those of :func:`fair_frechet_distance`.
    """
    moments = GroupMoments(X, labels, sensitive_features=sensitive_features)
    by_cluster = moments.ffd_lower_bound(
        squared=squared, center=center, zero_padded=zero_padded, normalize=normalize
    )
    return float(by_cluster.max())


@public("skfair.metrics")
def frechet_distance(
    X: DataLike,
    labels: DataLike,
    *,
    sensitive_features: DataLike,
    squared: bool = False,
    normalize: bool = False,
) -> float:
    """The largest Fréchet distance between two groups within a cluster.

    Each group is read as the Gaussian with its mean and sample covariance (Dowson and
    Landau, 1982), which may be singular. The time grows with the cube of the columns.
    The parameters are those of :func:`fair_frechet_distance`.

    Examples
    --------
    >>> from skfair.metrics import frechet_distance
    >>> X, groups = [[-1], [1], [2], [4]], list("aabb")
    >>> frechet_distance(X, [0, 0, 0, 0], sensitive_features=groups)
    3.0
    """
    moments = GroupMoments(X, labels, sensitive_features=sensitive_features)
    return float(moments.frechet_distance(squared=squared, normalize=normalize).max())


@public("skfair.metrics")
def group_costs(
    X: DataLike, labels: DataLike, *, sensitive_features: DataLike
) -> dict[Any, float]:
    """Each group's mean squared distance to the means of its rows' clusters.

    Noise is left out; a group that is all noise has an infinite cost. The parameters
    are those of :func:`fair_frechet_distance`.

    Examples
    --------
    >>> from skfair.metrics import group_costs
    >>> group_costs([[0], [0], [3]], [0, 0, 0], sensitive_features=list("aab"))
    {'a': 1.0, 'b': 4.0}
    """
    moments = GroupMoments(X, labels, sensitive_features=sensitive_features)
    return moments.group_costs()


@public("skfair.metrics")
def worst_group_cost(
    X: DataLike, labels: DataLike, *, sensitive_features: DataLike
) -> float:
    """The largest of :func:`group_costs`, which socially fair k-means minimises."""
    return max(group_costs(X, labels, sensitive_features=sensitive_features).values())


def kmeans_cost(X: DataLike, labels: DataLike) -> float:
    """The sum of squared distances to the clusters' means."""
    one_group = np.zeros(len(labels), int)
    return float(GroupMoments(X, labels, sensitive_features=one_group).scatter.sum())
