"""Rows and labels in Dask collections. Imported only when one is passed.

A pass sends a function and a few small tables to each partition, runs the same kernels
there, and brings back sums. Partitions are read anew for each pass, unless the user
has persisted them.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np
from dask import delayed
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from sklearn.utils import check_array

from skfair.utils._groups import Groups, encode_groups, merge_groups, read_groups
from skfair.utils._labels import read_labels
from skfair.utils._rows import Chunk, Rows, is_lazy, join
from skfair.utils._typing import Array, DataLike, MaybeLazy

R = TypeVar("R")


class Partitions:
    """A Dask array or data frame, cut by rows only."""

    def __init__(self, data: DataLike) -> None:
        if isinstance(data, da.Array):
            if data.ndim > 1 and data.numblocks[1] > 1:
                data = data.rechunk({1: -1})
            self.blocks, lengths = list(data.to_delayed().ravel()), data.chunks[0]
        else:
            # The optimiser would merge the partitions of narrow selections, and so
            # cut two selections from one frame differently.
            self.blocks = data.to_delayed(optimize_graph=False)
            lengths = (np.nan,) * len(self.blocks)
        self.lengths: tuple[Any, ...] = lengths

    @property
    def has_lengths(self) -> bool:
        return not np.isnan(self.lengths).any()

    def count_rows(self) -> None:
        """Learn the partitions' lengths, which takes a pass if they are unknown."""
        if not self.has_lengths:
            self.lengths = dask.compute(*map(delayed(len), self.blocks))

    def align(self, other: DataLike, title: str) -> list[Any]:
        """Cut `other`, lazy or not, into the same rows as these partitions."""
        if not is_lazy(other):
            self.count_rows()
            _check_length(len(other), sum(self.lengths), title)
            ends = np.cumsum(self.lengths)
            rows = other.iloc if hasattr(other, "iloc") else other
            spans = zip(ends - self.lengths, ends, strict=True)
            return [delayed(rows[a:b], traverse=False) for a, b in spans]
        parts = Partitions(other)
        if self.has_lengths and parts.has_lengths and parts.lengths != self.lengths:
            _check_length(sum(parts.lengths), sum(self.lengths), title)
            return Partitions(other.rechunk({0: self.lengths})).blocks
        if len(parts.blocks) != len(self.blocks):
            raise ValueError(
                f"{title} has {len(parts.blocks)} partitions, but the data has "
                f"{len(self.blocks)}. Take both from one collection, or repartition."
            )
        return parts.blocks

    def collect(self, blocks: Sequence[Any], dtype: Any, *width: int) -> MaybeLazy:
        """Join one result for each partition into a lazy array."""
        # da.concatenate would drop empty partitions, and so lose step with X.
        name = f"skfair-{tokenize([block.key for block in blocks])}"
        layer: Any = {
            (name, i, *(0 for _ in width)): b.key for i, b in enumerate(blocks)
        }
        graph = HighLevelGraph.from_collections(name, layer, dependencies=blocks)
        return da.Array(graph, name, (self.lengths, *zip(width)), dtype)


def _check_length(found: int, n_rows: int, title: str) -> None:
    if found != n_rows:
        raise ValueError(
            f"{title} has length {found:,}, but the data has {n_rows:,} rows."
        )


class LazyMatrix(Partitions):
    """X in partitions; each is checked and made a float array where it is used."""

    def __init__(self, X: DataLike) -> None:
        super().__init__(X)
        if X.ndim != 2:
            raise ValueError(f"X must have 2 dimensions; got {X.ndim}.")
        self.n_features = X.shape[1]
        dtypes = [X.dtype] if isinstance(X, da.Array) else list(X.dtypes)
        self.dtype = np.float32 if all(t == np.float32 for t in dtypes) else np.float64

    @property
    def shape(self) -> tuple[Any, int]:
        return sum(self.lengths), self.n_features


def read_lazy_groups(features: DataLike, parts: Partitions, **known: Any) -> Groups:
    """`read_groups` for partitions. It takes one pass, or none if `known` is given."""
    if features is None:
        zeros = [delayed(_zeros)(block) for block in parts.blocks]
        return Groups(parts.collect(zeros, np.int32), np.zeros(1, np.int64))
    blocks = parts.align(features, "sensitive_features")
    if not known:
        tallies = dask.compute(*map(delayed(_tally_groups), blocks))
        parts.lengths = tuple(int(counts.sum()) for _, counts, _ in tallies)
        labels, columns = merge_groups(tallies)
        known = {"known": labels, "known_columns": columns}
    encode = delayed(partial(_encode, **known))
    codes = [
        encode(block, rows) for block, rows in zip(blocks, parts.blocks, strict=True)
    ]
    return Groups(
        parts.collect(codes, np.int32), known["known"], known["known_columns"]
    )


def read_lazy_labels(labels: DataLike, parts: Partitions) -> tuple[MaybeLazy, Array]:
    """`read_labels` for partitions. The codes stay in the workers' memory."""
    found = dask.persist(*map(delayed(_read_labels), parts.align(labels, "labels")))
    values = dask.compute(*(part[1] for part in found))
    clusters = np.unique(np.concatenate([part for part in values if len(part)]))
    codes = [delayed(_recode)(part, clusters) for part in found]
    return parts.collect(codes, np.int32), clusters


def _zeros(block: DataLike) -> Array:
    return np.zeros(len(block), np.int32)


def _tally_groups(block: DataLike) -> tuple[Array, Array, tuple[Any, ...]]:
    groups = encode_groups(block, block)
    return groups.labels, groups.totals, groups.columns


def _encode(block: DataLike, rows: DataLike, **known: Any) -> Array:
    return read_groups(block, rows, **known).codes


def _read_labels(block: DataLike) -> tuple[Array, Array]:
    return read_labels(block, "labels") if len(block) else (np.empty(0, int),) * 2


def _recode(part: tuple[Array, Array], clusters: Array) -> Array:
    codes, values = part
    return np.searchsorted(clusters, values).astype(np.int32)[codes]


class LazyRows(Rows):
    """`Rows` whose passes run on the workers."""

    X: LazyMatrix
    groups: MaybeLazy

    def map(self, function: Callable[[Chunk], R]) -> Iterator[R]:
        return chain(*dask.compute(*self._each(partial(_map, function))))

    def reduce(self, function: Callable[[Chunk], R], merge: Callable[[R, R], R]) -> R:
        parts = self._each(partial(_reduce, function, merge))
        while len(parts) > 1:
            merge_some = delayed(partial(_merge, merge))
            parts = [merge_some(parts[i : i + 16]) for i in range(0, len(parts), 16)]
        return parts[0].compute()[0]

    def take(self, indices: Array, weights: Array | None = None) -> Rows:
        wanted = np.split(indices, np.searchsorted(indices, np.cumsum(self.X.lengths)))
        parts = zip(self._parts(), wanted, strict=False)
        X, groups = join(
            dask.compute(*(delayed(_take)(p, i) for p, i in parts if len(i)))
        )
        return Rows(X, groups, self.n_groups, weights, width=self.width)

    def regroup(self, codes: Any, n_codes: int) -> "LazyRows":
        # Computed first, or every partition of X would be held until they are ready.
        codes = codes.persist()
        codes.max().compute()
        return LazyRows(self.X, codes, n_codes, width=self.width)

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

    def _parts(self) -> list[Any]:
        starts = np.cumsum([0, *self.X.lengths[:-1]]) if self.X.has_lengths else None
        load = delayed(partial(_load, self.n_groups, self.width, self.X.dtype))
        pairs = zip(
            self.X.blocks, self.groups.to_delayed(optimize_graph=False), strict=True
        )
        return [
            load(block, codes, 0 if starts is None else int(starts[i]))
            for i, (block, codes) in enumerate(pairs)
        ]

    def _each(self, function: Callable[[Rows], Any]) -> list[Any]:
        return [delayed(function, pure=False)(part) for part in self._parts()]


def count_lazily(codes: MaybeLazy, n_codes: int) -> Array:
    """Count each code."""
    blocks = codes.to_delayed(optimize_graph=False)
    counts = [delayed(np.bincount)(block, minlength=n_codes) for block in blocks]
    return np.sum(dask.compute(*counts), axis=0)


def transform_lazily(
    X: LazyMatrix, function: Callable[[Array], Array], width: int
) -> MaybeLazy:
    """Apply `function` to each partition of `X`."""
    run = delayed(partial(_transform, function, X.dtype))
    return X.collect([run(block) for block in X.blocks], X.dtype, width)


def _as_floats(block: DataLike, dtype: Any) -> Array:
    return check_array(
        block, dtype=dtype, order="C", ensure_min_samples=0, input_name="X"
    )


def _transform(
    function: Callable[[Array], Array], dtype: Any, block: DataLike
) -> Array:
    return function(_as_floats(block, dtype))


def _load(
    n_groups: int, width: int, dtype: Any, block: DataLike, codes: Array, start: int
) -> Rows:
    _check_length(len(codes), len(block), "A partition of the labels or groups")
    rows = Rows(_as_floats(block, dtype), codes, n_groups, width=width)
    rows.offset = start
    return rows


def _map(function: Callable[[Chunk], R], rows: Rows) -> list[R]:
    return [function(chunk) for chunk in rows.chunks()]


def _reduce(
    function: Callable[[Chunk], R], merge: Callable[[R, R], R], rows: Rows
) -> list[R]:
    return [reduce(merge, map(function, rows.chunks()))] if len(rows) else []


def _merge(merge: Callable[[R, R], R], parts: list[list[R]]) -> list[R]:
    return [reduce(merge, chain(*parts))] if any(parts) else []


def _take(rows: Rows, indices: Array) -> tuple[Array, Array]:
    return rows.X[indices - rows.offset], rows.groups[indices - rows.offset]


def _match(match: Callable[[Chunk], Any], rows: Rows) -> tuple[Array, ...]:
    if not len(rows):
        return (np.empty(0, np.int32),) * 3
    labels, matched, entries = join(_map(match, rows))
    return labels, matched - rows.offset, entries


def _deal(deal: Any, part: tuple[Array, ...], tallies: Array, position: int) -> Array:
    labels, matched, entries = part
    labels = labels.copy()
    labels[matched] = deal(entries, tallies[:position].sum(axis=0), tallies.sum(axis=0))
    return labels
