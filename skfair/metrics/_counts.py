"""Fairness that depends only on how many rows of each group each cluster has."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import entr, rel_entr

from skfair._assignment._parameters import BOUND_PARAMETERS, ProtectedSets, Request
from skfair._utils._public import public
from skfair._utils._sklearn import validate_params
from skfair._utils._typing import Array, DataLike
from skfair.metrics._cells import read_cells


@public("skfair.metrics")
class GroupCounts:
    """The table of clusters by groups. Its methods give one value for each cluster.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        The cluster of each row; -1 is noise.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row; several columns mean their intersections.

    Attributes
    ----------
    clusters : ndarray of shape (n_clusters,)
    groups : ndarray of shape (n_groups,)
    counts : ndarray of shape (n_clusters, n_groups)
    noise, totals : ndarray of shape (n_groups,)
        Each group's rows that are in no cluster, and all its rows.

    Examples
    --------
    >>> from skfair.metrics import GroupCounts
    >>> table = GroupCounts([0, 0, 0, 1, 1], sensitive_features=list("aabab"))
    >>> table.counts.tolist(), table.balance().tolist()
    ([[2, 1], [1, 1]], [0.5, 1.0])
    """

    def __init__(self, labels: DataLike, *, sensitive_features: DataLike) -> None:
        cells = read_cells(labels, sensitive_features)
        self.clusters, self.groups = cells.clusters, cells.groups.labels
        self.counts, self.noise = cells.counts[:-1], cells.counts[-1]
        self.totals = cells.counts.sum(axis=0)
        self._columns = cells.groups.columns

    @property
    def shares(self) -> Array:
        """Each group's share of each cluster."""
        return self.counts / self.counts.sum(axis=1, keepdims=True)

    @property
    def population(self) -> Array:
        """Each group's share of all rows."""
        return self.totals / self.totals.sum()

    def impact_ratio(self) -> Array:
        """The lowest selection rate over the highest.

        A group's selection rate is the share of all its rows, noise included, that
        the cluster holds.
        """
        rates = self.counts / self.totals
        return rates.min(axis=1) / rates.max(axis=1)

    def balance(self) -> Array:
        """The smallest group count over the largest."""
        return self.counts.min(axis=1) / self.counts.max(axis=1)

    def proportional_balance(self) -> Array:
        """The least of share / population share and its inverse, over the groups."""
        ratios = self.shares / self.population
        return np.minimum(ratios.min(axis=1), 1 / ratios.max(axis=1))

    def kl_error(self) -> Array:
        """KL(population || cluster); infinite if the cluster lacks a group."""
        return rel_entr(self.population, self.shares).sum(axis=1).clip(0)

    def normalized_entropy(self) -> Array:
        """The entropy of the cluster's groups over that of the population's."""
        if len(self.groups) == 1:
            return np.ones(len(self.clusters))
        return entr(self.shares).sum(axis=1) / entr(self.population).sum()

    def violation(self, **bounds: Any) -> Array:
        """The most rows by which a bound is missed; see :func:`max_violation`."""
        return self._request(**bounds).constraints().misses(self.counts.T).max(axis=0)

    @validate_params(BOUND_PARAMETERS, prefer_skip_nested_validation=True)
    def _request(
        self,
        *,
        delta: float | str | None = "auto",
        min_impact_ratio: float | None = None,
        min_balance: float | None = None,
        bounds: Mapping[Any, tuple[float, float]] | None = None,
        size_min: int | None = None,
        size_max: int | None = None,
        intersectional: bool = True,
    ) -> Request:
        return Request(
            ProtectedSets.of(self.groups, self._columns, intersectional),
            self.totals,
            len(self.clusters),
            delta=delta,
            min_impact_ratio=min_impact_ratio,
            min_balance=min_balance,
            bounds=bounds,
            size_min=size_min,
            size_max=size_max,
        )


@public("skfair.metrics")
def impact_ratio_score(labels: DataLike, *, sensitive_features: DataLike) -> float:
    """The least, over clusters, of the lowest selection rate over the highest.

    A group's selection rate is the share of its rows that a cluster holds. The
    four-fifths rule [1]_ asks for a ratio of at least 0.8.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        The cluster of each row; -1 is noise, which counts among its group's rows.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row; several columns mean their intersections.

    Returns
    -------
    float
        From 0, when a cluster lacks a group, to 1, when every cluster takes the same
        share of each group.

    See Also
    --------
    GroupCounts.impact_ratio : The ratio of each cluster.
    skfair.inspection.audit : Whether a low ratio is beyond chance.

    References
    ----------
    .. [1] Uniform Guidelines on Employee Selection Procedures (1978),
       29 CFR 1607.4(D).

    Examples
    --------
    Cluster 0 holds a quarter of group "a" and half of group "b":

    >>> from skfair.metrics import impact_ratio_score
    >>> impact_ratio_score([0, 1, 1, 1, 0, 1], sensitive_features=list("aaaabb"))
    0.5
    """
    table = GroupCounts(labels, sensitive_features=sensitive_features)
    return float(table.impact_ratio().min())


@public("skfair.metrics")
def balance_score(labels: DataLike, *, sensitive_features: DataLike) -> float:
    """The least, over clusters, of the smallest group count over the largest.

    Chierichetti et al. (2017). It is 0 when a cluster lacks a group, and at best the
    balance of the data as a whole.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        The cluster of each row; -1 is noise.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row; several columns mean their intersections.

    Examples
    --------
    >>> from skfair.metrics import balance_score
    >>> balance_score([0, 0, 0, 1, 1], sensitive_features=list("aabab"))
    0.5
    """
    table = GroupCounts(labels, sensitive_features=sensitive_features)
    return float(table.balance().min())


@public("skfair.metrics")
def proportional_balance_score(
    labels: DataLike, *, sensitive_features: DataLike
) -> float:
    """The worst ratio of a group's share of a cluster to its share of all rows.

    Bera et al. (2019). Ratios above 1 are inverted, so it is 1 at the population's
    shares, and at least ``1 - delta`` within the bounds of ``delta``. The parameters
    are those of :func:`balance_score`.
    """
    table = GroupCounts(labels, sensitive_features=sensitive_features)
    return float(table.proportional_balance().min())


@public("skfair.metrics")
def kl_fairness_error(labels: DataLike, *, sensitive_features: DataLike) -> float:
    """The sum over clusters of KL(population's shares || cluster's shares).

    Ziko et al. (2021). It is 0 at the population's shares, and infinite when a cluster
    lacks a group. The parameters are those of :func:`balance_score`.
    """
    table = GroupCounts(labels, sensitive_features=sensitive_features)
    return float(table.kl_error().sum())


@public("skfair.metrics")
def mnce_score(labels: DataLike, *, sensitive_features: DataLike) -> float:
    """The least entropy of a cluster's groups, over the entropy of the population's.

    The minimal normalised conditional entropy of Zeng et al. (2023). It is 1 at the
    population's shares, and 0 when a cluster holds one group. The parameters are those
    of :func:`balance_score`.
    """
    table = GroupCounts(labels, sensitive_features=sensitive_features)
    return float(table.normalized_entropy().min())


@public("skfair.metrics")
def max_violation(
    labels: DataLike, *, sensitive_features: DataLike, **bounds: Any
) -> float:
    """The most rows by which a cluster misses a bound.

    Parameters
    ----------
    labels, sensitive_features
        As in :func:`balance_score`.
    **bounds
        `delta`, `min_impact_ratio`, `min_balance`, `bounds`, `size_min`, `size_max` and
        `intersectional`, as in :class:`~skfair.cluster.FairKMeans`. With none, the
        four-fifths rule, whose miss is the most by which a count must change.

    Examples
    --------
    >>> from skfair.metrics import max_violation
    >>> max_violation([0, 0, 1, 1], sensitive_features=list("aabb"), delta=0)
    1.0
    """
    table = GroupCounts(labels, sensitive_features=sensitive_features)
    return float(table.violation(**bounds).max())
