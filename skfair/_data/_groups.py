"""The one reader of ``sensitive_features``."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from operator import contains
from typing import Any

import numpy as np

from skfair._data._columns import object_array, read_columns
from skfair._data._labels import (
    FEW_VALUES,
    are_complete,
    check_complete,
    factorize,
    find_missing,
    has_fractions,
    match_key,
    name_some,
    split_columns,
    with_gaps_as_none,
)
from skfair._data._probabilities import as_table, looks_like_probabilities, normalize
from skfair._data._rows import count_codes
from skfair._data._shares import Shares, weighted_sums
from skfair._data._weights import read_weights
from skfair._utils._typing import Array, DataLike

MAX_GROUPS = 1000
_TITLE = "sensitive_features"
_TAKERS = "The estimators with bounds, the count metrics and audit"


@dataclass(frozen=True)
class Groups:
    """The group and the weight of each row.

    Attributes
    ----------
    codes : ndarray of shape (n_samples,)
        Each row's position in `labels`; with `probabilities`, its likeliest.
    labels : ndarray of shape (n_groups,)
        The groups; tuples when there are several columns. None, which always comes
        last, stands for the rows of unknown group. In a tuple it is a gap, and the rows
        count in their other columns.
    columns : tuple
        The names of the columns, or their positions when they have none.
    counted : ndarray of shape (n_groups,), optional
        `totals`, where they are known and counting would take a pass.
    weights : ndarray of shape (n_samples,), optional
        The checked ``sample_weight``, which is lazy when `codes` is.
    probabilities : ndarray of shape (n_samples, n_groups), optional
        Each row's chance of being in each group.
    """

    codes: Array
    labels: Array
    columns: tuple[Any, ...] = (0,)
    counted: Array | None = None
    weights: Array | None = None
    probabilities: Array | None = None

    @classmethod
    def single(cls, n_samples: int) -> Groups:
        """All rows in one group, which makes any clustering fair."""
        return cls(np.zeros(n_samples, np.int32), np.zeros(1, np.int64))

    @cached_property
    def totals(self) -> Array:
        """The number of rows in each group: weighted, and expected if not certain."""
        if self.counted is not None:
            return self.counted
        if self.probabilities is None:
            return count_codes(self.codes, len(self), self.weights)
        return self.tally(np.zeros_like(self.codes), 1)[0]

    @property
    def has_unknown(self) -> bool:
        """Whether the last code stands for the rows of unknown group."""
        return _ends_unknown(self.labels)

    @property
    def are_complete(self) -> Array:
        """Mark the groups that are known in every column."""
        return are_complete(self.labels)

    def tally(self, clusters: Array, n_clusters: int) -> Array:
        """The (n_clusters, n_groups) `totals` within each of the rows' `clusters`."""
        if self.probabilities is None:
            cells = clusters * np.int32(len(self)) + self.codes
            counts = count_codes(cells, n_clusters * len(self), self.weights)
            return counts.reshape(n_clusters, len(self))
        weights = np.ones(len(clusters)) if self.weights is None else self.weights
        shares = Shares.whole(clusters, weights)
        return weighted_sums(self.probabilities, shares, n_clusters)[0]

    def __len__(self) -> int:
        return len(self.labels)


def read_groups(
    sensitive_features: DataLike,
    X: DataLike,
    *,
    sample_weight: DataLike = None,
    missing: str = "error",
    probabilities: bool = False,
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
    sample_weight : array-like of shape (n_samples,), optional
    missing : {"error", "ignore"}
        Whether a row with a missing value is refused, or is of unknown group.
    probabilities : bool
        Whether a table of probabilities, with a column for each group, is accepted.
    known : ndarray, optional
        The groups seen in ``fit``. The labels are then these, any new combinations,
        and None if `known` has it or a row needs it.
    known_columns : sequence
        The columns seen in ``fit``, which named columns must be, in any order.
    new_combinations : bool
        Whether values seen in ``fit`` may combine in new ways.
    """
    if known is None:
        groups = encode_groups(sensitive_features, X, missing, probabilities)
        _check_new(groups, len(groups.codes))
    else:
        columns = _read(sensitive_features, X, missing)
        found = None
        if len(columns) > 1 and len(known_columns) < 2:
            # Columns that bear the groups' names are probabilities, even if all 0 or 1.
            is_named = None not in _match(object_array(list(columns)), known, False)[1]
            found = _encode_probabilities(columns, missing, probabilities, is_named)
        if found is None:
            columns = _order_as_in_fit(columns, known_columns)
            found = _encode_labels(columns, missing, _without_unknown(known).tolist())
        groups = _renumber(found, known, known_columns, new_combinations)
    weights = read_weights(sample_weight, X, len(groups.codes))
    return groups if weights is None else replace(groups, weights=weights)


def encode_groups(
    features: DataLike, X: DataLike, missing: str, probabilities: bool = False
) -> Groups:
    """The part of `read_groups` that each partition of the rows can do alone."""
    columns = _read(features, X, missing)
    found = _encode_probabilities(columns, missing, probabilities)
    return _encode_labels(columns, missing) if found is None else found


def merge_groups(
    parts: Sequence[tuple[Array, Array, tuple[Any, ...]]],
) -> tuple[Array, tuple[Any, ...], Array]:
    """Merge and check the labels, counts and columns of several partitions."""
    found = object_array([label for labels, _, _ in parts for label in labels.tolist()])
    columns = next((columns for labels, _, columns in parts if len(labels)), (0,))
    merged = replace(encode_groups({0: found}, found, "ignore"), columns=columns)
    counts = np.concatenate([counts for _, counts, _ in parts])
    _check_new(merged, counts.sum())
    return merged.labels, columns, np.bincount(merged.codes, counts).astype(np.int64)


def all_labels(known: Array, missing: str, new_combinations: bool) -> Array:
    """All the labels that new rows may have, for partitions that must number alike."""
    labels = _without_unknown(known)
    if new_combinations and isinstance(labels[0], tuple):
        values = values_by_column(labels.tolist(), missing == "ignore")
        if prod(map(len, values)) <= MAX_GROUPS:
            rows = [row for row in product(*values) if set(row) != {None}]
            labels = _match(object_array(rows), labels, True)[0]
    needs_unknown = missing == "ignore" or _ends_unknown(known)
    return _with_unknown(labels) if needs_unknown else labels


def values_by_column(rows: Sequence[tuple[Any, ...]], gaps: bool) -> list[list[Any]]:
    """Each column's values in the order of `rows`, and then None if it has `gaps`."""
    return [
        [value for value in dict.fromkeys(column) if value is not None] + [None] * gaps
        for column in zip(*rows, strict=True)
    ]


def _encode_labels(
    columns: dict[Any, Any], missing: str, known: Collection[Any] = ()
) -> Groups:
    """A label that is `known` is a group, even if it reads like a missing value."""
    titles = _titles(columns)
    encoded = list(map(factorize, columns.values(), titles, strict=True))
    codes, labels = _intersect(encoded)
    unknown = find_missing(labels)
    unknown[unknown] = [label not in known for label in labels[unknown].tolist()]
    if unknown.any():
        if missing == "error":
            advice = f" {_TAKERS} also take missing_groups='ignore'."
            for title, column in zip(titles, encoded, strict=True):
                check_complete(*column, title, advice)
        merged, labels = factorize(object_array(list(map(with_gaps_as_none, labels))))
        last = np.argsort([label is None for label in labels.tolist()], stable=True)
        codes, labels = last.argsort().astype(np.int32)[merged][codes], labels[last]
    return Groups(codes, labels, tuple(columns))


def _encode_probabilities(
    columns: dict[Any, Any], missing: str, are_accepted: bool, is_certain: bool = False
) -> Groups | None:
    """Return None if the columns are not meant as probabilities."""
    table = as_table(list(columns.values()))
    if table is None or not (is_certain or looks_like_probabilities(table)):
        return None
    if not are_accepted:
        raise ValueError(
            f"{_TITLE} looks like probabilities, but one group for each row is needed "
            f"here. {_TAKERS} take probabilities, for data in memory."
        )
    # Sorted, as the same groups are when they come as labels.
    places, labels = factorize(object_array(list(columns)))
    table = normalize(table[:, places.argsort()], missing)
    if table.shape[1] > len(labels):
        labels = _with_unknown(labels)
    codes = table.argmax(axis=1).astype(np.int32)
    return Groups(codes, labels, probabilities=np.ascontiguousarray(table))


def _renumber(
    found: Groups, known: Array, known_columns: Sequence[Any], new_combinations: bool
) -> Groups:
    """Number the groups that were `found` as the fit numbered them."""
    own = _without_unknown(found.labels)
    labels, places = _match(own, _without_unknown(known), new_combinations)
    if None in places:
        unseen = name_some(own[[place is None for place in places]])
        fault = f"groups unseen in fit: {unseen}"
        if found.probabilities is None:
            _check_width(len(found.columns), known_columns)
        else:
            fault = f"probabilities for {fault}. Name each column after its group"
        raise ValueError(
            f"{_TITLE} has {fault}. The fitted groups are "
            f"{name_some(_without_unknown(known), 10)}."
        )
    if found.has_unknown:
        places.append(len(labels))
    if found.has_unknown or _ends_unknown(known):
        labels = _with_unknown(labels)
    table, order = found.probabilities, np.array(places, np.int32)
    if table is not None:
        table = table @ np.eye(len(labels))[order]
    columns = tuple(known_columns or found.columns)
    return Groups(order[found.codes], labels, columns, probabilities=table)


def _ends_unknown(labels: Array) -> bool:
    return len(labels) > 0 and labels[-1] is None


def _with_unknown(labels: Array) -> Array:
    return object_array([*labels.tolist(), None])


def _without_unknown(labels: Array) -> Array:
    return labels[:-1] if _ends_unknown(labels) else labels


def _read(features: DataLike, X: DataLike, missing: str) -> dict[Any, Any]:
    if missing not in ("error", "ignore"):
        raise ValueError(
            f"missing_groups must be 'error' or 'ignore'; got {missing!r}."
        )
    if features is None:
        raise ValueError(f"{_TITLE} is required: pass each row's group.")
    return read_columns(features, X, _TITLE)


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


def _check_new(groups: Groups, n_samples: int) -> None:
    labels, columns = _without_unknown(groups.labels), groups.columns
    if groups.has_unknown and not len(labels):
        raise ValueError(f"{_TITLE} is missing in every row.")
    by_column = [labels]
    if len(columns) > 1:
        by_column = [values for values, _ in split_columns(labels, len(columns))]
    for title, values in zip(_titles(columns), by_column, strict=True):
        if groups.probabilities is None:
            _check_categorical(values, n_samples, title)
        _check_spelling(values, title)
    if len(labels) > MAX_GROUPS:
        raise ValueError(
            f"sensitive_features has {len(labels):,} groups; the limit is "
            f"{MAX_GROUPS:,}. Merge rare values or pass fewer columns."
        )


def _check_categorical(values: Array, n_samples: int, title: str) -> None:
    many, mostly_unique = len(values) > FEW_VALUES, len(values) > max(n_samples / 2, 2)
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
    groups = known.tolist()
    exact = {group: i for i, group in enumerate(groups)}
    places = [exact.get(label) for label in labels.tolist()]
    if None not in places:
        return known, places
    keys = list(map(match_key, labels.tolist()))
    position = {match_key(group): i for i, group in enumerate(groups)}
    if new_combinations and isinstance(groups[0], tuple):
        seen = [
            {match_key(value): value for value in column}
            for column in values_by_column(groups, gaps=True)
        ]
        for key in keys:
            is_new = key not in position and isinstance(key, tuple)
            if (
                is_new
                and len(key) == len(seen)
                and all(map(contains, seen, key, strict=True))
            ):
                position[key] = len(groups)
                groups.append(tuple(map(dict.get, seen, key, strict=True)))
        known = object_array(groups)
    return known, [position.get(key) for key in keys]
