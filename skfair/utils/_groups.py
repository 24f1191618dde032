"""The one reader of ``sensitive_features``."""

import math
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from skfair.utils._rows import count_codes, refuse_lazy
from skfair.utils._typing import Array, DataLike

MAX_GROUPS = 1000
# Up to this many values, a column is read as categories whatever they look like.
_FEW_VALUES = 20
_TITLE = "sensitive_features"


@dataclass(frozen=True)
class Groups:
    """The group of each row.

    Attributes
    ----------
    codes : ndarray of shape (n_samples,)
        Each row's position in `labels`.
    labels : ndarray of shape (n_groups,)
        The groups; tuples when there are several columns.
    columns : tuple
        The names of the columns, or their positions when they have none.
    """

    codes: Array
    labels: Array
    columns: tuple[Any, ...] = (0,)

    @classmethod
    def single(cls, n_samples: int) -> "Groups":
        """All rows in one group, which makes any clustering fair."""
        return cls(np.zeros(n_samples, np.int32), np.zeros(1, np.int64))

    @cached_property
    def totals(self) -> Array:
        """The number of rows in each group."""
        return count_codes(self.codes, len(self.labels))

    def __len__(self) -> int:
        return len(self.labels)


def read_groups(
    sensitive_features: DataLike,
    X: DataLike,
    *,
    known: Array | None = None,
    known_columns: Sequence[Any] = (),
    new_combinations: bool = False,
) -> Groups:
    """Check `sensitive_features` against the rows of `X`, and encode it.

    Parameters
    ----------
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        Any labels. Several columns mean their intersections.
    X : array-like
        The data as the user gave it, for its length and its pandas index.
    known : ndarray, optional
        The groups seen in ``fit``. The codes then refer to these.
    known_columns : sequence
        The columns seen in ``fit``, so that named columns may come in any order.
    new_combinations : bool
        Whether values seen in ``fit`` may combine in new ways. Such groups are
        appended to `known`.
    """
    groups = encode_groups(sensitive_features, X, known_columns)
    if known is None:
        _check_new(groups.labels, groups.columns, len(groups.codes))
        return groups
    codes, labels = _match(groups.codes, groups.labels, known, new_combinations)
    return Groups(codes, labels, groups.columns)


def encode_groups(features: DataLike, X: DataLike, order: Sequence[Any] = ()) -> Groups:
    """The part of `read_groups` that each partition of the rows can do alone."""
    columns = _split_columns(features)
    if len(columns) > 1 and set(columns) == set(order):
        columns = {name: columns[name] for name in order}
    _check_alignment(columns, X)
    encoded = [factorize(column) for column in columns.values()]
    for title, (codes, values) in zip(_titles(columns), encoded, strict=True):
        _check_complete(codes, values, title)
    codes, labels = encoded[0] if len(encoded) == 1 else _intersect(encoded)
    return Groups(codes, labels, tuple(columns))


def merge_groups(
    parts: Sequence[tuple[Array, Array, tuple[Any, ...]]],
) -> tuple[Array, tuple[Any, ...]]:
    """Merge and check the labels, counts and columns of several partitions."""
    found = object_array([label for labels, _, _ in parts for label in labels.tolist()])
    labels, columns = encode_groups(found, found).labels, parts[0][2]
    _check_new(labels, columns, sum(counts.sum() for _, counts, _ in parts))
    return labels, columns


def _titles(columns: Collection[Any]) -> list[str]:
    return (
        [f"{_TITLE} column {name!r}" for name in columns]
        if len(columns) > 1
        else [_TITLE]
    )


def _check_new(labels: Array, columns: tuple[Any, ...], n_samples: int) -> None:
    by_column = [labels]
    if len(columns) > 1:
        by_column = [factorize(object_array(c))[1] for c in zip(*labels, strict=True)]
    for title, values in zip(_titles(columns), by_column, strict=True):
        _check_categorical(values, n_samples, title)
        _check_spelling(values, title)
    if len(labels) > MAX_GROUPS:
        raise ValueError(
            f"sensitive_features has {len(labels):,} groups; the limit is "
            f"{MAX_GROUPS:,}. Merge rare values or pass fewer columns."
        )


def read_labels(
    labels: DataLike, title: str, X: DataLike = None
) -> tuple[Array, Array]:
    """Check and `factorize` one column of clusters or classes, for the rows of `X`."""
    if labels is None:
        raise ValueError(f"{title} is required.")
    columns = _split_columns(labels, title)
    if len(columns) > 1:
        raise ValueError(f"{title} must be one column; got {len(columns)}.")
    if X is not None:
        _check_alignment(columns, X, title)
    codes, values = factorize(*columns.values())
    if not len(codes):
        raise ValueError(f"{title} is empty.")
    _check_complete(codes, values, title)
    if title == "labels" and _has_fractions(values):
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


def _split_columns(features: DataLike, title: str = _TITLE) -> dict[Any, Any]:
    if features is None:
        raise ValueError("sensitive_features is required: pass each row's group.")
    refuse_lazy(features, title)
    if isinstance(features, Mapping):
        columns = {name: _split_columns(one)[0] for name, one in features.items()}
    elif isinstance(features, np.ndarray | list | tuple | range | str):
        columns = _split_array(features, title)
    elif nw.dependencies.is_pandas_series(features):
        columns = {0: features}
    elif nw.dependencies.is_pandas_dataframe(features):
        if not features.columns.is_unique:
            raise ValueError(f"{title} has two columns of the same name.")
        columns = dict(features.items())
    elif nw.dependencies.is_into_dataframe(features):
        frame = nw.from_native(features, eager_only=True)
        columns = {name: frame[name].to_numpy() for name in frame.columns}
    else:
        columns = _split_array(np.asarray(features), title)
    if not columns:
        raise ValueError(f"{title} has no columns.")
    return columns


def _split_array(features: DataLike, title: str) -> dict[Any, Any]:
    if np.ma.isMaskedArray(features):
        features = features.tolist()  # masked entries become None
    # As objects, so that numpy turns neither NaN nor 1 into text.
    array = features if isinstance(features, np.ndarray) else np.array(features, object)
    if array.ndim not in (1, 2):
        got = repr(array.item()) if array.ndim == 0 else f"shape {array.shape}"
        raise ValueError(
            f"{title} must hold one label, or one row of labels, for each "
            f"row of the data; got {got}. Pass the column itself, not its name."
        )
    if array.ndim == 1 and len(array) and isinstance(array[0], tuple):
        array = np.array(array.tolist(), object)
    return {0: array} if array.ndim == 1 else dict(enumerate(array.T))


def _check_alignment(columns: dict[Any, Any], X: DataLike, title: str = _TITLE) -> None:
    n_samples = X.shape[0] if hasattr(X, "shape") else len(X)
    for column in columns.values():
        if len(column) != n_samples:
            hint = " It may be transposed." if len(columns) == n_samples > 1 else ""
            raise ValueError(
                f"{title} has length {len(column):,}, but the data has "
                f"{n_samples:,} rows.{hint}"
            )
        check_same_index(column, X, title)


def check_same_index(column: DataLike, X: DataLike, title: str) -> None:
    """Refuse two pandas objects of one length whose rows are not the same rows."""
    if not (hasattr(column, "iloc") and hasattr(X, "iloc")):
        return
    if not column.index.equals(X.index):
        pairs = enumerate(zip(column.index, X.index, strict=True))
        row = next((row for row, (ours, theirs) in pairs if ours != theirs), 0)
        raise ValueError(
            f"The index of {title} differs from the data's: row {row} is "
            f"{column.index[row]} in one and {X.index[row]} in the other. Align it "
            "with .loc[X.index], or pass .to_numpy() if the order is right."
        )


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


def _check_complete(codes: Array, values: Array, title: str) -> None:
    if values.dtype.kind in "iub":
        return
    missing = np.array([_is_missing(value) for value in values.tolist()], bool)
    if missing.any():
        raise ValueError(
            f"{title} has missing values in rows "
            f"{name_some(np.flatnonzero(missing[codes]))}. Drop those rows, or give "
            "them a label of their own such as 'unknown'."
        )


def _check_categorical(values: Array, n_samples: int, title: str) -> None:
    many, mostly_unique = len(values) > _FEW_VALUES, len(values) > max(n_samples / 2, 2)
    if not (many or mostly_unique):
        return
    if _has_fractions(values):
        raise ValueError(
            f"{title} looks continuous: it has {len(values):,} distinct values "
            f"({name_some(values, 3)}). Bin it into groups first, with pandas.qcut "
            "for example."
        )
    if many and mostly_unique:
        raise ValueError(
            f"{title} has {len(values):,} distinct values in {n_samples:,} rows "
            f"({name_some(values, 3)}), so it looks like an ID or a continuous "
            "column and not like groups."
        )


def _has_fractions(values: Array) -> bool:
    return any(isinstance(v, float) and not v.is_integer() for v in values.tolist())


def _spelling(value: Any) -> str:
    return unicodedata.normalize("NFKC", str(value)).strip().casefold()


def _check_spelling(values: Array, title: str) -> None:
    seen: dict[str, Any] = {}
    for value in values.tolist():
        twin = seen.setdefault(_spelling(value), value)
        if twin is not value:
            raise ValueError(
                f"{title} has the labels {twin!a} and {value!a}, which differ only "
                "by case, surrounding space, type or Unicode form. Spell them alike "
                "if they are one group, or rename one."
            )


def _intersect(encoded: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    codes = np.zeros(len(encoded[0][0]), np.int32)
    labels: list[tuple[Any, ...]] = [()]
    for column_codes, values in encoded:
        names, width = values.tolist(), len(values)
        codes, pairs = factorize(codes.astype(np.int64) * width + column_codes)
        labels = [(*labels[p // width], names[p % width]) for p in pairs.tolist()]
    return codes, object_array(labels)


def _match(
    codes: Array, labels: Array, known: Array, new_combinations: bool
) -> tuple[Array, Array]:
    fitted, found = known.tolist(), labels.tolist()
    if found == fitted:
        return codes, known
    position = {label: i for i, label in enumerate(fitted)}
    unseen = [label for label in found if label not in position]
    if unseen and new_combinations and isinstance(fitted[0], tuple):
        seen_values = [set(column) for column in zip(*fitted, strict=True)]
        for label in unseen:
            same_width = isinstance(label, tuple) and len(label) == len(seen_values)
            if same_width and all(map(set.__contains__, seen_values, label)):
                position[label] = len(position)
        unseen = [label for label in unseen if label not in position]
        known = object_array(list(position))
    if unseen:
        raise ValueError(
            f"sensitive_features has groups unseen in fit: {name_some(unseen)}. "
            f"The fitted groups are {name_some(fitted, 10)}."
        )
    return np.array([position[label] for label in found], np.int32)[codes], known
