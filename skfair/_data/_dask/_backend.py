"""The `Backend` for Dask collections, which works partition by partition."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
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
from skfair._data._groups import Groups, all_labels, encode_groups, merge_groups
from skfair._data._labels import read_labels
from skfair._data._rows import count_codes, is_lazy, refuse_lazy
from skfair._data._weights import check_total, read_some_weights
from skfair._utils._typing import Array, DataLike, Matrix, MaybeLazy


def validate(estimator: BaseEstimator, X: DataLike, reset: bool) -> LazyMatrix:
    header = X._meta if hasattr(X, "columns") else np.empty((0, *X.shape[1:]))
    validate_data(estimator, header, reset=reset, skip_check_array=True)
    return LazyMatrix(X)


def read_points(X: DataLike, *, check_finite: bool = True) -> LazyMatrix:
    return LazyMatrix(X)


def read_groups(
    features: DataLike,
    X: DataLike,
    data: Partitions,
    *,
    missing: str = "error",
    known: Array | None = None,
    known_columns: Sequence[Any] = (),
    new_combinations: bool = False,
    **options: Any,
) -> Groups:
    """It takes one pass, or none if the groups are known. Probabilities are refused."""
    blocks = _align_to_X(features, data, "sensitive_features")
    if known is None:
        tally = delayed(partial(_tally_groups, missing))
        tallies = dask.compute(*map(tally, blocks))
        data.lengths = tuple(int(counts.sum()) for _, counts, _ in tallies)
        labels, columns, totals = merge_groups(tallies)
    else:
        labels = all_labels(known, missing, new_combinations)
        columns, totals = tuple(known_columns), None
    encode = partial(_encode, known=labels, known_columns=columns, missing=missing)
    codes = list(map(delayed(encode), blocks, data.blocks, strict=True))
    return Groups(data.collect(codes, np.int32), labels, columns, totals)


def weigh(
    groups: Groups, sample_weight: DataLike, X: DataLike, data: Partitions
) -> Groups:
    """It takes one pass, which checks the weights and adds them up."""
    if isinstance(sample_weight, Real):
        blocks = [sample_weight] * len(data.blocks)
    else:
        blocks = _align_to_X(sample_weight, data, "sample_weight")
    checked = list(map(delayed(_read_weights), blocks, data.blocks, strict=True))
    weights = data.collect(checked, np.float64)
    totals = count_codes(groups.codes, len(groups), weights)
    check_total(totals.sum())
    return replace(groups, counted=totals, weights=weights)


def read_labels_and_groups(
    labels: DataLike,
    features: DataLike,
    X: DataLike,
    data: Matrix,
    *,
    sample_weight: DataLike = None,
    **options: Any,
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
    groups = read_groups(features, X, data, **options)
    if sample_weight is not None:
        groups = weigh(groups, sample_weight, X, data)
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


def make_rows(
    data: LazyMatrix, codes: MaybeLazy, n_codes: int, width: int, weights: MaybeLazy
) -> LazyRows:
    return LazyRows(data, codes, n_codes, weights, width=width)


def apply(
    function: Callable[[Array], Array], data: LazyMatrix, width: int
) -> MaybeLazy:
    run = delayed(partial(_apply, function, data.dtype))
    return data.collect(list(map(run, data.blocks)), data.dtype, width)


def _align_to_X(column: DataLike, data: Partitions, title: str) -> list[Any]:
    if has_index(data.collection) and not has_index(column):
        refuse_reordered(data.collection, title)
    return data.align(column, title)


def _read_weights(block: DataLike, rows: DataLike) -> Array:
    return read_some_weights(block, rows, len(rows))


def _apply(function: Callable[[Array], Array], dtype: Any, block: DataLike) -> Array:
    return function(as_floats(block, dtype))


def _zeros(block: DataLike) -> Array:
    return np.zeros(len(block), np.int32)


def _tally_groups(
    missing: str, block: DataLike
) -> tuple[Array, Array, tuple[Any, ...]]:
    groups = encode_groups(block, None, missing)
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
