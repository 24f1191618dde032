"""Name the columns of a data frame that keep it from being read as numbers."""

from collections.abc import Iterator
from contextlib import contextmanager

import narwhals.stable.v2 as nw

from skfair.utils._labels import name_some
from skfair.utils._typing import DataLike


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
