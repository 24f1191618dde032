"""Passes over rows that are on Dask.

A pass sends a function and a few small tables to each partition, runs the same kernels
there, and brings back sums. Partitions are read anew for each pass, unless the user
has persisted them.

No graph is optimised. Fusion differs from one call to the next, and the scheduler warns
of deadlocks when a key that it still holds comes with another task.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import accumulate, chain
from typing import Any

import dask
import numpy as np
from dask import delayed

from skfair._data._dask._partitions import LazyMatrix, as_floats, check_length
from skfair._data._rows import Chunk, Rows, join
from skfair._utils._typing import Array, DataLike, MaybeLazy


class LazyRows(Rows):
    """`Rows` whose passes run on the workers."""

    X: LazyMatrix
    groups: MaybeLazy
    weights: MaybeLazy
    in_memory = False

    def map[R](self, function: Callable[[Chunk], R]) -> Iterator[R]:
        return chain(*dask.compute(*self._each(partial(_map, function))))

    def reduce[R](
        self, function: Callable[[Chunk], R], merge: Callable[[R, R], R]
    ) -> R:
        parts = self._each(partial(_reduce, function, merge))
        while len(parts) > 1:
            merge_some = delayed(partial(_merge, merge))
            parts = [merge_some(parts[i : i + 16]) for i in range(0, len(parts), 16)]
        return parts[0].compute()[0]

    def take(self, indices: Array, weights: Array | None = None) -> Rows:
        wanted = np.split(indices, np.searchsorted(indices, np.cumsum(self.X.lengths)))
        parts = zip(self._parts(), wanted, strict=False)
        X, groups, own = join(
            dask.compute(*(delayed(_take)(p, i) for p, i in parts if len(i)))
        )
        if weights is None and self.weights is not None:
            weights = own
        return Rows(X, groups, self.n_groups, weights, width=self.width)

    def regroup(self, codes: Any, n_codes: int) -> LazyRows:
        # Computed first, or every partition of X would be held until they are ready.
        codes = codes.persist(optimize_graph=False)
        codes.max().compute(optimize_graph=False)
        return LazyRows(self.X, codes, n_codes, self.weights, width=self.width)

    def label(self, match: Callable[[Chunk], Any], deal: Any, n_entries: int) -> Any:
        found = self._each(partial(_match, match))
        tallies = delayed(np.stack)(
            [delayed(np.bincount)(part[2], minlength=n_entries) for part in found]
        )
        labels = [
            delayed(partial(_deal, deal))(part, tallies, i)
            for i, part in enumerate(found)
        ]
        return self.X.collect(labels, np.int32)

    def relabel(self, labels: MaybeLazy, rows: Array, new_labels: Array) -> MaybeLazy:
        blocks, ends = _blocks(labels), np.cumsum(self.X.lengths)
        owners = np.searchsorted(ends, rows, side="right")
        for i in np.unique(owners):
            own, start = owners == i, ends[i] - self.X.lengths[i]
            blocks[i] = delayed(_relabel)(blocks[i], rows[own] - start, new_labels[own])
        return self.X.collect(blocks, labels.dtype)

    def _parts(self) -> list[Any]:
        n_parts, lengths = len(self.X.blocks), self.X.lengths
        starts = [0, *accumulate(lengths[:-1])] if self.X.has_lengths else [0] * n_parts
        weights = [None] * n_parts if self.weights is None else _blocks(self.weights)
        load = delayed(partial(_load, self.n_groups, self.width, self.X.dtype))
        parts = zip(self.X.blocks, _blocks(self.groups), weights, starts, strict=True)
        return [load(*part) for part in parts]

    def _each(self, function: Callable[[Rows], Any]) -> list[Any]:
        return [delayed(function, pure=False)(part) for part in self._parts()]


def _blocks(column: MaybeLazy) -> list[Any]:
    return list(column.to_delayed(optimize_graph=False))


def _load(
    n_groups: int,
    width: int,
    dtype: Any,
    block: DataLike,
    codes: Array,
    weights: Array | None,
    start: int,
) -> Rows:
    check_length(len(codes), len(block), "A partition of the labels or groups")
    rows = Rows(as_floats(block, dtype), codes, n_groups, weights, width=width)
    rows.offset = int(start)
    return rows


def _map[R](function: Callable[[Chunk], R], rows: Rows) -> list[R]:
    return [function(chunk) for chunk in rows.chunks()]


def _reduce[R](
    function: Callable[[Chunk], R], merge: Callable[[R, R], R], rows: Rows
) -> list[R]:
    return [reduce(merge, map(function, rows.chunks()))] if len(rows) else []


def _merge[R](merge: Callable[[R, R], R], parts: list[list[R]]) -> list[R]:
    return [reduce(merge, chain(*parts))] if any(parts) else []


def _take(rows: Rows, indices: Array) -> tuple[Array, Array, Array]:
    taken = rows.take(indices - rows.offset)
    weights = np.empty(0) if taken.weights is None else taken.weights
    return taken.X, taken.groups, weights


def _match(match: Callable[[Chunk], Any], rows: Rows) -> tuple[Array, ...]:
    if not len(rows):
        return (np.empty(0, np.int32),) * 3
    labels, matched, entries = join(_map(match, rows))
    return labels, matched - rows.offset, entries


def _deal(deal: Any, part: tuple[Array, ...], tallies: Array, position: int) -> Array:
    labels, matched, entries = part
    dealt = deal(entries, tallies[:position].sum(axis=0), tallies.sum(axis=0))
    return _relabel(labels, matched, dealt)


def _relabel(labels: Array, rows: Array, new_labels: Array) -> Array:
    labels = labels.copy()
    labels[rows] = new_labels
    return labels
