"""The mean and spread of each group in each cluster, and what follows from them."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist

from skfair._data._backend import backend_for
from skfair._data._distances import dense_rows
from skfair._data._input import make_rows
from skfair._data._rows import Chunk, count_codes, refuse_lazy, rows_by_code
from skfair._data._shares import Shares, weighted_sums
from skfair._utils._parallel import kernel
from skfair._utils._public import public
from skfair._utils._typing import Array, DataLike, Matrix
from skfair.metrics._cells import read_cells
from skfair.metrics._frechet import largest_frechet_square

_MOST_MEANS = 100_000_000


class Moments(NamedTuple):
    """For each cell: its rows, their mean, and their squared distances to it."""

    counts: Array
    means: Array
    scatter: Array


@public("skfair.metrics")
class GroupMoments:
    """Each group's mean and spread in each cluster, from one pass over the data.

    Its methods give the geometric metrics for each cluster. A distance is the largest
    over pairs of groups, and is infinite if a group has fewer than two rows there.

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

    Attributes
    ----------
    clusters : ndarray of shape (n_clusters,)
        The sorted labels, without noise and without clusters of zero weight.
    groups : ndarray of shape (n_groups,)
        The sorted groups, without those of zero weight.
    counts : ndarray of shape (n_clusters, n_groups)
        The rows in each cell, which is one group's part of one cluster.
    means : ndarray of shape (n_clusters, n_groups, n_features)
        The mean of each cell.
    scatter : ndarray of shape (n_clusters, n_groups)
        The sum of squared distances from a cell's rows to their mean.

    See Also
    --------
    GroupCounts : The metrics that need only the counts.

    Examples
    --------
    The groups coincide in cluster 0, and lie 3 apart in cluster 1:

    >>> from skfair.metrics import GroupMoments
    >>> X = [[0], [2], [0], [2], [10], [12], [13], [15]]
    >>> labels, groups = [0, 0, 0, 0, 1, 1, 1, 1], list("aabbaabb")
    >>> moments = GroupMoments(X, labels, sensitive_features=groups)
    >>> moments.means[:, :, 0].tolist()
    [[1.0, 1.0], [11.0, 14.0]]
    >>> moments.ffd_lower_bound().tolist()
    [0.0, 3.0]
    """

    def __init__(
        self,
        X: DataLike,
        labels: DataLike,
        *,
        sensitive_features: DataLike,
        sample_weight: DataLike = None,
    ) -> None:
        # A check for NaN would take as long as the pass, whose sums show it.
        points = backend_for(X).read_points(X, check_finite=False)
        cells = read_cells(
            labels, sensitive_features, X, points, sample_weight=sample_weight
        )
        n_cells = cells.counts.size
        if n_cells * points.shape[1] > _MOST_MEANS:
            raise ValueError(
                f"clusters x groups x columns is {n_cells * points.shape[1]:,}; the "
                f"limit is {_MOST_MEANS:,}."
            )
        self._rows = make_rows(
            points, cells.codes, n_cells, width=1, weights=cells.groups.weights
        )
        with np.errstate(invalid="ignore", over="ignore"):
            total = self._rows.reduce(partial(_measure, n_cells), _merge)
        if not np.isfinite(total.scatter).all():
            raise ValueError("X contains NaN, infinity or values too large to square.")
        self.clusters = cells.clusters[cells.real_clusters]
        self.groups = cells.groups.labels[cells.real_groups]
        shape = cells.counts.shape
        self.counts = cells.trim(cells.counts)
        self.means = cells.trim(total.means.reshape(*shape, -1))
        self.scatter = cells.trim(total.scatter.reshape(shape))
        self._codes = cells.trim(np.arange(n_cells).reshape(shape))

    def fair_frechet_distance(
        self,
        *,
        squared: bool = False,
        center: bool = True,
        zero_padded: bool = False,
        normalize: bool = False,
    ) -> Array:
        """Compute the Fair Fréchet Distance within each cluster.

        Parameters
        ----------
        squared : bool, default=False
            Whether to return the square of the distance.
        center : bool, default=True
            Whether each cluster is centred first, so that the origin does not matter.
        zero_padded : bool, default=False
            Whether each group stands for the whole cluster with the other rows set to
            zero. With ``center=False`` that is the formula of the FFD paper's section
            6.1.
        normalize : bool, default=False
            Whether each cluster is scaled to unit total variance first.

        Returns
        -------
        ndarray of shape (n_clusters,)
            The values whose largest is :func:`~skfair.metrics.fair_frechet_distance`.
        """
        terms = self._ffd_terms(center, zero_padded, normalize)
        return _root([(lower + slack).max() for lower, slack in terms], squared)

    def ffd_lower_bound(
        self,
        *,
        squared: bool = False,
        center: bool = True,
        zero_padded: bool = False,
        normalize: bool = False,
    ) -> Array:
        """Compute the lower bound on the Fréchet distance within each cluster.

        Parameters
        ----------
        squared : bool, default=False
            Whether to return the square of the distance.
        center : bool, default=True
            Whether each cluster is centred first, so that the origin does not matter.
        zero_padded : bool, default=False
            Whether each group stands for the whole cluster with the other rows set to
            zero. With ``center=False`` that is the formula of the FFD paper's section
            6.1.
        normalize : bool, default=False
            Whether each cluster is scaled to unit total variance first.

        Returns
        -------
        ndarray of shape (n_clusters,)
            The values whose largest is :func:`~skfair.metrics.ffd_lower_bound`.
        """
        terms = self._ffd_terms(center, zero_padded, normalize)
        return _root([lower.max() for lower, _ in terms], squared)

    def frechet_distance(
        self, *, squared: bool = False, normalize: bool = False
    ) -> Array:
        """Compute the exact Fréchet distance within each cluster.

        Parameters
        ----------
        squared : bool, default=False
            Whether to return the square of the distance.
        normalize : bool, default=False
            Whether each cluster is scaled to unit total variance first.

        Returns
        -------
        ndarray of shape (n_clusters,)
            The values whose largest is :func:`~skfair.metrics.frechet_distance`.
        """
        rows, squares = self._rows, np.full(len(self.counts), np.inf)
        refuse_lazy(rows.X, "X")
        members = rows_by_code(rows.groups, count_codes(rows.groups, rows.n_groups))
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        for j in np.flatnonzero((self.counts > 1).all(axis=1)):
            cells = [members[code] for code in self._codes[j]]
            squares[j] = largest_frechet_square(
                _take_cells(rows.X, cells), [weights[cell] for cell in cells]
            )
        if normalize:
            variance = self.cell_costs().sum(axis=1) / self.counts.sum(axis=1)
            squares /= np.where(variance > 0, variance, 1)
        return _root(squares, squared)

    def cell_costs(self) -> Array:
        """Compute each cell's sum of squared distances to the mean of its cluster.

        Returns
        -------
        ndarray of shape (n_clusters, n_groups)
            The costs, which add up to the k-means cost.
        """
        return self.scatter + self.counts * np.square(self._offsets()).sum(axis=2)

    def group_costs(self) -> dict[Any, float]:
        """Compute each group's mean squared distance to its rows' clusters.

        Returns
        -------
        dict
            The result of :func:`~skfair.metrics.group_costs`.
        """
        costs, counts = self.cell_costs().sum(axis=0), self.counts.sum(axis=0)
        means = np.where(counts > 0, costs / _nonzero(counts), np.inf)
        return dict(zip(self.groups.tolist(), means.tolist(), strict=True))

    def _offsets(self) -> Array:
        """The cells' means, from their cluster's mean."""
        # From the largest cell first, so that equal means give exactly zero.
        largest = self.means[np.arange(len(self.means)), self.counts.argmax(axis=1)]
        means = self.means - largest[:, None]
        shares = self.counts / self.counts.sum(axis=1, keepdims=True)
        return means - np.einsum("jg,jgf->jf", shares, means)[:, None]

    def _ffd_terms(
        self, center: bool, zero_padded: bool, normalize: bool
    ) -> Iterator[tuple[Array, Array]]:
        """Yield Definition 4.2 for each cluster's pairs: two terms, and the third."""
        first, second = np.triu_indices(len(self.groups), 1)
        variances = self.cell_costs().sum(axis=1) / self.counts.sum(axis=1)
        offsets = self._offsets()
        origins = offsets if center else self.means
        for n, means, offset, scatter, variance in zip(
            self.counts, origins, offsets, self.scatter, variances, strict=True
        ):
            if (n.sum() if zero_padded else n.min()) <= 1 or not len(first):
                yield np.full(1, np.inf if len(first) else 0.0), np.zeros(1)
                continue
            if normalize and variance == 0:  # the limit of ever tighter, equal groups
                scatter, variance = n.astype(float), 1.0
            norms = np.square(means).sum(axis=1)
            energy = scatter + n * norms
            if zero_padded:
                share = n / n.sum()
                scatter = scatter + n * (1 - share) * norms
                offset, n = means * share[:, None], np.full_like(n, n.sum())
            spread, roots = np.sqrt(scatter / (n - 1)), np.sqrt(n - 1)
            lower = pdist(offset, "sqeuclidean") + (spread[first] - spread[second]) ** 2
            slack = (energy[first] + energy[second]) / (roots[first] * roots[second])
            unit = variance if normalize else 1.0
            yield lower / unit, slack / unit


def _root(squares: DataLike, squared: bool) -> Array:
    return np.asarray(squares) if squared else np.sqrt(squares)


def _nonzero(counts: Array) -> Array:
    return np.where(counts > 0, counts, 1)


def _take_cells(X: Matrix, cells: list[Array]) -> list[Matrix]:
    """Return each cell's rows, moved together towards the origin if they are sparse."""
    parts = [X[rows] for rows in cells]
    if sparse.issparse(X):
        # Only a column without zeros can lie far off, and moving it adds no entries.
        columns = np.concatenate([part.indices for part in parts])
        is_full = np.bincount(columns, minlength=X.shape[1]) == sum(map(len, cells))
        shift = np.where(is_full, dense_rows(X, cells[0][:1])[0], 0)
        for part in parts:
            part.data = part.data - shift[part.indices]
    return parts


def _measure(n_cells: int, chunk: Chunk) -> Moments:
    X, cells = chunk.X, chunk.groups
    if sparse.issparse(X):
        return _measure_sparse(n_cells, chunk)
    shifts, sums, squares = np.zeros((3, n_cells, X.shape[1]))
    counts = np.zeros(n_cells)
    _add_shifted(X, cells, chunk.weights, counts, shifts, sums, squares)
    means = sums / _nonzero(counts)[:, None]
    scatter = squares.sum(axis=1) - np.einsum("cf,cf->c", sums, means)
    return Moments(counts, shifts + means, scatter.clip(0))


def _measure_sparse(n_cells: int, chunk: Chunk) -> Moments:
    """Square the differences from the means, so that a large offset loses nothing."""
    X, shares = chunk.X, Shares.whole(chunk.groups, chunk.weights)
    sums, counts = weighted_sums(X, shares, n_cells)
    means = sums / _nonzero(counts)[:, None]
    scatter, stored = np.zeros(n_cells), np.zeros_like(means)
    _add_stored(
        X.data, X.indices, X.indptr, chunk.groups, chunk.weights, means, scatter, stored
    )
    # Summed in the same order, so that a full column's zeros weigh exactly nothing.
    counts = np.bincount(chunk.groups, chunk.weights, n_cells)
    scatter += np.einsum("cf,cf,cf->c", counts[:, None] - stored, means, means)
    return Moments(counts, means, scatter)


def _merge(a: Moments, b: Moments) -> Moments:
    """Chan, Golub and LeVeque's update, which subtracts no large sums."""
    counts, gap = a.counts + b.counts, b.means - a.means
    share = b.counts / _nonzero(counts)
    between = a.counts * share * np.einsum("cf,cf->c", gap, gap)
    return Moments(
        counts, a.means + share[:, None] * gap, a.scatter + b.scatter + between
    )


@kernel
def _add_shifted(
    X: Array,
    cells: Array,
    weights: Array,
    counts: Array,
    shifts: Array,
    sums: Array,
    squares: Array,
) -> None:
    """Sum each cell's rows from its first, so that a large offset loses nothing."""
    for i in range(len(cells)):
        cell, weight = np.uint32(cells[i]), weights[i]
        if counts[cell] == 0:
            for f in range(X.shape[1]):
                shifts[cell, f] = X[i, f]
        counts[cell] += weight
        for f in range(X.shape[1]):
            value = X[i, f] - shifts[cell, f]
            sums[cell, f] += weight * value
            squares[cell, f] += weight * value * value


@kernel
def _add_stored(
    values: Array,
    columns: Array,
    starts: Array,
    cells: Array,
    weights: Array,
    means: Array,
    scatter: Array,
    stored: Array,
) -> None:
    for i, cell in enumerate(cells):
        for p in range(starts[i], starts[i + 1]):
            scatter[cell] += weights[i] * (values[p] - means[cell, columns[p]]) ** 2
            stored[cell, columns[p]] += weights[i]
