"""Encode one column of labels of any type as integers."""

import math
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from skfair._data._columns import object_array, read_columns
from skfair._utils._typing import Array, DataLike

# What numpy and pandas make of a missing value when they convert a column to text.
# "None" is not here, since it is a common name for a real group.
_MISSING_TEXT = ("", "nan", "NaT", "<NA>")
#: Up to this many values, a column is read as categories whatever they look like.
FEW_VALUES = 20


def read_labels(
    labels: DataLike, title: str, X: DataLike = None
) -> tuple[Array, Array]:
    """Check and `factorize` one column of clusters or classes, for the rows of `X`."""
    if labels is None:
        raise ValueError(f"{title} is required.")
    columns = read_columns(labels, X, title)
    if len(columns) > 1:
        raise ValueError(f"{title} must be one column; got {len(columns)}.")
    codes, values = factorize(next(iter(columns.values())), title)
    if not len(codes):
        raise ValueError(f"{title} is empty.")
    check_complete(codes, values, title)
    if title == "labels" and has_fractions(values):
        raise ValueError(
            f"labels must name clusters, but holds fractions: {name_some(values, 3)}."
        )
    return codes, values


def factorize(column: DataLike, title: str = "A column") -> tuple[Array, Array]:
    """Return int32 codes and the sorted distinct values that they stand for.

    Equal values give the same result whichever library held them.
    """
    try:
        if hasattr(column, "factorize"):  # pandas hashes its own storage far faster
            codes, found = column.factorize()
            # A missing value has the code -1, which then points at the None.
            return _sort_values(codes, found.tolist() + [None] * int((codes < 0).any()))
        return _factorize_array(np.asarray(column))
    except TypeError as error:
        raise ValueError(
            f"{title} is nested, or holds a label that is not one plain value such as "
            f"a string or an integer: {error}."
        ) from error


def _factorize_array(column: Array) -> tuple[Array, Array]:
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
    if column.dtype.kind not in "OT":  # objects and numpy's strings may hold None
        values = np.unique(column)
        codes = np.asarray(np.searchsorted(values, column), np.int32)
        is_plain = column.dtype.kind in "iubfU"
        return (codes, values) if is_plain else _sort_values(codes, list(values))
    items = column.tolist()
    position = {value: i for i, value in enumerate(dict.fromkeys(items))}
    codes = np.fromiter(map(position.__getitem__, items), np.int32, len(items))
    return _sort_values(codes, list(position))


def name_some(items: Iterable[Any], most: int = 5) -> str:
    """List the first few `items` for an error message."""
    listed = items.tolist() if isinstance(items, np.ndarray) else list(items)
    text = ", ".join(map(repr, listed[:most]))
    return text if len(listed) <= most else f"{text} and {len(listed) - most:,} more"


def find_missing(values: Array) -> Array:
    """Mark the labels that are missing or blank, wholly or in one of their parts."""
    if values.dtype.kind in "iub":
        return np.zeros(len(values), bool)
    return np.array([_is_missing(value) for value in values.tolist()], bool)


def with_gaps_as_none(label: Any) -> Any:
    """Return `label` with None for each missing part, or None if all are missing."""
    if not isinstance(label, tuple):
        return None if _is_missing(label) else label
    parts = tuple(map(with_gaps_as_none, label))
    return parts if any(part is not None for part in parts) else None


def are_complete(labels: Array) -> Array:
    """Mark the labels that are not None, and have no part that is."""
    rows = (x if isinstance(x, tuple) else (x,) for x in labels.tolist())
    return np.array([None not in row for row in rows], bool)


def split_columns(labels: Array, n_columns: int) -> list[tuple[Array, Array]]:
    """For each column of these intersections: its values, and who has each of them.

    That is a (n_values, n_labels) table of 0 and 1, in which a gap has no value.
    """
    rows = [label or (None,) * n_columns for label in labels.tolist()]
    found = []
    for column in zip(*rows, strict=True):
        codes, values = factorize(object_array(column))
        given = np.flatnonzero(are_complete(values))
        found.append((values[given], (given[:, None] == codes).astype(int)))
    return found


def check_complete(codes: Array, values: Array, title: str, advice: str = "") -> None:
    """Refuse missing and blank labels, naming their rows."""
    missing = find_missing(values)
    if missing.any():
        raise ValueError(
            f"{title} has missing values in rows "
            f"{name_some(np.flatnonzero(missing[codes]))} "
            f"({name_some(values[missing], 3)}). Drop those rows, or give them a label "
            f"of their own such as 'unknown'.{advice}"
        )


def has_fractions(values: Array) -> bool:
    """Whether any of the labels is a number that is not whole."""
    return any(isinstance(v, float | Decimal) and v % 1 for v in values.tolist())


def match_key(label: Any) -> Any:
    """Return a key that all forms of a label share, such as a date and its midnight.

    A time becomes nanoseconds, which is what ``tolist`` makes of numpy's.
    """
    label = _plain(label)
    if isinstance(label, tuple):
        return match_key(*label) if len(label) == 1 else tuple(map(match_key, label))
    if isinstance(label, timedelta):
        return label // timedelta(microseconds=1) * 1000
    if not isinstance(label, date):
        return label
    if not isinstance(label, datetime):
        label = datetime.combine(label, time())
    return match_key(label - datetime(1970, 1, 1, tzinfo=label.tzinfo and UTC))


def _sort_values(codes: Array, values: list[Any]) -> tuple[Array, Array]:
    """Make `values` plain, sort them, merge those now equal, and renumber `codes`."""
    values = list(map(_plain, values))
    distinct = sorted(dict.fromkeys(values), key=_sort_key)
    position = {value: i for i, value in enumerate(distinct)}
    is_numeric = set(map(type, distinct)) in ({int}, {float}, {bool})
    labels = np.array(distinct) if is_numeric else object_array(distinct)
    if is_numeric and labels.tolist() != distinct:  # integers beyond int64
        labels = object_array(distinct)
    return np.array([position[value] for value in values], np.int32)[codes], labels


def _plain(value: Any) -> Any:
    """Return Python's own form of a numpy, pandas or Arrow scalar; None if missing."""
    if type(value) in (str, int, bool):
        return value
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    if hasattr(value, "as_py"):
        value = value.as_py()
    if isinstance(value, np.datetime64 | np.timedelta64) and isinstance(
        value.item(), int
    ):
        value = value.astype(f"{value.dtype.kind}8[us]")  # Python has no finer unit
    if isinstance(value, pd.Timestamp):
        value = value.to_pydatetime(warn=False)
    elif isinstance(value, pd.Timedelta):
        value = value.to_pytimedelta()
    elif isinstance(value, np.generic):
        value = value.item()
    # NaN and NaT differ from themselves, and pandas' NA compares to NA.
    return value if (value == value) is True else None


def _sort_key(value: Any) -> tuple[int, Any]:
    if isinstance(value, tuple):
        return 2, tuple(map(_sort_key, value))
    if isinstance(value, date | timedelta):
        return 0, match_key(value)
    return (0, value) if isinstance(value, Real | Decimal) else (1, str(value))


def _is_missing(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_is_missing, value))
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    if isinstance(value, str):
        return value.strip() in _MISSING_TEXT
    if isinstance(value, float | Decimal):
        return not math.isfinite(value)
    return value is None
