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
    sample_weight: DataLike = None,
    squared: bool = False,
    center: bool = True,
    zero_padded: bool = False,
    normalize: bool = False,
) -> float:
    """Compute the Fair Fréchet Distance (FFD) between groups within a cluster.

    FFD [1]_ bounds the Fréchet distance from above, in linear time. For the rows U and
    V of two groups in one cluster, with counts m and n, means u and v, and total
    standard deviations s and t, its square is::

        |u - v|^2  +  (s - t)^2  +  (|U|^2 + |V|^2) / sqrt((m - 1) (n - 1))

    The last term grows with a cluster's spread, so compare clusterings with
    ``normalize=True``. The square is then 2 for large, equal, identical groups, and
    rises with their separation and their imbalance.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The data, or an embedding of it.
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise, -1, is left out.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row. Several columns mean their intersections.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for. Sample variances divide by that count less
        one, so do not scale the weights to sum to 1.
    squared : bool, default=False
        Whether to return the square of the distance.
    center : bool, default=True
        Whether each cluster is centred first, so that the origin does not matter.
    zero_padded : bool, default=False
        Whether each group stands for the whole cluster with the other rows set to zero.
        With ``center=False`` that is the formula of the FFD paper's section 6.1.
    normalize : bool, default=False
        Whether each cluster is scaled to unit total variance first.

    Returns
    -------
    float
        The largest distance over clusters and pairs of groups. Lower is fairer. It is
        infinite when a group has fewer than two rows in a cluster.

    See Also
    --------
    frechet_distance : The exact distance, which is 0 for identical groups.
    identifiability_score : Whether a classifier can tell the groups apart.

    References
    ----------
    .. [1] Anonymous. Computational-Unidentifiability in Representation for Fair
       Downstream Tasks.

    Examples
    --------
    Identical groups do not score 0, and groups that lie apart score more:

    >>> from skfair.metrics import fair_frechet_distance
    >>> labels, groups = [0, 0, 0, 0], list("aabb")
    >>> alike, apart = [[-1], [1], [-1], [1]], [[-1], [1], [3], [5]]
    >>> fair_frechet_distance(alike, labels, sensitive_features=groups)
    2.0
    >>> fair_frechet_distance(apart, labels, sensitive_features=groups)
    6.0
    """
    moments = GroupMoments(
        X, labels, sensitive_features=sensitive_features, sample_weight=sample_weight
    )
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
    sample_weight: DataLike = None,
    squared: bool = False,
    center: bool = True,
    zero_padded: bool = False,
    normalize: bool = False,
) -> float:
    """Compute a lower bound on the Fréchet distance between groups within a cluster.

    It is FFD [1]_ without its last term. For two groups with means u and v, and total
    standard deviations s and t, its square is ``|u - v|^2 + (s - t)^2``.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The data, or an embedding of it.
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise, -1, is left out.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row. Several columns mean their intersections.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for. Sample variances divide by that count less
        one, so do not scale the weights to sum to 1.
    squared : bool, default=False
        Whether to return the square of the distance.
    center : bool, default=True
        Whether each cluster is centred first, so that the origin does not matter.
    zero_padded : bool, default=False
        Whether each group stands for the whole cluster with the other rows set to zero.
        With ``center=False`` that is the formula of the FFD paper's section 6.1.
    normalize : bool, default=False
        Whether each cluster is scaled to unit total variance first.

    Returns
    -------
    float
        The largest bound over clusters and pairs of groups. Lower is fairer. It is
        infinite when a group has fewer than two rows in a cluster.

    See Also
    --------
    fair_frechet_distance : The bound from above.
    frechet_distance : The exact distance.

    References
    ----------
    .. [1] Anonymous. Computational-Unidentifiability in Representation for Fair
       Downstream Tasks.

    Examples
    --------
    These groups have equal spreads, and their means are 4 apart:

    >>> from skfair.metrics import ffd_lower_bound
    >>> X, groups = [[-1], [1], [3], [5]], list("aabb")
    >>> ffd_lower_bound(X, [0, 0, 0, 0], sensitive_features=groups)
    4.0
    """
    moments = GroupMoments(
        X, labels, sensitive_features=sensitive_features, sample_weight=sample_weight
    )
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
    sample_weight: DataLike = None,
    squared: bool = False,
    normalize: bool = False,
) -> float:
    """Compute the largest Fréchet distance between two groups within a cluster.

    Each group is read as the Gaussian with its mean and sample covariance [1]_, which
    may be singular. The time grows with the cube of the columns.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The data, or an embedding of it.
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise, -1, is left out.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row. Several columns mean their intersections.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for. Sample variances divide by that count less
        one, so do not scale the weights to sum to 1.
    squared : bool, default=False
        Whether to return the square of the distance.
    normalize : bool, default=False
        Whether each cluster is scaled to unit total variance first.

    Returns
    -------
    float
        Lower is fairer. It is 0 when the groups have the same means and covariances in
        every cluster, and infinite when a group has fewer than two rows in one.

    See Also
    --------
    fair_frechet_distance : A bound from above, in linear time.
    ffd_lower_bound : A bound from below, in linear time.

    References
    ----------
    .. [1] Dowson and Landau (1982). The Fréchet distance between multivariate normal
       distributions. Journal of Multivariate Analysis.

    Examples
    --------
    Group "b" is group "a" moved by 3:

    >>> from skfair.metrics import frechet_distance
    >>> X, groups = [[-1], [1], [2], [4]], list("aabb")
    >>> round(frechet_distance(X, [0, 0, 0, 0], sensitive_features=groups), 6)
    3.0
    """
    moments = GroupMoments(
        X, labels, sensitive_features=sensitive_features, sample_weight=sample_weight
    )
    return float(moments.frechet_distance(squared=squared, normalize=normalize).max())


@public("skfair.metrics")
def group_costs(
    X: DataLike,
    labels: DataLike,
    *,
    sensitive_features: DataLike,
    sample_weight: DataLike = None,
) -> dict[Any, float]:
    """Compute each group's mean squared distance to the means of its rows' clusters.

    A high cost says that the clusters describe a group's rows badly [1]_.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The data, or an embedding of it.
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise, -1, is left out.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row. Several columns mean their intersections.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.

    Returns
    -------
    dict
        The cost of each group. Lower is better. A group that is all noise has an
        infinite cost.

    See Also
    --------
    worst_group_cost : The largest of these costs.

    References
    ----------
    .. [1] Ghadiri, Samadi and Vempala (2021). Socially fair k-means clustering. FAccT.

    Examples
    --------
    The cluster's mean, 1, lies nearer to the larger group:

    >>> from skfair.metrics import group_costs
    >>> group_costs([[0], [0], [3]], [0, 0, 0], sensitive_features=list("aab"))
    {'a': 1.0, 'b': 4.0}
    """
    moments = GroupMoments(
        X, labels, sensitive_features=sensitive_features, sample_weight=sample_weight
    )
    return moments.group_costs()


@public("skfair.metrics")
def worst_group_cost(
    X: DataLike,
    labels: DataLike,
    *,
    sensitive_features: DataLike,
    sample_weight: DataLike = None,
) -> float:
    """Compute the largest of the groups' mean squared distances to their clusters.

    Socially fair k-means [1]_ minimises this cost. Here the distances are to the
    clusters' means, and not to that estimator's own centres.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The data, or an embedding of it.
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise, -1, is left out.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row. Several columns mean their intersections.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.

    Returns
    -------
    float
        The cost, in the squared units of `X`. Lower is better.

    See Also
    --------
    group_costs : The cost of every group.

    References
    ----------
    .. [1] Ghadiri, Samadi and Vempala (2021). Socially fair k-means clustering. FAccT.

    Examples
    --------
    The row of group "b" is 2 away from the cluster's mean:

    >>> from skfair.metrics import worst_group_cost
    >>> worst_group_cost([[0], [0], [3]], [0, 0, 0], sensitive_features=list("aab"))
    4.0
    """
    moments = GroupMoments(
        X, labels, sensitive_features=sensitive_features, sample_weight=sample_weight
    )
    return max(moments.group_costs().values())


def kmeans_cost(X: DataLike, labels: DataLike, weights: DataLike = None) -> float:
    """The sum of squared distances to the clusters' means."""
    one = np.zeros(len(labels), int)
    moments = GroupMoments(X, labels, sensitive_features=one, sample_weight=weights)
    return float(moments.scatter.sum())
