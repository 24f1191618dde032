"""Read groups and labels partition by partition."""

from functools import partial
from typing import Any

import dask
import numpy as np
from dask import delayed

from skfair._data._dask._partitions import Partitions
from skfair._data._groups import Groups, encode_groups, merge_groups, read_groups
from skfair._data._labels import read_labels
from skfair._utils._typing import Array, DataLike, MaybeLazy


def read_lazy_groups(features: DataLike, parts: Partitions, **known: Any) -> Groups:
    """`read_groups` for partitions. It takes one pass, or none if `known` is given."""
    if features is None:
        zeros = [delayed(_zeros)(block) for block in parts.blocks]
        return Groups(parts.collect(zeros, np.int32), np.zeros(1, np.int64))
    blocks = parts.align(features, "sensitive_features")
    totals = None
    if not known:
        tallies = dask.compute(*map(delayed(_tally_groups), blocks))
        parts.lengths = tuple(int(counts.sum()) for _, counts, _ in tallies)
        labels, columns, totals = merge_groups(tallies)
        known = {"known": labels, "known_columns": columns}
    encode = delayed(partial(_encode, **known))
    codes = [
        encode(block, rows) for block, rows in zip(blocks, parts.blocks, strict=True)
    ]
    lazy_codes = parts.collect(codes, np.int32)
    return Groups(lazy_codes, known["known"], known["known_columns"], totals)


def read_lazy_labels(labels: DataLike, parts: Partitions) -> tuple[MaybeLazy, Array]:
    """`read_labels` for partitions. The codes stay in the workers' memory."""
    found = dask.persist(*map(delayed(_read_labels), parts.align(labels, "labels")))
    values = dask.compute(*(part[1] for part in found))
    clusters = np.unique(np.concatenate([part for part in values if len(part)]))
    codes = [delayed(_recode)(part, clusters) for part in found]
    return parts.collect(codes, np.int32), clusters


def count_lazily(codes: MaybeLazy, n_codes: int) -> Array:
    """Count each code."""
    blocks = codes.to_delayed(optimize_graph=False)
    counts = [delayed(np.bincount)(block, minlength=n_codes) for block in blocks]
    return np.sum(dask.compute(*counts), axis=0)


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
