"""Solve exactly, by column generation over the working set.

    minimise    sum over moves of  reduced cost * rows moved
    subject to  each cell's change of count = the rows moved in, less those moved out,
                and the constraints on the counts

A move takes rows of a block from its cheapest cluster to another. Costs are reduced by
approximate prices, so HiGHS starts next to the optimum. Moves and rows are added until
no reduced cost is negative. Each cell also has elastic slack, at a penalty, which keeps
the restricted LP feasible and makes its dual point at the rows that it lacks.
"""

from collections.abc import Callable

import highspy
import numpy as np
from scipy import sparse

from skfair._assignment._constraints import Constraints
from skfair._assignment._costs import count_table
from skfair._assignment._dual import Dual
from skfair._assignment._highs import (
    add_columns,
    add_rows,
    new_model,
    per_cluster,
    run,
    search_integers,
)
from skfair._assignment._working_set import WorkingSet, cutoffs
from skfair._utils._typing import Array
from skfair.exceptions import InfeasibleConstraintsError

# The rows that a cell may take in the first round of pricing; each round takes more.
_FIRST_QUOTA = 16
# The first moves are those of this many blocks, and two for each cell.
_FIRST_MOVES = 150
# The first penalty on elastic slack, in units of the dearest first move. It bounds how
# far the dual can stray, and grows while slack is left.
_FIRST_PENALTY, _PENALTY_GROWTH = 20, 10
# The widest ratio of costs that HiGHS is asked to handle, and its tolerance.
_COST_RANGE, _TOLERANCE = 1e7, 1e-9


class RestrictedLP:
    """The moves of a working set; `relax` or `transport` then says what must hold.

    The first columns are the cells' changes, and their elastic gains and losses. The
    first rows are the cells' balances.
    """

    def __init__(self, rows: WorkingSet, prices: Array) -> None:
        """Start with the moves of least reduced cost at `prices`."""
        self._rows, self._reference, self._n_cells = rows, prices, prices.size
        reduced = rows.reduced_costs(prices)
        self._homes = reduced.argmin(axis=1)
        self._start = rows.outside + count_table(
            rows.groups, self._homes, prices.shape, rows.sizes
        )
        reduced[np.arange(len(rows)), self._homes] = np.inf
        leads = np.sort(reduced.min(axis=1))
        leads = leads[(leads > 1e-9 * rows.scale) & (leads < np.inf)]
        self._unit = (
            leads[: _FIRST_MOVES + 2 * prices.size][-1]
            if len(leads)
            else rows.scale or 1.0
        )
        self._penalty = _FIRST_PENALTY * self._unit
        self._model = new_model(
            presolve="off",
            dual_feasibility_tolerance=_TOLERANCE,
            primal_feasibility_tolerance=_TOLERANCE,
        )
        self._costs, self._values = np.empty(0), np.empty(0)
        self._moves = np.empty((3, 0), int)  # their columns, blocks and targets
        self._add_columns(np.zeros(self._n_cells), -np.inf, np.inf)
        self._add_columns(np.zeros(2 * self._n_cells), 0, np.inf)
        cell = sparse.eye_array(self._n_cells, format="csr")
        add_rows(self._model, sparse.hstack([cell, -cell, cell]), 0, 0)
        first = reduced <= np.minimum(
            np.sort(reduced, axis=1)[:, :2][:, -1:], self._unit
        )
        self._add_moves(*np.nonzero(first))

    def relax(self, constraints: Constraints, multipliers: Array) -> tuple[Array, Dual]:
        """Return the optimal fractional placement, and its dual variables.

        `multipliers` are those of the reference prices. Each inequality's surplus
        costs its multiplier, which gives back what the prices add to the moves. A dual
        above the cost of every assignment proves that there is none.
        """
        matrix, limits, bounds, signs = constraints.inequalities
        n_groups, n_clusters = self._start.shape
        on_counts, on_levels = matrix[:, :n_groups], matrix[:, n_groups:]
        surplus_costs = (signs[:, None] * multipliers[bounds]).clip(0)
        level_costs = on_levels.T @ surplus_costs
        level_costs[0] = 0
        levels = self._add_columns(level_costs.ravel(), 0, np.inf)
        self._add_columns(surplus_costs.ravel(), 0, np.inf)
        size = -np.eye(1, constraints.n_levels)
        # One more row makes level 0 the size.
        entries = sparse.block_array(
            [
                [
                    per_cluster(
                        sparse.vstack([on_counts, np.ones((1, n_groups))]), n_clusters
                    ),
                    sparse.csr_array(
                        (limits.size + n_clusters, levels - self._n_cells)
                    ),
                    per_cluster(sparse.vstack([on_levels, size]), n_clusters),
                    sparse.eye_array(limits.size + n_clusters, limits.size),
                ]
            ]
        )
        room = np.vstack([limits - on_counts @ self._start, -self._start.sum(axis=0)])
        first = self._model.getNumRow()
        add_rows(self._model, entries, room.ravel(), room.ravel())

        def dual_of(row_duals: Array) -> Dual:
            own = row_duals[first : first + limits.size].reshape(limits.shape)
            own = surplus_costs - own
            optimal = constraints.multipliers(own * (own > _TOLERANCE * self._unit))
            return Dual(constraints.prices(optimal), optimal)

        def check(row_duals: Array) -> None:
            prices, optimal = dual_of(row_duals)
            bound = self._rows.priced_cost(prices) - constraints.support(optimal)
            if bound > self._rows.source.ceiling:
                raise InfeasibleConstraintsError(
                    "The rules cannot hold together, even if rows could be split "
                    "between clusters. Loosen the bounds or the sizes."
                )

        dual = dual_of(self._generate(check=check))
        return self._placed(), dual

    def transport(self, fewest: Array, most: Array) -> tuple[Array, Array]:
        """Return the cheapest placement within limits on the cells, and its prices.

        The limits' last row is on the sizes. This is a minimum-cost flow, whose
        vertices are whole (Bercea et al., 2019).
        """
        n_groups, n_clusters = self._start.shape
        low, high = ((side[:-1] - self._start).ravel() for side in (fewest, most))
        self._model.changeColsBounds(len(low), np.arange(len(low)), low, high)
        self._costs[: self._n_cells] = np.where(low < high, -self._reference.ravel(), 0)
        low_size, high_size = (
            side[-1] - self._start.sum(axis=0) for side in (fewest, most)
        )
        add_rows(
            self._model,
            per_cluster(np.ones((1, n_groups)), n_clusters),
            low_size,
            high_size,
        )
        prices = self._prices(self._generate(int(max(low.max(), -high.min()))))
        return self._placed().round(), prices

    def branch(
        self, prices: Array, room: float, gap: float, most_nodes: int
    ) -> tuple[Array | None, float]:
        """After `relax`, look for whole counts that cost at most `room` more.

        No move whose reduced cost is above `room` can be part of them. Return the
        counts, if any were found, and the least that any can cost more. The search ends
        once the two are within `gap`.
        """
        rows, model = self._rows, self._model
        rows.admit(prices, np.iinfo(np.int32).max, room)
        self._settle_new_blocks()
        lacking = rows.reduced_costs(prices) <= room
        lacking[self._moves[1], self._moves[2]] = False
        lacking[np.arange(len(rows)), self._homes] = False
        self._add_moves(*np.nonzero(lacking))
        slack = np.arange(self._n_cells, 3 * self._n_cells)
        model.changeColsBounds(len(slack), slack, *np.zeros((2, len(slack))))
        self._run()
        relaxed = model.getObjectiveValue()
        model.setOptionValue("objective_bound", relaxed + room / self._unit)
        values = search_integers(model, self._n_cells, most_nodes, gap / self._unit)
        least = np.clip(
            (model.getInfo().mip_dual_bound - relaxed) * self._unit, 0, room
        )
        if values is None:
            return None, least
        return self._start + values[: self._n_cells].round().reshape(
            self._start.shape
        ), least

    def _generate(
        self, quota: int = 0, check: Callable[[Array], None] = lambda _: None
    ) -> Array:
        """Add moves and rows until none would pay; return the rows' dual variables.

        `check` sees them whenever only elastic slack keeps the LP feasible.
        """
        quota = max(quota, _FIRST_QUOTA)
        while True:
            duals = self._run()
            prices = self._prices(duals)
            if self._price_moves(prices, quota):
                pass
            elif self._rows.admit(prices, quota):
                self._settle_new_blocks()
                self._price_moves(prices, quota)
            elif self._values[self._n_cells : 3 * self._n_cells].sum() > 1e-7:
                check(duals)
                self._penalty *= _PENALTY_GROWTH
            else:
                return duals
            quota = min(2 * quota, 2**30)

    def _run(self) -> Array:
        model = self._model
        self._costs[self._n_cells : 3 * self._n_cells] = self._penalty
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
        self._values = np.array(solution.col_value)
        return np.array(solution.row_dual) * self._unit

    def _prices(self, duals: Array) -> Array:
        return self._reference + duals[: self._n_cells].reshape(self._reference.shape)

    def _placed(self) -> Array:
        """The (n_blocks, n_clusters) rows of each block in each cluster."""
        (columns, blocks, targets), rows = self._moves, self._rows
        placed = np.zeros(rows.costs.shape)
        placed[blocks, targets] = self._values[columns]
        placed[np.arange(len(rows)), self._homes] = rows.sizes - placed.sum(axis=1)
        return placed

    def _settle_new_blocks(self) -> None:
        """New blocks start where they were counted."""
        self._homes = np.r_[self._homes, self._rows.homes[len(self._homes) :]]

    def _price_moves(self, prices: Array, quota: int) -> bool:
        """Add the best moves that `prices` favour and the LP lacks; tell if any."""
        rows, (_, moving, moved_to) = self._rows, self._moves
        reduced = rows.reduced_costs(prices)
        gain, targets = (
            reduced[np.arange(len(rows)), self._homes],
            reduced.argmin(axis=1),
        )
        np.minimum.at(gain, moving, reduced[moving, moved_to])
        blocks = np.flatnonzero(gain > _TOLERANCE * self._unit)
        if not len(blocks):
            return False
        cells, loss = (
            rows.groups[blocks] * prices.shape[1] + targets[blocks],
            -gain[blocks],
        )
        cutoff = cutoffs(loss, cells, quota, np.full(prices.size, -np.inf))
        blocks = blocks[loss <= cutoff[cells]]
        self._add_moves(blocks, targets[blocks])
        return True

    def _add_moves(self, blocks: Array, targets: Array) -> None:
        rows, n_new = self._rows, len(blocks)
        groups, homes = rows.groups[blocks], self._homes[blocks]
        costs = rows.costs[blocks, targets] - rows.costs[blocks, homes]
        costs += self._reference[groups, targets] - self._reference[groups, homes]
        first_cell = groups * self._reference.shape[1]
        cells = np.stack([first_cell + homes, first_cell + targets], axis=1).ravel()
        entries = sparse.csc_array(
            (np.tile([1.0, -1.0], n_new), cells, 2 * np.arange(n_new + 1)),
            shape=(self._n_cells, n_new),
        )
        columns = self._add_columns(costs, 0, rows.sizes[blocks], entries) + np.arange(
            n_new
        )
        self._moves = np.hstack([self._moves, [columns, blocks, targets]])

        # One move is capped by its own bound; several need a row.
        columns, moving, _ = self._moves
        shared = np.unique(blocks[np.bincount(moving)[blocks] > 1])
        if len(shared):
            own = np.isin(moving, shared)
            places = np.searchsorted(shared, moving[own]), columns[own]
            entries = sparse.csr_array((np.ones(own.sum()), places))
            add_rows(self._model, entries, -np.inf, rows.sizes[shared])

    def _add_columns(
        self,
        costs: Array,
        low: Array | float,
        high: Array | float,
        entries: Array | None = None,
    ) -> int:
        """Return the position of the first."""
        add_columns(self._model, np.zeros(len(costs)), low, high, entries)
        self._costs = np.concatenate([self._costs, costs])
        return len(self._costs) - len(costs)
