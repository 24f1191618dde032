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
from skfair._data._rows import Chunk, refuse_lazy, rows_by_code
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
    """Each group's mean and spread in each cluster, from one pass over `X`.

    The distance methods give one value for each cluster: the largest over pairs of
    groups, or infinity if a group has fewer than two rows there.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    labels, sensitive_features
        As in :class:`GroupCounts`.

    Attributes
    ----------
    clusters, groups, counts
        As in :class:`GroupCounts`.
    means : ndarray of shape (n_clusters, n_groups, n_features)
    scatter : ndarray of shape (n_clusters, n_groups)
        The sum of squared distances from a cell's rows to their mean.
    """

    def __init__(
        self, X: DataLike, labels: DataLike, *, sensitive_features: DataLike
    ) -> None:
        # A check for NaN would take as long as the pass, whose sums show it.
        points = backend_for(X).read_points(X, check_finite=False)
        cells = read_cells(labels, sensitive_features, X, points)
        n_cells = cells.counts.size
        if n_cells * points.shape[1] > _MOST_MEANS:
            raise ValueError(
                f"clusters x groups x columns is {n_cells * points.shape[1]:,}; the "
                f"limit is {_MOST_MEANS:,}."
            )
        self._rows = make_rows(points, cells.codes, n_cells, width=1)
        with np.errstate(invalid="ignore", over="ignore"):
            total = self._rows.reduce(partial(_measure, n_cells), _merge)
        if not np.isfinite(total.scatter).all():
            raise ValueError("X contains NaN, infinity or values too large to square.")
        self.clusters, self.groups = cells.clusters, cells.groups.labels
        self.counts = cells.counts[:-1]
        self.means = total.means.reshape(*cells.counts.shape, -1)[:-1]
        self.scatter = total.scatter.reshape(cells.counts.shape)[:-1]

    def fair_frechet_distance(
        self,
        *,
        squared: bool = False,
        center: bool = True,
        zero_padded: bool = False,
        normalize: bool = False,
    ) -> Array:
        """FFD within each cluster; see :func:`fair_frechet_distance`."""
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
        """FFD's first two terms within each cluster; see :func:`ffd_lower_bound`."""
        terms = self._ffd_terms(center, zero_padded, normalize)
        return _root([lower.max() for lower, _ in terms], squared)

    def frechet_distance(
        self, *, squared: bool = False, normalize: bool = False
    ) -> Array:
        """The exact distance within each cluster; see :func:`frechet_distance`."""
        refuse_lazy(self._rows.X, "X")
        members = rows_by_code(self._rows.groups, self.counts)
        squares, n_groups = np.full(len(self.counts), np.inf), len(self.groups)
        for j in np.flatnonzero((self.counts > 1).all(axis=1)):
            cells = members[j * n_groups : (j + 1) * n_groups]
            squares[j] = largest_frechet_square(_take_cells(self._rows.X, cells))
        if normalize:
            variance = self.cell_costs().sum(axis=1) / self.counts.sum(axis=1)
            squares /= np.where(variance > 0, variance, 1)
        return _root(squares, squared)

    def cell_costs(self) -> Array:
        """Each cell's sum of squared distances to the mean of its whole cluster."""
        return self.scatter + self.counts * np.square(self._offsets()).sum(axis=2)

    def group_costs(self) -> dict[Any, float]:
        """Each group's mean cost; see :func:`group_costs`."""
        costs, counts = self.cell_costs().sum(axis=0), self.counts.sum(axis=0)
        means = np.where(counts > 0, costs / counts.clip(1), np.inf)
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
            if (n.sum() if zero_padded else n.min()) < 2 or not len(first):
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
    _add_shifted(X, cells, counts, shifts, sums, squares)
    means = sums / counts.clip(1)[:, None]
    scatter = squares.sum(axis=1) - np.einsum("cf,cf->c", sums, means)
    return Moments(counts, shifts + means, scatter.clip(0))


def _measure_sparse(n_cells: int, chunk: Chunk) -> Moments:
    """Square the differences from the means, so that a large offset loses nothing."""
    X, shares = chunk.X, Shares.whole(chunk.groups, chunk.weights)
    sums, counts = weighted_sums(X, shares, n_cells)
    means = sums / counts.clip(1)[:, None]
    scatter, n_zeros = np.zeros(n_cells), counts[:, None].repeat(X.shape[1], axis=1)
    _add_stored(X.data, X.indices, X.indptr, chunk.groups, means, scatter, n_zeros)
    scatter += np.einsum("cf,cf,cf->c", n_zeros, means, means)
    return Moments(counts, means, scatter)


def _merge(a: Moments, b: Moments) -> Moments:
    """Chan, Golub and LeVeque's update, which subtracts no large sums."""
    counts, gap = a.counts + b.counts, b.means - a.means
    share = b.counts / counts.clip(1)
    between = a.counts * share * np.einsum("cf,cf->c", gap, gap)
    return Moments(
        counts, a.means + share[:, None] * gap, a.scatter + b.scatter + between
    )


@kernel
def _add_shifted(
    X: Array, cells: Array, counts: Array, shifts: Array, sums: Array, squares: Array
) -> None:
    """Sum each cell's rows from its first, so that a large offset loses nothing."""
    for i in range(len(cells)):
        cell = np.uint32(cells[i])
        if counts[cell] == 0:
            for f in range(X.shape[1]):
                shifts[cell, f] = X[i, f]
        counts[cell] += 1
        for f in range(X.shape[1]):
            value = X[i, f] - shifts[cell, f]
            sums[cell, f] += value
            squares[cell, f] += value * value


@kernel
def _add_stored(
    values: Array,
    columns: Array,
    starts: Array,
    cells: Array,
    means: Array,
    scatter: Array,
    n_zeros: Array,
) -> None:
    for i, cell in enumerate(cells):
        for p in range(starts[i], starts[i + 1]):
            scatter[cell] += (values[p] - means[cell, columns[p]]) ** 2
            n_zeros[cell, columns[p]] -= 1
