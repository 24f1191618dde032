"""The table of each group's rows in each cluster, and what follows from it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import entr, rel_entr

from skfair._assignment._parameters import BOUND_PARAMETERS, ProtectedSets, Request
from skfair._data._columns import object_array
from skfair._utils._public import public
from skfair._utils._sklearn import validate_params
from skfair._utils._typing import Array, DataLike
from skfair.metrics._cells import Cells, read_cells


@public("skfair.metrics")
class GroupCounts:
    """The table of clusters by groups, with each count metric for each cluster.

    A metric such as :func:`balance_score` gives one number. Use this class to see
    which cluster is behind it, or to get several metrics from one pass over the rows.
    A cluster whose rows are all of unknown group has no shares, and its values are NaN.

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

    Attributes
    ----------
    clusters : ndarray of shape (n_clusters,)
        The sorted labels, without noise and without clusters of zero weight.
    groups : ndarray of shape (n_groups,)
        The sorted groups, without those of zero weight.
    counts : ndarray of shape (n_clusters, n_groups)
        The rows of each group in each cluster.
    noise : ndarray of shape (n_groups,)
        Each group's rows that are in no cluster.
    totals : ndarray of shape (n_groups,)
        All the rows of each group.
    unknown : ndarray of shape (n_clusters,)
        Each cluster's rows whose group is missing.

    See Also
    --------
    GroupMoments : Where each group lies within each cluster.
    skfair.inspection.CompositionDisplay : A plot of this table.

    Examples
    --------
    Cluster 0 has two rows of "a" to one of "b", and cluster 1 is even:

    >>> from skfair.metrics import GroupCounts
    >>> table = GroupCounts([0, 0, 0, 1, 1], sensitive_features=list("aabab"))
    >>> table.counts.tolist()
    [[2, 1], [1, 1]]
    >>> table.balance().tolist()
    [0.5, 1.0]
    """

    def __init__(
        self,
        labels: DataLike,
        *,
        sensitive_features: DataLike,
        sample_weight: DataLike = None,
        missing_groups: str = "error",
    ) -> None:
        self._store(
            read_cells(
                labels,
                sensitive_features,
                sample_weight=sample_weight,
                missing=missing_groups,
                probabilities=True,
            )
        )

    @classmethod
    def _of(cls, cells: Cells) -> GroupCounts:
        table = cls.__new__(cls)
        table._store(cells)
        return table

    def _store(self, cells: Cells) -> None:
        clusters, groups, counts = cells.real_clusters, cells.real_groups, cells.counts
        self.clusters = cells.clusters[clusters]
        self.groups = cells.groups.labels[groups]
        self.counts, self.noise = cells.trim(counts), counts[-1, groups]
        totals = counts.sum(axis=0)
        self.totals = totals[groups]
        gaps = ~cells.groups.are_complete
        self._gap_labels, self._gap_totals = cells.groups.labels[gaps], totals[gaps]
        self._gap_counts = counts[:-1][clusters][:, gaps]
        self.unknown = self._gap_counts.sum(axis=1)
        self._columns = cells.groups.columns

    @property
    def shares(self) -> Array:
        """Each group's share of each cluster, of shape (n_clusters, n_groups)."""
        return self._compared / self._compared.sum(axis=1, keepdims=True)

    @property
    def population(self) -> Array:
        """Each group's share of all rows, of shape (n_groups,)."""
        return self.totals / self.totals.sum()

    def impact_ratio(self) -> Array:
        """Compute each cluster's lowest selection rate over its highest.

        Returns
        -------
        ndarray of shape (n_clusters,)
            The values whose least is :func:`impact_ratio_score`.
        """
        rates = self._compared / self.totals
        return rates.min(axis=1) / rates.max(axis=1)

    def balance(self) -> Array:
        """Compute each cluster's smallest group count over its largest.

        Returns
        -------
        ndarray of shape (n_clusters,)
            The values whose least is :func:`balance_score`.
        """
        return self._compared.min(axis=1) / self._compared.max(axis=1)

    def proportional_balance(self) -> Array:
        """Compute each cluster's worst ratio of a group's share to its overall share.

        Returns
        -------
        ndarray of shape (n_clusters,)
            The values whose least is :func:`proportional_balance_score`.
        """
        ratios = self.shares / self.population
        return np.minimum(ratios.min(axis=1), 1 / ratios.max(axis=1))

    def kl_error(self) -> Array:
        """Compute ``KL(overall shares || cluster's shares)`` for each cluster.

        Returns
        -------
        ndarray of shape (n_clusters,)
            The values whose sum is :func:`kl_fairness_error`.
        """
        return rel_entr(self.population, self.shares).sum(axis=1).clip(0)

    def normalized_entropy(self) -> Array:
        """Compute the entropy of each cluster's groups, over that of all rows.

        Returns
        -------
        ndarray of shape (n_clusters,)
            The values whose least is :func:`mnce_score`.
        """
        if len(self.groups) == 1:
            return np.ones(len(self.clusters))
        return entr(self.shares).sum(axis=1) / entr(self.population).sum()

    def violation(self, **bounds: Any) -> Array:
        """Compute the most rows by which each cluster misses a bound.

        Parameters
        ----------
        **bounds : dict
            The bounds that :func:`max_violation` takes, such as ``delta=0.1``.

        Returns
        -------
        ndarray of shape (n_clusters,)
            The values whose largest is :func:`max_violation`.
        """
        return self._misses(self._request(**bounds)).max(axis=0)

    @property
    def _compared(self) -> Array:
        return np.where(self.counts.any(axis=1, keepdims=True), self.counts, np.nan)

    def _misses(self, request: Request) -> Array:
        """By how many rows each bound (row) is missed in each cluster (column)."""
        counts = np.c_[self.counts, self._gap_counts]
        return request.constraints().misses(counts.T)

    @validate_params(BOUND_PARAMETERS, prefer_skip_nested_validation=True)
    def _request(
        self,
        *,
        delta: float | str | None = "auto",
        min_impact_ratio: float | None = None,
        min_balance: float | None = None,
        bounds: Mapping[Any, tuple[float, float]] | None = None,
        counts: Mapping[Any, tuple[DataLike, DataLike]] | None = None,
        min_if_present: Mapping[Any, float] | None = None,
        size_min: DataLike = None,
        size_max: DataLike = None,
        intersectional: bool = True,
    ) -> Request:
        # Rows with gaps count for the sizes, and in the columns that they have.
        groups = object_array([*self.groups.tolist(), *self._gap_labels.tolist()])
        return Request(
            ProtectedSets.of(groups, self._columns, intersectional),
            np.r_[self.totals, self._gap_totals],
            len(self.clusters),
            delta=delta,
            min_impact_ratio=min_impact_ratio,
            min_balance=min_balance,
            bounds=bounds,
            counts=counts,
            min_if_present=min_if_present,
            size_min=size_min,
            size_max=size_max,
        )
