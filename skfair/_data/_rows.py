"""Data as chunks of rows. Every pass of every solver is a map over them."""

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skfair._utils._parallel import thread_map
from skfair._utils._typing import Array, DataLike, Matrix

# A chunk's size depends on the problem and never on the thread count, so that sums
# are taken in one order. It is no power of two, whose strides thrash the cache.
_MOST_ROWS = 17_000
_FEWEST_ROWS = 2_200
_CELLS_PER_CHUNK = 340_000
_UNIT_WEIGHTS = np.ones(_MOST_ROWS)


class Chunk(NamedTuple):
    """Consecutive rows, of which the first is row `start` of the data."""

    X: Matrix
    groups: Array
    weights: Array
    start: int


class Rows:
    """Rows in memory, with their groups and optional weights.

    Parameters
    ----------
    X : ndarray or CSR matrix of shape (n_samples, n_features)
    groups : ndarray of shape (n_samples,)
        Codes below `n_groups`.
    n_groups : int
    weights : ndarray of shape (n_samples,), optional
        How many rows each one stands for.
    width : int
        How many values a pass computes for each row; it sets the chunk size.
    """

    #: The number of the first row, when these rows are one partition of many.
    offset = 0
    #: Whether passes run in this process, so that they can fill and read a cache.
    in_memory = True

    def __init__(
        self,
        X: Matrix,
        groups: Array,
        n_groups: int,
        weights: Array | None = None,
        *,
        width: int,
    ) -> None:
        self.X, self.groups, self.weights = X, groups, weights
        self.n_groups, self.width = n_groups, width

    def __len__(self) -> int:
        return int(self.X.shape[0])

    @cached_property
    def totals(self) -> Array:
        """The weight of each group."""
        return count_codes(self.groups, self.n_groups, self.weights).astype(float)

    def chunks(self) -> list[Chunk]:
        """Cut the rows into chunks, which share the memory of X."""
        size = min(_MOST_ROWS, max(_FEWEST_ROWS, _CELLS_PER_CHUNK // self.width))
        n_rows, chunks = len(self), []
        for start in range(0, n_rows, size):
            rows = slice(start, start + size)
            groups = self.groups[rows]
            unit = _UNIT_WEIGHTS[: len(groups)]
            weights = unit if self.weights is None else self.weights[rows]
            X = self.X if len(groups) == n_rows else _slice_rows(self.X, rows)
            chunks.append(Chunk(X, groups, weights, self.offset + start))
        return chunks

    def map[R](self, function: Callable[[Chunk], R]) -> Iterator[R]:
        """Yield ``function(chunk)`` for each chunk, in order."""
        return thread_map(function, self.chunks())

    def reduce[R](
        self, function: Callable[[Chunk], R], merge: Callable[[R, R], R]
    ) -> R:
        """Merge the chunks' results, in order."""
        return reduce(merge, self.map(function))

    def take(self, indices: Array, weights: Array | None = None) -> Rows:
        """Copy the rows at the rising `indices` into memory, with any new `weights`."""
        if weights is None and self.weights is not None:
            weights = self.weights[indices]
        X, groups = self.X[indices], self.groups[indices]
        return Rows(X, groups, self.n_groups, weights, width=self.width)

    def load(self) -> Rows:
        """The same rows in memory, for a caller that knows them to be few."""
        return self if self.in_memory else self.take(np.arange(len(self)))

    def regroup(self, codes: Array, n_codes: int) -> Rows:
        """The same rows with other codes, such as their clusters, as groups."""
        return Rows(self.X, codes, n_codes, self.weights, width=self.width)

    def label(self, match: Callable[[Chunk], Any], deal: Any, n_entries: int) -> Array:
        """Label each chunk by `match`, then the rows that it matched by `deal`."""
        labels, rows, entries = join(self.map(match))
        if len(rows):
            totals = np.bincount(entries, minlength=n_entries)
            labels[rows] = deal(entries, np.zeros_like(totals), totals)
        return labels

    def relabel(self, labels: Array, rows: Array, new_labels: Array) -> Array:
        """Return a copy of `labels` in which a few `rows` have `new_labels`."""
        labels = labels.copy()
        labels[rows] = new_labels
        return labels


def _slice_rows(X: Matrix, rows: slice) -> Matrix:
    if not sparse.issparse(X):
        return X[rows]
    # scipy's own slicing would copy.
    ends = X.indptr[rows.start : rows.stop + 1]
    part = sparse.csr_array((len(ends) - 1, X.shape[1]), dtype=X.dtype)
    part.data, part.indices = X.data[ends[0] : ends[-1]], X.indices[ends[0] : ends[-1]]
    part.indptr = ends - ends[0]
    return part


def is_lazy(data: DataLike) -> bool:
    """Whether `data` is a Dask collection, or partitions made from one."""
    return hasattr(type(data), "__dask_graph__") or hasattr(type(data), "count_rows")


def refuse_lazy(data: DataLike, title: str) -> None:
    """Raise rather than load a Dask collection unasked."""
    if is_lazy(data):
        raise TypeError(
            f"{title} is a Dask collection, which is not supported here. FairKMeans, "
            "the count metrics and fair_frechet_distance take one, with a Dask X. "
            "Otherwise call .compute() if it fits in memory."
        )


def count_codes(codes: Array, n_codes: int, weights: Array | None = None) -> Array:
    """Count each of the codes, or add up its `weights`. Both may be lazy."""
    counts: Any = np.bincount(codes, weights=weights, minlength=n_codes)
    return counts.compute(optimize_graph=False) if is_lazy(counts) else counts


def rows_by_code(codes: Array, counts: Array) -> list[Array]:
    """Sort the rows by code, and cut them into runs of `counts`; drop any after."""
    return np.split(np.argsort(codes, kind="stable"), counts.cumsum())[:-1]


def add(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    """Add two chunks' results field by field."""
    return tuple(map(operator.add, first, second, strict=True))


def join(parts: Iterable[tuple[Array, ...]]) -> tuple[Array, ...]:
    """Concatenate the chunks' results field by field."""
    listed = list(parts)
    if len(listed) == 1:
        return listed[0]
    return tuple(np.concatenate(field) for field in zip(*listed, strict=True))
