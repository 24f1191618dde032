"""Encode one column of labels of any type as integers."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from skfair._data._columns import check_alignment, split_columns
from skfair._utils._typing import Array, DataLike


def read_labels(
    labels: DataLike, title: str, X: DataLike = None
) -> tuple[Array, Array]:
    """Check and `factorize` one column of clusters or classes, for the rows of `X`."""
    if labels is None:
        raise ValueError(f"{title} is required.")
    columns = split_columns(labels, title)
    if len(columns) > 1:
        raise ValueError(f"{title} must be one column; got {len(columns)}.")
    if X is not None:
        check_alignment(columns, X, title)
    codes, values = factorize(*columns.values())
    if not len(codes):
        raise ValueError(f"{title} is empty.")
    check_complete(codes, values, title)
    if title == "labels" and has_fractions(values):
        raise ValueError(
            f"labels must name clusters, but holds fractions: {name_some(values, 3)}."
        )
    return codes, values


def factorize(column: DataLike) -> tuple[Array, Array]:
    """Return int32 codes and the sorted distinct values that they stand for."""
    if hasattr(column, "factorize"):  # pandas hashes its own storage far faster
        codes, found = column.factorize(use_na_sentinel=False)
        return _sort_values(codes, found.tolist())
    column = np.asarray(column)
    if column.dtype.kind in "iub" and len(column):
        low, high = int(column.min()), int(column.max())
        if low >= 0 and high < 4096:
            present = np.zeros(high + 1, np.bool_)
            index = column.view(np.uint8) if column.dtype.kind == "b" else column
            present[index] = True
            values = present.nonzero()[0].astype(column.dtype)
            if len(values) == len(present):
                return index.astype(np.int32, copy=False), values
            return (present.cumsum(dtype=np.int32) - 1)[index], values
    if column.dtype.kind != "O":
        values = np.unique(column)
        return np.asarray(np.searchsorted(values, column), np.int32), values
    items = column.tolist()
    try:
        position = {value: i for i, value in enumerate(dict.fromkeys(items))}
    except TypeError as error:
        raise ValueError(
            f"Each label must be one plain value, such as a string or an integer: "
            f"{error}."
        ) from error
    codes = np.fromiter(map(position.__getitem__, items), np.int32, len(items))
    return _sort_values(codes, list(position))


def name_some(items: Iterable[Any], most: int = 5) -> str:
    """List the first few `items` for an error message."""
    listed = items.tolist() if isinstance(items, np.ndarray) else list(items)
    text = ", ".join(map(repr, listed[:most]))
    return text if len(listed) <= most else f"{text} and {len(listed) - most:,} more"


def object_array(items: Sequence[Any]) -> Array:
    """Return a 1-D array of `items`, even when they are tuples."""
    return np.fromiter(items, object, len(items))


def check_complete(codes: Array, values: Array, title: str) -> None:
    """Refuse missing and blank labels, naming their rows."""
    if values.dtype.kind in "iub":
        return
    missing = np.array([_is_missing(value) for value in values.tolist()], bool)
    if missing.any():
        raise ValueError(
            f"{title} has missing values in rows "
            f"{name_some(np.flatnonzero(missing[codes]))}. Drop those rows, or give "
            "them a label of their own such as 'unknown'."
        )


def has_fractions(values: Array) -> bool:
    """Whether any of the labels is a number that is not whole."""
    return any(isinstance(v, float) and not v.is_integer() for v in values.tolist())


def _sort_values(codes: Array, values: list[Any]) -> tuple[Array, Array]:
    values = [v.item() if isinstance(v, np.generic) else v for v in values]
    order = sorted(range(len(values)), key=lambda i: _sort_key(values[i]))
    values = [values[i] for i in order]
    plain = {type(value) for value in values} in ({int}, {float}, {bool})
    labels = np.array(values) if plain else object_array(values)
    return np.argsort(order).astype(np.int32)[codes], labels


def _sort_key(value: Any) -> tuple[int, Any]:
    return (0, value) if isinstance(value, Real) else (1, str(value))


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, float):
        return not math.isfinite(value)
    # NaT differs from itself, and pandas' NA compares to NA.
    return value is None or (value == value) is not True
