"""The `Backend` for Dask collections, which works partition by partition."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import numpy as np
from dask import delayed
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skfair._data import _groups
from skfair._data._columns import has_index, read_columns
from skfair._data._dask._history import refuse_reordered
from skfair._data._dask._partitions import LazyMatrix, Partitions, as_floats
from skfair._data._dask._rows import LazyRows
from skfair._data._groups import Groups, encode_groups, merge_groups
from skfair._data._labels import read_labels
from skfair._data._rows import is_lazy, refuse_lazy
from skfair._utils._typing import Array, DataLike, Matrix, MaybeLazy


def validate(estimator: BaseEstimator, X: DataLike, reset: bool) -> LazyMatrix:
    header = X._meta if hasattr(X, "columns") else np.empty((0, *X.shape[1:]))
    validate_data(estimator, header, reset=reset, skip_check_array=True)
    return LazyMatrix(X)


def read_points(X: DataLike, *, check_finite: bool = True) -> LazyMatrix:
    return LazyMatrix(X)


def read_groups(
    features: DataLike, X: DataLike, data: Partitions, **fitted: Any
) -> Groups:
    """It takes one pass, or none if the groups are known from a fit."""
    if has_index(data.collection) and not has_index(features):
        refuse_reordered(data.collection, "sensitive_features")
    blocks = data.align(features, "sensitive_features")
    if fitted:
        # No new combinations: each partition would number them in its own way.
        labels, columns, totals = fitted["known"], fitted["known_columns"], None
    else:
        tallies = dask.compute(*map(delayed(_tally_groups), blocks))
        data.lengths = tuple(int(counts.sum()) for _, counts, _ in tallies)
        labels, columns, totals = merge_groups(tallies)
    encode = delayed(partial(_encode, known=labels, known_columns=columns))
    codes = list(map(encode, blocks, data.blocks))
    return Groups(data.collect(codes, np.int32), labels, columns, totals)


def read_labels_and_groups(
    labels: DataLike, features: DataLike, X: DataLike, data: Matrix
) -> tuple[MaybeLazy, Array, Groups]:
    """The labels' codes stay in the workers' memory."""
    if X is None:
        data = Partitions(labels if is_lazy(labels) else features)
    elif not isinstance(data, Partitions):
        refuse_lazy(X, "X")
        refuse_lazy(labels, "labels")
        refuse_lazy(features, "sensitive_features")
    if features is None:
        raise ValueError("sensitive_features is required: pass each row's group.")
    groups = read_groups(features, X, data)
    found = dask.persist(*map(delayed(_read_labels), data.align(labels, "labels")))
    values = dask.compute(*(part[1] for part in found))
    clusters = np.unique(np.concatenate([part for part in values if len(part)]))
    codes = [delayed(_recode)(part, clusters) for part in found]
    return data.collect(codes, np.int32), clusters, groups


def one_group(data: Partitions, count: bool) -> Groups:
    totals = None
    if count:
        data.count_rows()
        totals = np.array([sum(data.lengths)])
    codes = data.collect(list(map(delayed(_zeros), data.blocks)), np.int32)
    return Groups(codes, np.zeros(1, np.int64), counted=totals)


def make_rows(data: LazyMatrix, codes: MaybeLazy, n_codes: int, width: int) -> LazyRows:
    return LazyRows(data, codes, n_codes, width=width)


def apply(
    function: Callable[[Array], Array], data: LazyMatrix, width: int
) -> MaybeLazy:
    run = delayed(partial(_apply, function, data.dtype))
    return data.collect(list(map(run, data.blocks)), data.dtype, width)


def _apply(function: Callable[[Array], Array], dtype: Any, block: DataLike) -> Array:
    return function(as_floats(block, dtype))


def _zeros(block: DataLike) -> Array:
    return np.zeros(len(block), np.int32)


def _tally_groups(block: DataLike) -> tuple[Array, Array, tuple[Any, ...]]:
    groups = encode_groups(block, None)
    return groups.labels, groups.totals, groups.columns


def _encode(block: DataLike, rows: DataLike, **known: Any) -> Array:
    return _groups.read_groups(block, rows, **known).codes


def _read_labels(block: DataLike) -> tuple[Array, Array]:
    columns = read_columns(block, None, "labels")
    if not any(map(len, columns.values())):
        return np.empty(0, int), np.empty(0, int)
    return read_labels(columns, "labels")


def _recode(part: tuple[Array, Array], clusters: Array) -> Array:
    codes, values = part
    return np.searchsorted(clusters, values).astype(np.int32)[codes]
