"""Finish exactly: a small LP over the closest calls, grown until no row would move.

Its variables are moves of a pooled block from its home to another cluster, and each
cell's net change of count. Costs are taken relative to the approximate prices, so
they are small and HiGHS starts next to the optimum. A cell may also gain or lose
phantom rows at a penalty, which keeps the LP feasible while the pool is too small
and makes its prices point at the rows that it lacks.
"""

import highspy
import numpy as np
from scipy import sparse

from skfair._assignment._costs import count_table
from skfair._assignment._highs import add_columns, add_rows, new_model, per_cluster, run
from skfair._assignment._pool import Pool, cutoffs
from skfair._assignment._prices import PriceSearch
from skfair._utils._typing import Array

_FIRST_QUOTA = 16
# The widest ratio of costs that HiGHS is asked to handle.
_COST_RANGE = 1e7


class MoveProgram:
    """The fair-assignment LP, restricted to a pool of rows.

    Columns are the cells' changes, their phantom gains and losses, each bound's
    surplus, and then the moves. Rows are the cells' balances, the bounds, and then
    the sizes of blocks that have several moves.
    """

    def __init__(self, pool: Pool, search: PriceSearch) -> None:
        self._pool, self._search = pool, search
        self._reference, self._multipliers = search.prices, search.multipliers
        self._n_cells = n_cells = self._reference.size
        shape, n_bounds = self._reference.shape, self._multipliers.size

        gaps = pool.gaps(self._reference)
        pool.homes = gaps.argmin(axis=1).astype(np.int32)
        self._start = pool.outside + count_table(
            pool.groups, pool.homes, shape, pool.sizes
        )
        self._blocks, self._targets = np.empty(0, int), np.empty(0, int)
        self._costs = np.r_[np.zeros(3 * n_cells), self._multipliers.ravel()]
        self._first_move = len(self._costs)
        self._penalty = 1e3 * search.temperature
        self._unit = search.temperature
        self._flows = np.empty(0)

        self._model = new_model(
            presolve="off",
            dual_feasibility_tolerance=1e-9,
            primal_feasibility_tolerance=1e-9,
        )
        low = np.zeros(self._first_move)
        low[:n_cells] = -np.inf
        add_columns(self._model, np.zeros(self._first_move), low, np.inf)
        cell = sparse.eye_array(n_cells, format="csr")
        bounds = per_cluster(search.matrix, shape[1])
        surplus = sparse.eye_array(n_bounds, format="csr")
        entries = sparse.block_array(
            [[cell, -cell, cell, None], [bounds, None, None, surplus]]
        )
        room = np.r_[np.zeros(n_cells), -search.bounds.excess(self._start).ravel()]
        add_rows(self._model, entries, room, room)

        gaps[np.arange(len(pool)), pool.homes] = np.inf
        self._add_moves(*np.nonzero(gaps <= 2 * search.temperature))

    def solve(self) -> Array:
        """Return the optimal fractional counts; leave the optimum in the search."""
        self._generate(certify=True)
        return self._start + self._flows[: self._n_cells].reshape(self._start.shape)

    def transport(self, counts: Array) -> Array:
        """Meet whole `counts` cheaply; return the (n_blocks, n_clusters) rows placed.

        With the counts fixed the LP is a transportation problem, whose vertices are
        whole. It ends once the counts are met and no pooled row would move.
        """
        change = (counts - self._start).ravel()
        cells = np.arange(self._n_cells)
        self._model.changeColsBounds(len(cells), cells, change, change)
        bounds = np.arange(self._multipliers.size) + self._n_cells
        free = np.full(len(bounds), np.inf)
        self._model.changeRowsBounds(len(bounds), bounds, -free, free)  # type: ignore[attr-defined]
        self._generate(certify=False, quota=int(np.abs(change).max()))

        pool = self._pool
        placed = np.zeros(pool.costs.shape, np.int64)
        placed[self._blocks, self._targets] = self._flows[self._first_move :].round()
        placed[np.arange(len(pool)), pool.homes] = pool.sizes - placed.sum(axis=1)
        return placed

    def _generate(self, *, certify: bool, quota: int = 0) -> None:
        quota = max(quota, _FIRST_QUOTA)
        while True:
            prices = self._run(certify)
            phantoms = self._flows[self._n_cells : 3 * self._n_cells].sum() > 1e-7
            if self._price_moves(prices, quota):
                pass
            elif (certify or phantoms) and self._pool.admit(prices, quota):
                self._price_moves(prices, quota)
            elif phantoms:
                self._penalty *= 100
            else:
                return
            quota = min(quota + quota // 2, 2**30)

    def _run(self, bounded: bool) -> Array:
        """Solve the LP as it stands and return its prices."""
        n_cells, model = self._n_cells, self._model
        self._costs[n_cells : 3 * n_cells] = self._penalty
        self._unit = max(self._unit, np.abs(self._costs).max() / _COST_RANGE)
        columns = np.arange(len(self._costs))
        model.changeColsCost(len(columns), columns, self._costs / self._unit)
        run(model)
        if model.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            model.clearSolver()  # a warm basis can be too ill-conditioned to finish
            run(model)
        if model.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            raise FloatingPointError(
                "The costs span too many orders of magnitude to be solved exactly. "
                "Rescale the columns or remove extreme outliers."
            )
        solution = model.getSolution()
        self._flows = np.array(solution.col_value)
        duals = np.array(solution.row_dual) * self._unit
        if not bounded:
            return self._reference + duals[:n_cells].reshape(self._reference.shape)
        change = duals[n_cells : n_cells + self._multipliers.size]
        multipliers = self._multipliers - change.reshape(self._multipliers.shape)
        self._search.multipliers = np.where(
            multipliers > 1e-10 * self._unit, multipliers, 0
        )
        return self._search.prices

    def _price_moves(self, prices: Array, quota: int) -> bool:
        """Add the best moves that `prices` favour and the LP lacks; tell if any."""
        pool = self._pool
        gaps = pool.gaps(prices)
        blocks, targets = np.arange(len(pool)), gaps.argmin(axis=1)
        gain = gaps[blocks, pool.homes]
        np.minimum.at(gain, self._blocks, gaps[self._blocks, self._targets])
        blocks = np.flatnonzero(gain > 1e-9 * self._unit)
        if not len(blocks):
            return False
        cells = pool.groups[blocks] * prices.shape[1] + targets[blocks]
        loss = -gain[blocks]
        blocks = blocks[loss <= cutoffs(loss, cells, prices.size, quota)[cells]]
        self._add_moves(blocks, targets[blocks])
        return True

    def _add_moves(self, blocks: Array, targets: Array) -> None:
        pool, n_new = self._pool, len(blocks)
        groups, homes = pool.groups[blocks], pool.homes[blocks]
        costs = pool.costs[blocks, targets] - pool.costs[blocks, homes]
        costs += self._reference[groups, targets] - self._reference[groups, homes]
        first_cell = groups * self._reference.shape[1]
        cells = np.c_[first_cell + homes, first_cell + targets].ravel()
        entries = sparse.csc_array(
            (np.tile([1.0, -1.0], n_new), cells, 2 * np.arange(n_new + 1)),
            shape=(self._n_cells, n_new),
        )
        add_columns(self._model, np.zeros(n_new), 0, pool.sizes[blocks], entries)
        self._costs = np.r_[self._costs, costs]
        self._blocks = np.r_[self._blocks, blocks]
        self._targets = np.r_[self._targets, targets]

        # One move is capped by its own bound; several need a row.
        shared = np.unique(blocks[np.bincount(self._blocks)[blocks] > 1])
        moves = np.flatnonzero(np.isin(self._blocks, shared))
        if len(shared):
            rows = np.searchsorted(shared, self._blocks[moves])
            entries = sparse.csr_array(
                (np.ones(len(moves)), (rows, moves + self._first_move))
            )
            add_rows(self._model, entries, -np.inf, pool.sizes[shared])
