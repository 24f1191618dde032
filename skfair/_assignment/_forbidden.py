"""Costs with forbidden placements, as a CSR matrix whose absent entries they are.

A chunk's block of costs is then sparse too, so a pass takes time in the number of
allowed placements, however many clusters there are.
"""

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from skfair._assignment._costs import SAMPLED_ROWS, Costs
from skfair._data._labels import name_some
from skfair._data._rows import Chunk, Rows, refuse_lazy
from skfair._utils._typing import Array, DataLike, Matrix
from skfair.exceptions import InfeasibleConstraintsError


def read_costs(costs: DataLike) -> Matrix:
    """Check the user's costs; return them dense if all are allowed, and else as CSR."""
    refuse_lazy(costs, "costs")
    if sparse.issparse(costs) and costs.format in ("bsr", "dia"):
        raise TypeError(
            f"costs is in {costs.format} format, which stores zeros of its own accord. "
            "Pass a COO or CSR matrix whose entries are the allowed placements."
        )
    matrix = check_array(
        costs,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        ensure_all_finite=False,
        input_name="costs",
    )
    is_sparse = sparse.issparse(matrix)
    if is_sparse:
        matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        if matrix.nnz < costs.nnz:
            raise ValueError("costs has several entries for one row and cluster.")
    values = matrix.data if is_sparse else matrix
    if not values.min(initial=0) > -np.inf:
        raise ValueError(
            "costs contains NaN or minus infinity. To forbid a placement, use np.inf."
        )
    if values.max(initial=0) < np.inf and not is_sparse:
        return matrix
    if is_sparse:
        kept = np.flatnonzero(values < np.inf)
        entries = (
            values[kept],
            matrix.indices[kept],
            np.searchsorted(kept, matrix.indptr),
        )
        matrix = sparse.csr_array(entries, matrix.shape)
    else:
        matrix = allowed_entries(matrix)
    if len(stuck := np.flatnonzero(np.diff(matrix.indptr) == 0)):
        hint = " (a sparse matrix must store its zero costs)" * is_sparse
        raise InfeasibleConstraintsError(
            f"Rows {name_some(stuck)} can reach no cluster: all of their placements "
            f"are forbidden{hint}. Allow each of them one."
        )
    return matrix


def allowed_entries(costs: Array) -> Matrix:
    """The finite entries of `costs`, zeros included."""
    allowed = np.isfinite(costs)
    starts = np.r_[0, allowed.sum(axis=1).cumsum()]
    return sparse.csr_array(
        (costs[allowed], np.nonzero(allowed)[1], starts), costs.shape, np.float64
    )


def pattern(costs: Matrix) -> Matrix:
    """Ones in place of the entries of CSR `costs`."""
    ones = np.ones(costs.nnz, np.float32)
    return sparse.csr_array((ones, costs.indices, costs.indptr), costs.shape)


def allowed_placements(costs: Costs) -> Matrix | None:
    """The `pattern` of the costs, or None if no placement is forbidden."""
    return pattern(costs.rows.X) if isinstance(costs, SparseCosts) else None


def costs_of_matrix(
    matrix: Matrix, groups: Array, n_groups: int, weights: Array | None = None
) -> Costs:
    """Wrap (n_samples, n_clusters) costs, which are dense and finite, or CSR."""
    if not sparse.issparse(matrix):
        return Costs.of_matrix(matrix, groups, n_groups, weights)
    rows = _SparseRows(matrix, groups, n_groups, weights, width=matrix.shape[1])
    return SparseCosts(rows, sparse.csr_array.transpose)


class SparseCosts(Costs):
    """`Costs` in which each row has at least one allowed cluster."""

    def regroup(
        self, codes: Array, n_codes: int, weights: Array | None = None
    ) -> Costs:
        return costs_of_matrix(self.rows.X, codes, n_codes, weights)

    def sample(self, n_rows: int = SAMPLED_ROWS) -> Costs:
        """A sample may have no allowed assignment, so here the forbidden is dear."""
        few = Costs.sample(self, n_rows)
        table, entries = few.table(), few.rows.X.data
        table[np.isinf(table)] = entries.max() + (np.ptp(entries) or 1.0)
        rows = few.rows
        return Costs.of_matrix(table, rows.groups, rows.n_groups, rows.weights)


class _SparseRows(Rows):
    def chunks(self) -> list[Chunk]:
        return Rows(self.X, self.groups, self.n_groups, self.weights, width=1).chunks()
