"""Dask arrays and data frames as lists of partitions that line up."""

from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask import delayed
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from sklearn.utils import check_array

from skfair._data._columns import has_index, read_columns
from skfair._data._dask._history import (
    drop_unused_columns,
    refuse_broken_persist,
    refuse_shuffled,
)
from skfair._data._rows import is_lazy
from skfair._data._values import check_values, naming_bad_columns, refuse_dates
from skfair._utils._typing import Array, DataLike, MaybeLazy


class Partitions:
    """A Dask array or data frame, cut by rows only."""

    def __init__(self, data: DataLike) -> None:
        if isinstance(data, da.Array):
            if data.ndim > 1 and data.numblocks[1] > 1:
                data = data.rechunk({1: -1})
            self.blocks = list(data.to_delayed(optimize_graph=False).ravel())
            lengths = data.chunks[0]
        else:
            refuse_broken_persist(data)
            self.blocks = drop_unused_columns(data).to_delayed(optimize_graph=False)
            lengths = (np.nan,) * len(self.blocks)
        refuse_shuffled(self.blocks[0])
        self.collection = data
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
            columns = read_columns(other, range(sum(self.lengths)), title)
            ends = np.cumsum(self.lengths)
            return [
                delayed(
                    {
                        name: _cut(column, start, end)
                        for name, column in columns.items()
                    },
                    traverse=False,
                )
                for start, end in zip(ends - self.lengths, ends, strict=True)
            ]
        parts = Partitions(other)
        if self.has_lengths and parts.has_lengths and parts.lengths != self.lengths:
            check_length(sum(parts.lengths), sum(self.lengths), title)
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


class LazyMatrix(Partitions):
    """X in partitions; each is checked and made a float array where it is used."""

    def __init__(self, X: DataLike) -> None:
        super().__init__(X)
        if X.ndim != 2:
            raise ValueError(f"X must have 2 dimensions; got {X.ndim}.")
        refuse_dates(X._meta)
        self.n_features = X.shape[1]
        dtypes = [X.dtype] if isinstance(X, da.Array) else list(X.dtypes)
        self.dtype = np.float32 if all(t == np.float32 for t in dtypes) else np.float64

    @property
    def shape(self) -> tuple[Any, int]:
        return sum(self.lengths), self.n_features


def _cut(column: DataLike, start: int, end: int) -> DataLike:
    return column.iloc[start:end] if has_index(column) else column[start:end]


def check_length(found: int, n_rows: int, title: str) -> None:
    """Refuse a column that is not as long as the data."""
    if found != n_rows:
        raise ValueError(
            f"{title} has length {found:,}, but the data has {n_rows:,} rows."
        )


def as_floats(block: DataLike, dtype: Any) -> Array:
    """Check one partition of X, and return it as an array."""
    with naming_bad_columns(block):
        X = check_array(
            block, dtype=dtype, order="C", ensure_min_samples=0, ensure_all_finite=False
        )
    check_values(X, may_vanish=True)
    return X
