"""Take columns of labels out of any container, and check that they line up with X.

No conversion here may lose a value or hide a missing one.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from narwhals import dependencies

from skfair._data._rows import refuse_lazy
from skfair._utils._typing import Array, DataLike

_ROW_TYPES = (tuple, list, np.ndarray, dict)
_NUMBER_TYPES = {
    "integer",
    "floating",
    "mixed-integer-float",
    "decimal",
    "boolean",
    "empty",
}


def read_columns(features: DataLike, X: DataLike, title: str) -> dict[Any, Any]:
    """Return the columns by name, or by position when they have none.

    Each is a 1-D array or a pandas Series. Unless `X` is None, they have its rows.
    """
    columns = _split(features, title)
    if not columns:
        raise ValueError(f"{title} has no columns.")
    if X is None:
        return columns
    n_samples = X.shape[0] if hasattr(X, "shape") else len(X)
    for column in columns.values():
        if len(column) != n_samples:
            hint = " It may be transposed." if len(columns) == n_samples > 1 else ""
            raise ValueError(
                f"{title} has length {len(column):,}, but the data has "
                f"{n_samples:,} rows.{hint}"
            )
    check_same_index(features, X, title)
    return columns


def has_index(data: DataLike) -> bool:
    """Whether `data` is a pandas or Dask frame or column, or a dict of such columns."""
    parts = data.values() if isinstance(data, Mapping) else [data]
    return all(hasattr(type(part), "loc") for part in parts)


def check_same_index(features: DataLike, X: DataLike, title: str) -> None:
    """Refuse pandas objects of one length whose rows are not the same rows."""
    parts = features.values() if isinstance(features, Mapping) else [features]
    indexes = [p.index for p in (X, *parts) if isinstance(p, pd.DataFrame | pd.Series)]
    for index in indexes[1:]:
        if len(index) != len(indexes[0]) or index.equals(indexes[0]):
            continue
        pairs = enumerate(zip(index, indexes[0], strict=True))
        row = next((row for row, (ours, theirs) in pairs if ours != theirs), 0)
        raise ValueError(
            f"The index of {title} differs from the data's: row {row} is "
            f"{index[row]} in one and {indexes[0][row]} in the other. Align it "
            "with .loc[X.index], or pass .to_numpy() if the order is right."
        )


def names_of(data: DataLike) -> list[str]:
    """The labels of a table's columns or of a Series' values, as text; else none."""
    names = data.index if isinstance(data, pd.Series) else getattr(data, "columns", ())
    return [str(name) for name in names]


def check_same_order(
    data: DataLike, columns: Sequence[str], title: str, table: str
) -> None:
    """Refuse `data` that is read by position, if its labels point to other `columns`.

    Reordering would be a guess: labels such as 0, 1, 2 may mean different things.
    """
    known = set(columns)
    for name, column in zip(names_of(data), columns, strict=False):
        if name != column and name in known:
            raise ValueError(
                f"{title} has {name!r} where {table} has the column {column!r}. Put "
                "them in the same order, or pass .to_numpy() if the order is right."
            )


def as_numbers(column: DataLike) -> Array | None:
    """Return a column as floats, with NaN where missing; None if it is not numbers."""
    if column.dtype.kind not in "iufb":
        if isinstance(next(iter(column), None), str):  # so that text is never copied
            return None
        column = pd.Series(column).astype(object)
        if pd.api.types.infer_dtype(column.dropna()) not in _NUMBER_TYPES:
            return None
    if isinstance(column, pd.Series):
        column = column.to_numpy(float, na_value=np.nan)
    return np.require(column, float, ["C", "W"])


def _split(features: DataLike, title: str) -> dict[Any, Any]:
    named = _named_columns(features)
    if named is None:
        name = getattr(features, "name", 0) if hasattr(features, "to_frame") else 0
        return _split_rows(_values(features, title), name or 0)
    columns = {
        name: _one_column(column, f"{title} column {name!r}") for name, column in named
    }
    if len(columns) < len(named):
        raise ValueError(f"{title} has two columns of the same name.")
    return columns


def _named_columns(table: DataLike) -> list[tuple[Any, DataLike]] | None:
    """Return the names and columns of any kind of table, and None for the rest."""
    if isinstance(table, np.ndarray):
        return [(name, table[name]) for name in table.dtype.names or ()] or None
    if hasattr(type(table), "iter_columns"):  # polars
        return [(column.name, column) for column in table.iter_columns()]
    if hasattr(type(table), "to_struct_array"):  # Arrow's Table and RecordBatch
        return list(zip(table.column_names, table.columns, strict=True))
    if isinstance(table, Mapping) or dependencies.is_pandas_like_dataframe(table):
        return list(table.items())
    return None


def _one_column(column: DataLike, title: str) -> DataLike:
    if not isinstance(column, Mapping):
        values = _values(column, title)
        if values.ndim == 1 or values.shape[1] == 1:
            return values if values.ndim == 1 else values[:, 0]
    raise ValueError(f"{title} is nested. Pass each of its parts as a column.")


def _split_rows(values: DataLike, name: Any) -> dict[Any, Any]:
    """Return one column, or several if each row holds several labels."""
    if values.ndim == 2:
        return dict(enumerate(values.T))
    if values.dtype != object or not len(values):
        return {name: values}
    if not isinstance(next(iter(values)), _ROW_TYPES):
        return {name: values}
    rows = values.tolist()
    if all(isinstance(row, dict) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row)
        return {key: object_array([row.get(key) for row in rows]) for key in keys}
    if all(isinstance(row, _ROW_TYPES) and len(row) == len(rows[0]) for row in rows):
        return dict(enumerate(map(object_array, zip(*rows, strict=True))))
    return {name: values}


def _values(data: DataLike, title: str) -> DataLike:
    """Return a pandas Series, or an array of one or two dimensions."""
    if isinstance(data, np.ndarray):
        array = np.asarray(data)
        if np.ma.is_masked(data):
            array = np.where(np.ma.getmaskarray(data), None, array)  # type: ignore[call-overload]
    elif isinstance(data, list | tuple):
        array = np.array(data, object)  # or numpy would turn NaN and 1 into text
    elif isinstance(data, pd.Series):
        # pandas cannot hash Arrow's lists and structs.
        is_nested = data.dtype.type in (list, dict)
        return object_array(data.tolist()) if is_nested else data
    elif hasattr(type(data), "dictionary_encode"):
        return _from_arrow(data)
    elif hasattr(type(data), "null_count") and hasattr(type(data), "to_list"):
        return _from_polars(data)
    elif dependencies.is_polars_lazyframe(data):
        raise TypeError(f"{title} is a polars LazyFrame. Call .collect() first.")
    else:
        refuse_lazy(data, title)
        array = np.asarray(data)
    if array.ndim not in (1, 2):
        got = repr(array.item()) if array.ndim == 0 else f"shape {array.shape}"
        raise ValueError(
            f"{title} must hold one value for each row of the data; "
            f"got {got}. Pass the column itself, not its name, "
            "and a list even for one row."
        )
    return array


def _from_polars(column: DataLike) -> Array:
    # numpy has no nulls, time zones or nested values.
    dtype = column.dtype
    if column.null_count() or dtype.is_temporal() or dtype.is_nested():
        return object_array(column.to_list())
    return column.to_numpy()


def _from_arrow(column: DataLike) -> Array:
    types = dependencies.get_pyarrow().types
    if types.is_dictionary(column.type):  # its values may be null, as well as its codes
        column = column.cast(column.type.value_type)
    dtype = column.type
    if column.null_count or types.is_temporal(dtype) or types.is_nested(dtype):
        return object_array(column.to_pylist())
    return column.to_numpy(zero_copy_only=False)


def object_array(items: Sequence[Any]) -> Array:
    """Return a 1-D array of `items`, even when they are tuples."""
    return np.fromiter(items, object, len(items))
