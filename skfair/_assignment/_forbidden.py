"""Costs with forbidden placements, as a CSR matrix whose absent entries they are.

A chunk's block of costs is then sparse too, so a pass takes time in the number of
allowed placements, however many clusters there are.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from skfair._assignment._costs import SAMPLED_ROWS, Costs
from skfair._data._rows import Chunk, Rows
from skfair._utils._typing import Array, Matrix


def allowed_entries(costs: Array) -> Matrix:
    """The finite entries of `costs`, zeros included."""
    allowed = np.isfinite(costs)
    starts = np.r_[0, allowed.sum(axis=1).cumsum()]
    return sparse.csr_array(
        (costs[allowed], np.nonzero(allowed)[1], starts), costs.shape, np.float64
    )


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

    @cached_property
    def ceiling(self) -> float:
        entries = self.rows.X.data
        margin = np.ptp(entries) or 1.0  # far more than rounding could add
        return float((entries.max() + margin) * self.rows.totals.sum())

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
