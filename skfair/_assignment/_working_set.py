"""The working set: the rows near a border, which alone the exact solver may move."""

from typing import Any

import numpy as np

from skfair._assignment._constraints import NOISE
from skfair._assignment._costs import Costs, by_row, choose, count_table
from skfair._data._duplicates import find_keys, merge_keys, row_keys
from skfair._data._rows import Chunk, join
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

# Rows taken from each cell however clear their choice, to price the rounding.
_FEWEST_PER_CELL = 6


class WorkingSet:
    """Rows that may move, in blocks of equal group and costs; the rest are counted.

    A row outside stays in the cluster that the `anchor` prices give it, where it leads
    by more than that cluster's `margins`. Rows join by a threshold on their costs, so
    a block always joins whole.

    Attributes
    ----------
    source : Costs
        Of all the rows.
    costs : ndarray of shape (n_blocks, n_clusters)
        Infinite where a placement is forbidden.
    groups, sizes, keys, homes : ndarray of shape (n_blocks,)
        Each block's group, number of rows, `row_keys`, and cluster at the anchor.
    outside : ndarray of shape (n_groups, n_clusters)
        The counts of all other rows.
    epsilon : float
        The precision in which the costs were measured.
    """

    def __init__(self, source: Costs, anchor: Array, margins: Array) -> None:
        self.source, self._anchor = source, anchor
        self.costs = np.empty((0, anchor.shape[1]))
        self.groups, self.sizes = np.empty(0, np.int32), np.empty(0)
        self.keys, self.homes = np.empty(0, np.uint64), np.empty(0, np.int32)
        self._margins, self.epsilon = np.resize(margins, anchor.size), 0.0

        def near(chunk: Chunk, block: Array) -> tuple[Any, ...]:
            labels, best, second = choose(block, chunk.groups, anchor)
            counts = count_table(chunk.groups, labels, anchor.shape, chunk.weights)
            cells = chunk.groups * np.int32(anchor.shape[1]) + labels
            # With one cluster nothing leads, and any few rows will do.
            rows, gaps = (
                np.arange(len(labels)),
                second - best if block.shape[0] > 1 else np.abs(best),
            )
            found = self._shortlist(
                chunk, block, rows, gaps, cells, labels, _FEWEST_PER_CELL, self._margins
            )
            return counts[None], np.array([(best * chunk.weights).sum()]), *found

        counts, values, *found = join(source.map(near))
        self.outside = counts.sum(axis=0)
        self._outside_cost = values.sum() - (anchor * self.outside).sum()
        self._margins = self._append(found, _FEWEST_PER_CELL, self._margins)

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def magnitudes(self) -> Array:
        """The sizes of the costs, with 0 for the forbidden."""
        return np.where(np.isinf(self.costs), 0, np.abs(self.costs))

    @property
    def scale(self) -> float:
        """The mean size of an allowed cost."""
        return float(self.magnitudes.sum() / max(np.isfinite(self.costs).sum(), 1))

    def as_costs(self) -> Costs:
        """The blocks as a problem of their own."""
        return Costs.of_matrix(self.costs, self.groups, len(self.outside), self.sizes)

    def with_outside(self) -> Costs:
        """The blocks, and for each cell a row that stands for those outside."""
        groups, homes = np.nonzero(self.outside > NOISE)
        margins = 2 * self._margins.reshape(self.outside.shape)[groups, homes]
        is_home = homes[:, None] == np.arange(self.costs.shape[1])
        leads = np.where(is_home, 0, margins[:, None])
        return Costs.of_matrix(
            np.vstack([self.costs, leads - self._anchor[groups]]),
            np.r_[self.groups, groups].astype(np.int32),
            len(self.outside),
            np.r_[self.sizes, self.outside[groups, homes]],
        )

    def reduced_costs(self, prices: Array) -> Array:
        """How much dearer each cluster is than each block's cheapest."""
        priced = self.costs + prices[self.groups]
        return np.subtract(priced, priced.min(axis=1, keepdims=True), out=priced)

    def extended(self, placed: Array) -> Array:
        """`placed`, with the blocks that have joined since in their homes."""
        new = np.eye(placed.shape[1])[self.homes[len(placed) :]]
        return np.vstack([placed, new * self.sizes[len(placed) :, None]])

    def counts(self, placed: Array) -> Array:
        """The table of all rows, with the blocks' as `placed`."""
        counts = self.outside.copy()
        np.add.at(counts, self.groups, placed)
        return counts

    def cost(self, placed: Array) -> float:
        """The cost of all rows, with the blocks' as `placed`."""
        used = (placed != 0) & np.isfinite(self.costs)
        return float(self._outside_cost + (self.costs[used] * placed[used]).sum())

    def priced_cost(self, prices: Array) -> float:
        """The least priced cost of all rows, if `prices` would move none outside."""
        inside = (self.costs + prices[self.groups]).min(axis=1) * self.sizes
        return float(self._outside_cost + (prices * self.outside).sum() + inside.sum())

    def admit(self, prices: Array, quota: int, within: float = 0.0) -> bool:
        """Add up to `quota` rows a cell that `prices` would move; tell if any did.

        Rows that lead by less than `within` count as moving.
        """
        rise = prices - self._anchor
        rise = rise - rise.min(axis=1, keepdims=True) + within
        if (rise.ravel() <= self._margins)[self.outside.ravel() > 0].all():
            return False

        def moving(chunk: Chunk, block: Array) -> tuple[Any, ...]:
            labels, best, second = choose(block, chunk.groups, prices)
            homes = choose(block, chunk.groups, self._anchor).labels
            rows = np.flatnonzero((homes != labels) | (second - best < within))
            groups, homes = chunk.groups[rows], homes[rows]
            costs = by_row(block, rows)
            at_home = costs[np.arange(len(rows)), homes]
            gaps = best[rows] - at_home - prices[groups, homes]
            fresh = find_keys(known, row_keys(costs, groups)) < 0
            cells = groups * np.int32(prices.shape[1]) + labels[rows]
            found = rows[fresh], gaps[fresh], cells[fresh], homes[fresh]
            return self._shortlist(chunk, block, *found, quota, no_margins)

        before, known = len(self), np.sort(self.keys)
        no_margins = np.full(prices.size, -np.inf)
        self._append(join(self.source.map(moving)), quota, no_margins)
        return len(self) > before

    @staticmethod
    def _shortlist(
        chunk: Chunk,
        block: Array,
        rows: Array,
        gaps: Array,
        cells: Array,
        homes: Array,
        quota: int,
        margins: Array,
    ) -> tuple[Array, ...]:
        """Merge into blocks those `rows` whose gaps are their cell's least."""
        kept = np.flatnonzero(gaps <= cutoffs(gaps, cells, quota, margins)[cells])
        kept = kept[gaps[kept] < np.inf]  # a row with one allowed cluster cannot move
        keys = row_keys(by_row(block, rows[kept]), chunk.groups[rows[kept]])
        first, sizes = merge_keys(keys, chunk.weights[rows[kept]])
        found = (field[kept[first]] for field in (gaps, cells, homes))
        return rows[kept[first]] + chunk.start, keys[first], sizes, *found

    def _append(self, shortlists: Any, quota: int, margins: Array) -> Array:
        """Add the best of all the chunks' blocks; return the cells' cutoffs."""
        rows, keys, sizes, gaps, cells, homes = shortlists
        # Counted in rows, as in the chunks, so that no chunk's cutoff is tighter.
        copies = np.minimum(sizes, quota).astype(int)
        cutoff = cutoffs(gaps.repeat(copies), cells.repeat(copies), quota, margins)
        kept = np.flatnonzero(gaps <= cutoff[cells])
        first, sizes = merge_keys(keys[kept], sizes[kept])
        if len(new := kept[first]):
            taken = self.source.rows.take(rows[new])
            costs, homes = by_row(self.source.measure(taken.X)), homes[new]
            self.outside -= count_table(taken.groups, homes, self.outside.shape, sizes)
            self._outside_cost -= (costs[np.arange(len(new)), homes] * sizes).sum()
            self.epsilon = float(np.finfo(costs.dtype).eps)
            self.costs = np.vstack([self.costs, costs])
            self.groups = np.r_[self.groups, taken.groups]
            self.homes = np.r_[self.homes, homes]
            self.sizes, self.keys = (
                np.r_[self.sizes, sizes],
                np.r_[self.keys, keys[new]],
            )
        return cutoff


def cutoffs(values: Array, cells: Array, rank: int, least: Array) -> Array:
    """Each cell's `rank`-th smallest value, or its `least` if that is more.

    It is infinite where a cell has fewer values. numpy has no selection by group, and
    sorting takes 25 times as long as these heaps.
    """
    sizes = np.bincount(cells, minlength=len(least))
    if rank > sizes.max():
        return np.full(len(least), np.inf)
    heaps = np.full((np.count_nonzero(sizes >= rank) + 1, rank), np.inf)
    heaps[0] = -np.inf  # shared by the cells that are too small, and never entered
    heap_of = np.cumsum(sizes >= rank) * (sizes >= rank)
    _keep_smallest(values, cells.astype(np.int32, copy=False), heap_of, heaps)
    return np.where(sizes >= rank, heaps[heap_of, 0].clip(least), np.inf)


@kernel
def _keep_smallest(values: Array, cells: Array, heap_of: Array, heaps: Array) -> None:
    size = heaps.shape[1]
    for i in range(len(values)):
        h, value, at = heap_of[cells[i]], values[i], 0
        if value >= heaps[h, 0]:
            continue
        while 2 * at + 1 < size:
            child = 2 * at + 1
            if child + 1 < size and heaps[h, child + 1] > heaps[h, child]:
                child += 1
            if heaps[h, child] <= value:
                break
            heaps[h, at], at = heaps[h, child], child
        heaps[h, at] = value
