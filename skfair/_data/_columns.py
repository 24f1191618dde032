"""Take columns of labels out of any container, and check that they line up with X."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from skfair._data._rows import refuse_lazy
from skfair._utils._typing import DataLike


def split_columns(features: DataLike, title: str) -> dict[Any, Any]:
    """Return the columns by name, or by position when they have none."""
    refuse_lazy(features, title)
    if isinstance(features, Mapping):
        columns = {name: split_columns(one, title)[0] for name, one in features.items()}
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
            f"row of the data; got {got}. Pass the column itself, not its name, "
            "and a list even for one row."
        )
    if array.ndim == 1 and len(array) and isinstance(array[0], tuple):
        array = np.array(array.tolist(), object)
    return {0: array} if array.ndim == 1 else dict(enumerate(array.T))


def check_alignment(columns: dict[Any, Any], X: DataLike, title: str) -> None:
    """Refuse columns whose rows are not those of `X`."""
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
