"""Fairness that depends only on how many rows of each group each cluster has."""

from typing import Any

import numpy as np

from skfair._utils._public import public
from skfair._utils._typing import DataLike
from skfair.metrics._counts import GroupCounts


@public("skfair.metrics")
def impact_ratio_score(
    labels: DataLike,
    *,
    sensitive_features: DataLike,
    sample_weight: DataLike = None,
    missing_groups: str = "error",
) -> float:
    """Compute the worst cluster's lowest selection rate over its highest.

    A group's selection rate is the share of its rows that a cluster holds. The
    four-fifths rule [1]_ asks for a ratio of at least 0.8.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise, -1, is in no cluster, but counts among all the
        rows of its group.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row. Several columns mean their intersections, unless they
        hold each group's probability: then the expected counts are used.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.
    missing_groups : {"error", "ignore"}, default="error"
        With "ignore", rows whose group is missing are left out of the shares.

    Returns
    -------
    float
        Higher is fairer. It is 0 when a cluster lacks a group, and 1 when every
        cluster takes the same share of each group.

    See Also
    --------
    GroupCounts.impact_ratio : The ratio of each cluster.
    skfair.inspection.audit : Whether a low ratio is beyond chance.

    Notes
    -----
    fairlearn's ``demographic_parity_ratio`` is this ratio for the label 1 alone.

    References
    ----------
    .. [1] Uniform Guidelines on Employee Selection Procedures (1978),
       29 CFR 1607.4(D).

    Examples
    --------
    Cluster 0 holds a quarter of group "a" and half of group "b":

    >>> from skfair.metrics import impact_ratio_score
    >>> labels, groups = [0, 1, 1, 1, 0, 1], list("aaaabb")
    >>> impact_ratio_score(labels, sensitive_features=groups)
    0.5

    If the first row stands for three people, it holds half of each:

    >>> weights = [3, 1, 1, 1, 1, 1]
    >>> impact_ratio_score(labels, sensitive_features=groups, sample_weight=weights)
    1.0
    """
    table = _count(labels, sensitive_features, sample_weight, missing_groups)
    return float(np.nanmin(table.impact_ratio()))


@public("skfair.metrics")
def balance_score(
    labels: DataLike,
    *,
    sensitive_features: DataLike,
    sample_weight: DataLike = None,
    missing_groups: str = "error",
) -> float:
    """Compute the worst cluster's smallest group count over its largest.

    This is the balance of Chierichetti et al. [1]_. It compares counts and not rates,
    so it is low for every clustering of data whose groups differ in size.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise, -1, is in no cluster, but counts among all the
        rows of its group.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row. Several columns mean their intersections, unless they
        hold each group's probability: then the expected counts are used.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.
    missing_groups : {"error", "ignore"}, default="error"
        With "ignore", rows whose group is missing are left out of the shares.

    Returns
    -------
    float
        Higher is fairer. It is 0 when a cluster lacks a group. Without noise it is at
        best the balance of the data as a whole.

    See Also
    --------
    GroupCounts.balance : The balance of each cluster.
    proportional_balance_score : A balance that can reach 1 on any data.

    References
    ----------
    .. [1] Chierichetti, Kumar, Lattanzi and Vassilvitskii (2017). Fair clustering
       through fairlets. NeurIPS.

    Examples
    --------
    Cluster 0 has one row of "b" to two of "a":

    >>> from skfair.metrics import balance_score
    >>> balance_score([0, 0, 0, 1, 1], sensitive_features=list("aabab"))
    0.5

    Where the groups are only estimated, pass a column of probabilities for each:

    >>> chances = {"a": [0.75, 0.75, 0.5, 0.25], "b": [0.25, 0.25, 0.5, 0.75]}
    >>> round(balance_score([0, 0, 1, 1], sensitive_features=chances), 2)
    0.33
    """
    table = _count(labels, sensitive_features, sample_weight, missing_groups)
    return float(np.nanmin(table.balance()))


@public("skfair.metrics")
def proportional_balance_score(
    labels: DataLike,
    *,
    sensitive_features: DataLike,
    sample_weight: DataLike = None,
    missing_groups: str = "error",
) -> float:
    """Compute the worst ratio of a group's share of a cluster to its overall share.

    This is the balance of Bera et al. [1]_. Ratios above 1 are inverted, so that too
    many rows of a group count against a cluster as too few do.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise, -1, is in no cluster, but counts among all the
        rows of its group.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row. Several columns mean their intersections, unless they
        hold each group's probability: then the expected counts are used.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.
    missing_groups : {"error", "ignore"}, default="error"
        With "ignore", rows whose group is missing are left out of the shares.

    Returns
    -------
    float
        Higher is fairer. It is 1 when every cluster has the overall shares, at least
        ``1 - delta`` within the bounds of `delta`, and 0 when a cluster lacks a group.

    See Also
    --------
    GroupCounts.proportional_balance : The value of each cluster.
    impact_ratio_score : Compares groups with each other, as the default rule does.

    References
    ----------
    .. [1] Bera, Chakrabarty, Flores and Negahbani (2019). Fair algorithms for
       clustering. NeurIPS.

    Examples
    --------
    Group "b" is half of the rows, but only a quarter of cluster 0:

    >>> from skfair.metrics import proportional_balance_score
    >>> labels = [0, 0, 0, 0, 1, 1, 1, 1]
    >>> proportional_balance_score(labels, sensitive_features=list("aaababbb"))
    0.5
    """
    table = _count(labels, sensitive_features, sample_weight, missing_groups)
    return float(np.nanmin(table.proportional_balance()))


@public("skfair.metrics")
def kl_fairness_error(
    labels: DataLike,
    *,
    sensitive_features: DataLike,
    sample_weight: DataLike = None,
    missing_groups: str = "error",
) -> float:
    """Compute the sum over clusters of ``KL(overall shares || cluster's shares)``.

    This is the fairness error of Ziko et al. [1]_. As a sum, it tends to grow with the
    number of clusters.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise, -1, is in no cluster, but counts among all the
        rows of its group.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row. Several columns mean their intersections, unless they
        hold each group's probability: then the expected counts are used.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.
    missing_groups : {"error", "ignore"}, default="error"
        With "ignore", rows whose group is missing are left out of the shares.

    Returns
    -------
    float
        Lower is fairer. It is 0 when every cluster has the overall shares, and infinite
        when a cluster lacks a group.

    See Also
    --------
    GroupCounts.kl_error : The term of each cluster.
    skfair.cluster.VariationalFairClustering : Clusters with this error as a penalty.

    References
    ----------
    .. [1] Ziko, Yuan, Granger and Ben Ayed (2021). Variational fair clustering. AAAI.

    Examples
    --------
    Even clusters have no error, and clusters of three to one have some:

    >>> from skfair.metrics import kl_fairness_error
    >>> labels = [0, 0, 0, 0, 1, 1, 1, 1]
    >>> kl_fairness_error(labels, sensitive_features=list("aabbaabb"))
    0.0
    >>> round(kl_fairness_error(labels, sensitive_features=list("aaababbb")), 2)
    0.29
    """
    table = _count(labels, sensitive_features, sample_weight, missing_groups)
    return float(np.nansum(table.kl_error()))


@public("skfair.metrics")
def mnce_score(
    labels: DataLike,
    *,
    sensitive_features: DataLike,
    sample_weight: DataLike = None,
    missing_groups: str = "error",
) -> float:
    """Compute the least entropy of a cluster's groups, over the entropy of all rows'.

    This is the minimal normalised conditional entropy (MNCE) of Zeng et al. [1]_.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise, -1, is in no cluster, but counts among all the
        rows of its group.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row. Several columns mean their intersections, unless they
        hold each group's probability: then the expected counts are used.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.
    missing_groups : {"error", "ignore"}, default="error"
        With "ignore", rows whose group is missing are left out of the shares.

    Returns
    -------
    float
        Higher is fairer. It is 1 when every cluster has the overall shares, and 0 when
        a cluster holds only one group.

    See Also
    --------
    GroupCounts.normalized_entropy : The value of each cluster.
    kl_fairness_error : Adds up the clusters, where this takes the worst.

    References
    ----------
    .. [1] Zeng, Li, Hu, Peng, Lv and Peng (2023). Deep fair clustering via maximizing
       and minimizing mutual information: theory, algorithm and metric. CVPR.

    Examples
    --------
    The score falls slowly at first. These clusters are three to one:

    >>> from skfair.metrics import mnce_score
    >>> labels = [0, 0, 0, 0, 1, 1, 1, 1]
    >>> round(mnce_score(labels, sensitive_features=list("aaababbb")), 2)
    0.81
    """
    table = _count(labels, sensitive_features, sample_weight, missing_groups)
    return float(np.nanmin(table.normalized_entropy()))


@public("skfair.metrics")
def max_violation(
    labels: DataLike,
    *,
    sensitive_features: DataLike,
    sample_weight: DataLike = None,
    missing_groups: str = "error",
    **bounds: Any,
) -> float:
    """Compute the most rows by which a cluster misses a bound.

    This is the additive violation of Bera et al. [1]_. With no bounds it checks the
    four-fifths rule, whose miss is the most by which a count must change.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise, -1, is in no cluster, but counts among all the
        rows of its group.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row. Several columns mean their intersections, unless they
        hold each group's probability: then the expected counts are used.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.
    missing_groups : {"error", "ignore"}, default="error"
        With "ignore", rows whose group is missing are left out of the shares.
    **bounds : dict
        The bounds that a model was asked to keep, under the names that
        :class:`~skfair.cluster.FairKMeans` gives them: `delta`, `min_impact_ratio`,
        `min_balance`, `bounds`, `counts`, `min_if_present`, `size_min`, `size_max` and
        `intersectional`. Limits for each cluster follow the sorted labels that occur.

    Returns
    -------
    float
        Lower is fairer. It is 0 when every bound holds, and is in units of
        `sample_weight` if that is given.

    See Also
    --------
    GroupCounts.violation : The miss of each cluster.
    skfair.inspection.audit : Whether a miss is beyond chance.

    References
    ----------
    .. [1] Bera, Chakrabarty, Flores and Negahbani (2019). Fair algorithms for
       clustering. NeurIPS.

    Examples
    --------
    For even shares, each cluster would need one row of the other group:

    >>> from skfair.metrics import max_violation
    >>> max_violation([0, 0, 1, 1], sensitive_features=list("aabb"), delta=0)
    1.0
    """
    table = _count(labels, sensitive_features, sample_weight, missing_groups)
    return float(table.violation(**bounds).max())


@public("skfair.metrics")
def demographic_parity_difference(
    y_true: DataLike,
    labels: DataLike,
    *,
    sensitive_features: DataLike,
    sample_weight: DataLike = None,
    missing_groups: str = "error",
) -> float:
    """Compute the largest gap between two groups' chances of being put in a cluster.

    For two labels and two groups it is ``|P(label=1 | a=0) - P(label=1 | a=1)|``.

    Parameters
    ----------
    y_true : array-like or None
        Not used. It is there so that the call looks like the other parity metrics'.
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise, -1, is in no cluster, but counts among all the
        rows of its group.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row. Several columns mean their intersections, unless they
        hold each group's probability: then the expected counts are used.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.
    missing_groups : {"error", "ignore"}, default="error"
        With "ignore", rows whose group is missing are left out of the shares.

    Returns
    -------
    float
        Lower is fairer. It is 0 when every cluster takes the same share of each group,
        and 1 when one cluster takes all of a group and none of another.

    See Also
    --------
    impact_ratio_score : The ratio of the same chances, which suits small clusters.

    Notes
    -----
    fairlearn's function of this name compares the chances of the label 1 alone. The
    two agree on the labels 0 and 1; with more labels, this takes the worst of all.

    Examples
    --------
    Cluster 0 holds a quarter of group "a" and half of group "b":

    >>> from skfair.metrics import demographic_parity_difference
    >>> labels, groups = [0, 1, 1, 1, 0, 1], list("aaaabb")
    >>> demographic_parity_difference(None, labels, sensitive_features=groups)
    0.25
    """
    table = _count(labels, sensitive_features, sample_weight, missing_groups)
    return float(np.ptp(table.counts / table.totals, axis=1).max())


def _count(
    labels: DataLike, features: DataLike, weights: DataLike, missing: str
) -> GroupCounts:
    return GroupCounts(
        labels,
        sensitive_features=features,
        sample_weight=weights,
        missing_groups=missing,
    )
