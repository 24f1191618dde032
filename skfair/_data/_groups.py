"""The one reader of ``sensitive_features``."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skfair._data._columns import object_array, read_columns
from skfair._data._labels import (
    check_complete,
    factorize,
    has_fractions,
    match_key,
    name_some,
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
        The columns seen in ``fit``, which named columns must be, in any order.
    new_combinations : bool
        Whether values seen in ``fit`` may combine in new ways. Such groups are
        appended to `known`.
    """
    if known is None:
        groups = encode_groups(sensitive_features, X)
        _check_new(groups.labels, groups.columns, len(groups.codes))
        return groups
    columns = _order_as_in_fit(_read(sensitive_features, X), known_columns)
    codes, labels = _intersect(_factorize(columns))
    position = {label: i for i, label in enumerate(known.tolist())}
    places = [position.get(label) for label in labels.tolist()]
    if None in places:
        encode_groups(sensitive_features, X)  # so that a missing value is called one
        known, places = _match(labels, known, new_combinations)
        if None in places:
            _check_width(len(columns), known_columns)
            unseen = labels[[place is None for place in places]]
            raise ValueError(
                f"{_TITLE} has groups unseen in fit: {name_some(unseen)}. "
                f"The fitted groups are {name_some(position, 10)}."
            )
    return Groups(
        np.array(places, np.int32)[codes], known, tuple(known_columns or columns)
    )


def encode_groups(features: DataLike, X: DataLike) -> Groups:
    """The part of `read_groups` that each partition of the rows can do alone."""
    columns = _read(features, X)
    encoded = _factorize(columns)
    for title, (codes, values) in zip(_titles(columns), encoded, strict=True):
        check_complete(codes, values, title)
    return Groups(*_intersect(encoded), tuple(columns))


def merge_groups(
    parts: Sequence[tuple[Array, Array, tuple[Any, ...]]],
) -> tuple[Array, tuple[Any, ...], Array]:
    """Merge and check the labels, counts and columns of several partitions."""
    found = object_array([label for labels, _, _ in parts for label in labels.tolist()])
    merged = encode_groups({0: found}, found)
    columns = next((columns for labels, _, columns in parts if len(labels)), (0,))
    counts = np.concatenate([counts for _, counts, _ in parts])
    _check_new(merged.labels, columns, counts.sum())
    return merged.labels, columns, np.bincount(merged.codes, counts).astype(np.int64)


def _read(features: DataLike, X: DataLike) -> dict[Any, Any]:
    if features is None:
        raise ValueError(f"{_TITLE} is required: pass each row's group.")
    return read_columns(features, X, _TITLE)


def _factorize(columns: dict[Any, Any]) -> list[tuple[Array, Array]]:
    return list(map(factorize, columns.values(), _titles(columns)))


def _are_named(columns: Collection[Any]) -> bool:
    return list(columns) != list(range(len(columns)))


def _order_as_in_fit(columns: dict[Any, Any], known: Sequence[Any]) -> dict[Any, Any]:
    """Match columns by name if both sides have names, and otherwise by position."""
    if columns.keys() == set(known):
        return {name: columns[name] for name in known}
    if _are_named(columns) and _are_named(known):
        missing = [name for name in known if name not in columns]
        unseen = [name for name in columns if name not in known]
        faults = {"lacks the columns": missing, "has columns unseen in fit:": unseen}
        text = ", and ".join(f"{k} {name_some(v)}" for k, v in faults.items() if v)
        raise ValueError(
            f"{_TITLE} {text}. Pass the columns that fit saw, under their names: "
            f"{name_some(known, 10)}."
        )
    return columns


def _check_width(n_columns: int, known: Sequence[Any]) -> None:
    if known and n_columns != len(known):
        names = f" ({name_some(known, 10)})" if _are_named(known) else ""
        raise ValueError(
            f"{_TITLE} has {n_columns} column(s), but fit saw {len(known)}{names}."
        )


def _titles(columns: Collection[Any]) -> list[str]:
    return (
        [f"{_TITLE} column {name!r}" for name in columns]
        if len(columns) > 1 or _are_named(columns)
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
    text = (
        value.decode(errors="backslashreplace")
        if isinstance(value, bytes)
        else str(value)
    )
    return unicodedata.normalize("NFKC", text).strip().casefold()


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
    if len(encoded) == 1:
        return encoded[0]
    codes = np.zeros(len(encoded[0][0]), np.int32)
    labels: list[tuple[Any, ...]] = [()]
    for column_codes, values in encoded:
        names, width = values.tolist(), len(values)
        codes, pairs = factorize(codes.astype(np.int64) * width + column_codes)
        labels = [(*labels[p // width], names[p % width]) for p in pairs.tolist()]
    return codes, object_array(labels)


def _match(
    labels: Array, known: Array, new_combinations: bool
) -> tuple[Array, list[int | None]]:
    """Return `known` with any new combinations, and each label's place in it."""
    groups, keys = known.tolist(), list(map(match_key, labels.tolist()))
    position = {match_key(group): i for i, group in enumerate(groups)}
    if new_combinations and isinstance(groups[0], tuple):
        seen = [
            {match_key(v): v for v in column} for column in zip(*groups, strict=True)
        ]
        for key in keys:
            if key not in position and isinstance(key, tuple) and len(key) == len(seen):
                group = tuple(map(dict.get, seen, key))
                if None not in group:
                    position[key] = len(groups)
                    groups.append(group)
        known = object_array(groups)
    return known, [position.get(key) for key in keys]
