"""One row on its own, as a service receives it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skfair._utils._typing import DataLike


class Record(NamedTuple):
    """The values of one row, and their names if they have any."""

    values: list[Any]
    names: list[Any] | None = None

    @classmethod
    def of(cls, row: DataLike, known: Sequence[Any]) -> Record:
        """Read a value, or a sequence, mapping or table of them.

        A mapping that has the `known` names is put in their order.
        """
        if isinstance(row, pd.Series):
            fields = dict(zip(row.index.tolist(), row.tolist(), strict=True))
            # A Series of one value may be a slice of a column, named by its row.
            is_named = all(isinstance(name, str) for name in fields) and len(fields) > 1
            row = fields if is_named or list(fields) == list(known) else row.tolist()
        if isinstance(row, Mapping):
            names = list(known if row.keys() == set(known) else row)
            return cls([row[name] for name in names], names)
        if hasattr(row, "columns"):
            return cls(row.to_numpy().ravel().tolist(), list(row.columns))
        return cls(np.asarray(row, object).ravel().tolist())

    @property
    def key(self) -> Any:
        """The values as a group's label: the one value, or a tuple of several."""
        return self.values[0] if len(self.values) == 1 else tuple(self.values)

    def as_table(self) -> DataLike:
        """The row as a table of one row."""
        if self.names is None:
            return [self.values]
        return pd.DataFrame([self.values], columns=self.names)


def is_bare_row(X: DataLike) -> bool:
    """Whether `X` is one row, and not a table of rows."""
    if isinstance(X, list | tuple):
        return bool(X) and np.ndim(X[0]) == 0
    return isinstance(X, Mapping) or len(getattr(X, "shape", ())) == 1
