"""The one reader of ``sample_weight``."""

from numbers import Real

import numpy as np

from skfair._data._columns import as_numbers, check_same_index, read_columns
from skfair._data._labels import name_some
from skfair._utils._typing import Array, DataLike

_TITLE = "sample_weight"


def read_weights(sample_weight: DataLike, X: DataLike, n_rows: int) -> Array | None:
    """Return None, or a float for each of the `n_rows` of `X`. Zeros are allowed."""
    if sample_weight is None:
        return None
    weights = read_some_weights(sample_weight, X, n_rows)
    check_total(weights.sum())
    return weights


def read_some_weights(sample_weight: DataLike, X: DataLike, n_rows: int) -> Array:
    """The part of `read_weights` that each partition of the rows can do alone."""
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    column, *others = read_columns(sample_weight, range(n_rows), _TITLE).values()
    if others:
        raise ValueError(f"{_TITLE} must be one column; got {len(others) + 1}.")
    check_same_index(sample_weight, X, _TITLE)
    weights = as_numbers(column)
    if weights is None:
        raise ValueError(f"{_TITLE} must hold numbers; got {name_some(column, 3)}.")
    for fault, is_bad in (
        ("NaN or missing", np.isnan(weights)),
        ("infinite", np.isinf(weights)),
        ("negative", weights < 0),
    ):
        if is_bad.any():
            raise ValueError(
                f"{_TITLE} is {fault} in rows {name_some(np.flatnonzero(is_bad))}."
            )
    return weights


def check_total(total: float) -> None:
    """Refuse weights that leave nothing to count."""
    if not total:
        raise ValueError(f"{_TITLE} is zero in every row.")
