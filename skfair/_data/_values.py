"""Check that X holds numbers which can be squared, and say why not."""

from collections.abc import Iterator
from contextlib import contextmanager

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from skfair._data._labels import name_some
from skfair._utils._parallel import thread_map
from skfair._utils._typing import Array, DataLike, Matrix

_VALUES_PER_TASK = 500_000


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


@contextmanager
def naming_text_columns(X: DataLike) -> Iterator[None]:
    """Replace numpy's error, which shows one value and not where it stands."""
    try:
        yield
    except ValueError as error:
        if "could not convert" not in str(error) or not hasattr(X, "columns"):
            raise
        schema = nw.from_native(X).schema
        names = [c for c, t in schema.items() if not t.is_numeric() and t != nw.Boolean]
        raise ValueError(
            f"X must hold numbers, but the columns {name_some(names)} do not "
            f"({error}). Encode or drop them. To take the groups from a column, use "
            "skfair.model_selection.GroupsFromColumns."
        ) from error
