"""The integer program over `Candidates`, which decides what local search cannot.

minimise    sum over arcs of  cost * x
subject to  each item's x add up to its copies,  the constraints on the counts,
            x[i, j] + x[i', j] <= 1  for items that must be apart,
            presence * y <= load <= total * y,  with x whole and y in {0, 1}
"""

from typing import NamedTuple

import highspy
import numpy as np
from scipy import sparse

from skfair._assignment._candidates import Candidates
from skfair._assignment._constraints import Constraints
from skfair._assignment._highs import (
    add_columns,
    add_rows,
    new_model,
    per_cluster,
    search_integers,
)
from skfair._utils._typing import Array, Matrix

_MOST_NODES = 500
# The largest cost that HiGHS is shown, so that its tolerances are negligible.
_COST_SCALE = 1e4


class Outcome(NamedTuple):
    """The best `x` that was found, if any, and the least that any can cost."""

    x: Array | None
    bound: float

    @property
    def is_feasible(self) -> bool | None:
        """None if the search has neither found an `x` nor ruled one out."""
        return False if self.bound == np.inf else self.x is not None or None


def solve_program(
    candidates: Candidates,
    constraints: Constraints,
    gap: float = np.inf,
    n_whole: int | None = None,
) -> Outcome:
    """Search until the optimum is within `gap`, or a fixed number of nodes is spent.

    With `n_whole`, the items after so many may be split.
    """
    loads, copies, starts, clusters, costs, _, outside = candidates
    owners, (n_groups, n_clusters) = candidates.owners, outside.shape
    arcs, (matrix, limits, _, _) = np.arange(len(owners)), constraints.inequalities
    present = np.flatnonzero(constraints.presence)
    n_flags, unit = (
        len(present) * n_clusters,
        np.abs(costs).max(initial=0) / _COST_SCALE or 1.0,
    )

    # The columns: the flags y, the arcs, the counts, and the levels.
    model, n_before = new_model(), n_flags + len(arcs)
    add_columns(model, np.zeros(n_flags), 0, 1)
    add_columns(model, costs / unit, 0, copies[owners])
    add_columns(model, np.zeros(matrix.shape[1] * n_clusters), -1e-6, np.inf)

    def add(
        first: int, entries: list[Matrix], low: Array | float, high: Array | float
    ) -> None:
        skipped = sparse.csr_array((entries[0].shape[0], first))
        add_rows(model, sparse.hstack([skipped, *entries]), low, high)

    each = sparse.csr_array((np.ones(len(arcs)), arcs, starts), (len(loads), len(arcs)))
    add(n_flags, [each], copies, copies)
    moved = sparse.csr_array(loads)[owners].tocoo()
    cells = moved.col * n_clusters + clusters[moved.row]
    arriving = sparse.csr_array(
        (moved.data, (cells, moved.row)), (outside.size, len(arcs))
    )
    fixed = outside.ravel()
    add(n_flags, [-arriving, sparse.eye_array(outside.size)], fixed, fixed)
    add(n_before, [per_cluster(matrix, n_clusters)], -np.inf, limits.ravel())
    add(n_before, [per_cluster(np.r_[np.ones(n_groups), -1][None], n_clusters)], 0, 0)
    add(n_flags, [_shared_clusters(candidates)], -np.inf, 1)
    if n_flags:
        own = constraints.loads[present]
        sides = (
            (constraints.presence[present], 0, np.inf),
            (own @ constraints.totals, -np.inf, 0),
        )
        for flagged, low, high in sides:
            flags = sparse.diags_array(-flagged.repeat(n_clusters))
            between = sparse.csr_array((n_flags, len(arcs)))
            add(0, [flags, between, per_cluster(own, n_clusters)], low, high)

    n_integers = n_flags + starts[len(loads) if n_whole is None else n_whole]
    values = search_integers(model, n_integers, _MOST_NODES, gap / unit)
    if model.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        return Outcome(None, np.inf)
    bound = model.getInfo().mip_dual_bound * unit if n_integers else -np.inf
    return Outcome(None if values is None else values[n_flags:n_before], bound)


def _shared_clusters(candidates: Candidates) -> Matrix:
    """A row for each pair of arcs that would put two rivals in one cluster."""
    n_arcs = len(candidates.clusters)
    arc_of = sparse.csr_array(
        (np.arange(n_arcs) + 1, candidates.clusters, candidates.starts),
        (len(candidates.loads), candidates.outside.shape[1]),
    )
    first, second = (arc_of[ends].toarray() for ends in candidates.apart.T)
    both = (first > 0) & (second > 0)
    columns = np.c_[first[both], second[both]].ravel() - 1
    starts = np.arange(0, len(columns) + 1, 2)
    return sparse.csr_array(
        (np.ones(len(columns)), columns, starts), (len(starts) - 1, n_arcs)
    )
