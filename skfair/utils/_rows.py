"""Data as chunks of rows. Every pass of every solver is a map over them."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from skfair.utils._parallel import thread_map
from skfair.utils._typing import Array, Matrix

R = TypeVar("R")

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
        return np.bincount(self.groups, self.weights, self.n_groups).astype(float)

    def map(self, function: Callable[[Chunk], R]) -> Iterator[R]:
        """Yield ``function(chunk)`` for each chunk, in order."""
        size = min(_MOST_ROWS, max(_FEWEST_ROWS, _CELLS_PER_CHUNK // self.width))

        def run(start: int) -> R:
            rows = slice(start, start + size)
            groups = self.groups[rows]
            unit = _UNIT_WEIGHTS[: len(groups)]
            weights = unit if self.weights is None else self.weights[rows]
            X = self.X if len(groups) == len(self) else self.X[rows]
            return function(Chunk(X, groups, weights, start))

        return thread_map(run, range(0, len(self), size))

    def take(self, indices: Array, weights: Array | None = None) -> "Rows":
        """Copy the rows at `indices`, which are in rising order, into memory."""
        X, groups = self.X[indices], self.groups[indices]
        return Rows(X, groups, self.n_groups, weights, width=self.width)


def add_up(parts: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Add the chunks' results field by field."""
    remaining = iter(parts)
    total = next(remaining)
    for part in remaining:
        total = tuple(a + b for a, b in zip(total, part, strict=True))
    return total


def join(parts: Iterable[tuple[Array, ...]]) -> tuple[Array, ...]:
    """Concatenate the chunks' results field by field."""
    listed = list(parts)
    if len(listed) == 1:
        return listed[0]
    return tuple(np.concatenate(field) for field in zip(*listed, strict=True))
