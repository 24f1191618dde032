"""Check that X holds numbers which can be squared, and say why not."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from skfair._data._labels import name_some
from skfair._utils._parallel import thread_map
from skfair._utils._typing import Array, DataLike, Matrix

_VALUES_PER_TASK = 500_000
_CONVERSION_ERRORS = ("could not convert", "float() argument", "with a sequence")


def check_values(X: Matrix, *, may_vanish: bool) -> None:
    """Refuse NaN, infinity, and values whose squares would overflow or all vanish."""
    values = X.data if sparse.issparse(X) else X.reshape(-1)
    starts = range(0, len(values), _VALUES_PER_TASK)
    parts = [values[start : start + _VALUES_PER_TASK] for start in starts]
    limits = np.finfo(X.dtype)
    sizes = list(thread_map(_largest, parts))
    if not all(size < limits.max**0.4 for size in sizes):
        assert_all_finite(X, input_name="X")
        fault = "large"
    elif not may_vanish and 0 < max(sizes, default=0) < limits.tiny**0.4:
        fault = "small"
    else:
        return
    raise ValueError(
        f"X's values, up to {max(sizes):.3g}, are too {fault} to square in {X.dtype}. "
        "Rescale X."
    )


def _largest(values: Array) -> float:
    return float(max(values.max(), -values.min()))


def refuse_dates(X: DataLike) -> None:
    """Refuse dates and durations, which would be read as counts of an unknown unit."""
    if isinstance(X, np.ndarray):
        names = list(range(X.shape[-1])) if X.dtype.kind in "mM" else []
    elif nw.dependencies.is_pandas_dataframe(X):
        names = [c for c, t in X.dtypes.items() if _kind(t) in "mM"]
    elif nw.dependencies.is_into_dataframe(X):
        names = [c for c, t in nw.from_native(X).schema.items() if t.is_temporal()]
    else:
        return
    if names:
        raise ValueError(
            f"X must hold numbers, but the columns {name_some(names)} hold dates or "
            "times. Drop them, or convert them to a unit that you choose, such as days."
        )


def _kind(dtype: Any) -> str:
    categories = getattr(dtype, "categories", None)
    return (dtype if categories is None else categories.dtype).kind


@contextmanager
def naming_bad_columns(X: DataLike) -> Iterator[None]:
    """Replace numpy's error, which shows one value and not where it stands."""
    refuse_dates(X)
    try:
        yield
    except (TypeError, ValueError) as error:
        is_conversion = any(text in str(error) for text in _CONVERSION_ERRORS)
        if not is_conversion or not hasattr(X, "columns"):
            raise
        schema = nw.from_native(X).schema
        names = [c for c, t in schema.items() if not t.is_numeric() and t != nw.Boolean]
        raise ValueError(
            f"X must hold numbers, but the columns {name_some(names)} do not "
            f"({error}). Encode or drop them. To take the groups from a column, use "
            "skfair.model_selection.GroupsFromColumns."
        ) from error
