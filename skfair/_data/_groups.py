"""The one reader of ``sensitive_features``."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skfair._data._columns import check_alignment, split_columns
from skfair._data._labels import (
    check_complete,
    factorize,
    has_fractions,
    name_some,
    object_array,
)
from skfair._data._rows import count_codes
from skfair._utils._typing import Array, DataLike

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
    counted : ndarray of shape (n_groups,), optional
        `totals`, where they are known and counting would take a pass.
    """

    codes: Array
    labels: Array
    columns: tuple[Any, ...] = (0,)
    counted: Array | None = None

    @classmethod
    def single(cls, n_samples: int) -> "Groups":
        """All rows in one group, which makes any clustering fair."""
        return cls(np.zeros(n_samples, np.int32), np.zeros(1, np.int64))

    @cached_property
    def totals(self) -> Array:
        """The number of rows in each group."""
        if self.counted is not None:
            return self.counted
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
    if features is None:
        raise ValueError(f"{_TITLE} is required: pass each row's group.")
    columns = split_columns(features, _TITLE)
    if len(columns) > 1 and set(columns) == set(order):
        columns = {name: columns[name] for name in order}
    check_alignment(columns, X, _TITLE)
    encoded = [factorize(column) for column in columns.values()]
    for title, (codes, values) in zip(_titles(columns), encoded, strict=True):
        check_complete(codes, values, title)
    codes, labels = encoded[0] if len(encoded) == 1 else _intersect(encoded)
    return Groups(codes, labels, tuple(columns))


def merge_groups(
    parts: Sequence[tuple[Array, Array, tuple[Any, ...]]],
) -> tuple[Array, tuple[Any, ...], Array]:
    """Merge and check the labels, counts and columns of several partitions."""
    found = object_array([label for labels, _, _ in parts for label in labels.tolist()])
    merged, columns = encode_groups(found, found), parts[0][2]
    counts = np.concatenate([counts for _, counts, _ in parts])
    _check_new(merged.labels, columns, counts.sum())
    return merged.labels, columns, np.bincount(merged.codes, counts).astype(np.int64)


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


def _check_categorical(values: Array, n_samples: int, title: str) -> None:
    many, mostly_unique = len(values) > _FEW_VALUES, len(values) > max(n_samples / 2, 2)
    if not (many or mostly_unique):
        return
    if has_fractions(values):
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
