"""Tell a table of group probabilities from columns of labels, and check it."""

from collections.abc import Sequence

import numpy as np

from skfair._data._columns import as_numbers
from skfair._data._labels import FEW_VALUES, name_some
from skfair._utils._typing import Array, DataLike

_FAULT = "sensitive_features looks like probabilities, with a column for each group,"


def as_table(columns: Sequence[DataLike]) -> Array | None:
    """Return several columns of numbers as one array, and None for anything else."""
    if len(columns) < 2 or any(c.dtype.name == "category" for c in columns):
        return None
    numbers = [values for values in map(as_numbers, columns) if values is not None]
    return np.array(numbers).T if len(numbers) == len(columns) else None


def looks_like_probabilities(table: Array) -> bool:
    """Whether `table` is meant as probabilities, valid or not.

    Labels can be fractions too, once they have been scaled. But those take few values,
    and their rows do not add up alike. Columns of 0 and 1 alone are labels.
    """
    sums, tolerance = table.sum(axis=1), sum_tolerance(table.shape[1])
    if _nearly_all(abs(sums[~np.isnan(sums)] - 100) <= 100 * tolerance):
        return True
    is_fraction = (table > 0) & (table < 1)
    soft = sums[(is_fraction.sum(axis=1) > 1) & ~np.isnan(sums)]
    if not len(soft):
        return False
    if _nearly_all(abs(soft - np.median(soft)) <= tolerance):
        return True
    is_share = not ((table < 0) | (table > 1)).any()
    return is_share and len(np.unique(table[is_fraction])) > FEW_VALUES * table.shape[1]


def normalize(table: Array, missing: str) -> Array:
    """Return rows that sum to 1, with a last column for any rows that are missing."""
    sums, tolerance = table.sum(axis=1), sum_tolerance(table.shape[1])
    unknown = np.isnan(sums)
    if missing == "error" and unknown.any():
        raise ValueError(
            f"{_FAULT} but has missing values in rows {_rows(unknown)}. Drop those "
            "rows, or pass missing_groups='ignore'."
        )
    if (negative := (table < 0).any(axis=1)).any():
        raise ValueError(f"{_FAULT} but is negative in rows {_rows(negative)}.")
    if (is_off := abs(sums - 1) > tolerance).any():
        advice = (
            "If these are percentages, divide them by 100."
            if abs(np.nanmedian(sums) - 100) <= 100 * tolerance
            else "Add a column for any other group, or divide each row by its sum."
        )
        raise ValueError(
            f"{_FAULT} but rows {_rows(is_off)} sum to "
            f"{name_some(sums[is_off].round(4), 3)} and not to 1. {advice}"
        )
    table = np.where(unknown[:, None], 0, table / sums[:, None])
    return np.c_[table, unknown] if unknown.any() else table


def sum_tolerance(n_groups: int) -> float:
    """How far a row's sum may be from 1, if it was saved with two decimals."""
    return min(0.005 * n_groups, 0.05) + 1e-6


def _nearly_all(holds: Array) -> bool:
    return bool(len(holds) and holds.mean() >= 0.9)


def _rows(marked: DataLike) -> str:
    return name_some(np.flatnonzero(marked))
