"""Pairs of rows that must, or must not, share a cluster."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

from skfair._data._labels import name_some
from skfair._utils._typing import Array, DataLike, Matrix
from skfair.exceptions import InfeasibleConstraintsError

_NO_PAIRS = np.empty((0, 2), np.intp)


class Links(NamedTuple):
    """Distinct pairs of row positions, as arrays of shape (n_pairs, 2)."""

    must: Array = _NO_PAIRS
    cannot: Array = _NO_PAIRS

    @classmethod
    def read(cls, must_link: DataLike, cannot_link: DataLike, n_rows: int) -> Links:
        """Check the user's pairs, and that no chain of the first joins a second."""
        must = _read_pairs(must_link, "must_link", n_rows)
        cannot = _read_pairs(cannot_link, "cannot_link", n_rows)
        if len(alone := cannot[cannot[:, 0] == cannot[:, 1], 0]):
            raise ValueError(f"cannot_link pairs row {alone[0]} with itself.")
        links = cls(must[must[:, 0] != must[:, 1]], cannot)
        if len(links.must) and len(cannot):
            ends = links.components(n_rows)[cannot]
            for first, last in cannot[ends[:, 0] == ends[:, 1]][:1]:
                raise InfeasibleConstraintsError(
                    links._contradiction(first, last, n_rows)
                )
        return links

    def __bool__(self) -> bool:
        return bool(len(self.must) or len(self.cannot))

    def components(self, n_rows: int) -> Array:
        """Number the sets of rows that must be together, and give each row its own."""
        return connected_components(self._graph(n_rows), directed=False)[1]

    def _graph(self, n_rows: int) -> Matrix:
        edges = np.ones(len(self.must)), tuple(self.must.T)
        return sparse.csr_array(edges, (n_rows, n_rows))

    def _contradiction(self, first: int, last: int, n_rows: int) -> str:
        _, steps = breadth_first_order(self._graph(n_rows), last, directed=False)
        chain = [first]
        while chain[-1] != last:
            chain.append(steps[chain[-1]])
        return (
            f"The links cannot hold: rows {name_some(np.array(chain), 12)} must be "
            f"together, by must_link, but cannot_link parts rows {first} and {last}. "
            "Drop one of these links."
        )


NO_LINKS = Links()


def warn_if_labels(links: Links, X: DataLike) -> None:
    """Warn if the positions could as well be labels of other rows in a pandas index."""
    rows = np.unique(np.r_[links.must, links.cannot])
    if not (len(rows) and isinstance(X, pd.DataFrame)):
        return
    if np.isin(rows, X.index).all() and (X.index[rows] != rows).any():
        warnings.warn(
            "must_link and cannot_link are read as row positions, but these numbers "
            "are also index labels of other rows. If you meant labels, convert them "
            "with index.get_indexer; if positions, reset the index.",
            stacklevel=2,
        )


def _read_pairs(pairs: DataLike, title: str, n_rows: int) -> Array:
    if pairs is None:
        return _NO_PAIRS
    try:
        table = np.asarray(pairs if hasattr(pairs, "shape") else [*map(list, pairs)])
    except TypeError, ValueError:
        table = np.zeros(1)
    if not table.size:
        return _NO_PAIRS
    if table.shape[1:] != (2,):
        raise ValueError(
            f"{title} must be pairs of row positions, such as [(0, 1), (4, 7)]. For "
            "three or more rows, list their pairs."
        )
    if table.dtype.kind not in "iuf" or (table != table.round()).any():
        raise ValueError(
            f"{title} must hold row positions, which are whole numbers; got "
            f"{name_some(table.ravel(), 4)}. For labels of a pandas index, use "
            "X.index.get_indexer."
        )
    if len(outside := table[(table < 0) | (table >= n_rows)]):
        raise ValueError(
            f"{title} names the rows {name_some(outside)}, but the positions run from "
            f"0 to {n_rows - 1:,}."
        )
    return np.unique(np.sort(table.astype(np.intp), axis=1), axis=0)
