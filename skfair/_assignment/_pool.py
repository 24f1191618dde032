"""The closest calls: the only rows that the exact solver looks at."""

from typing import Any

import numpy as np

from skfair._assignment._costs import Costs, choose, count_table
from skfair._data._fingerprint import find_keys, fingerprints
from skfair._data._rows import Chunk, join
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

# Rows pooled from each cell however clear their choice, to price the rounding.
_FEWEST_PER_CELL = 6


class Pool:
    """Rows that may move, as blocks of identical rows; the rest are only counted.

    A row outside the pool stays in the cluster that the `anchor` prices give it.
    Rows join by a threshold on their costs, so a block always joins whole.

    Attributes
    ----------
    costs : ndarray of shape (n_blocks, n_clusters)
    groups, sizes, keys, homes : ndarray of shape (n_blocks,)
        Each block's group, number of rows, fingerprint and starting cluster.
    outside : ndarray of shape (n_groups, n_clusters)
        The counts of all other rows.
    priced_cost : float
        The cost of all rows at the prices of the last pass.
    """

    def __init__(self, source: Costs, anchor: Array, margin: float) -> None:
        self._source, self._anchor = source, anchor
        self.costs = np.empty((0, anchor.shape[1]))
        self.groups, self.homes = np.empty(0, np.int32), np.empty(0, np.int32)
        self.sizes, self.keys = np.empty(0), np.empty(0, np.uint64)
        self.outside = np.zeros(anchor.shape)
        self.priced_cost = 0.0
        self._gather(anchor, _FEWEST_PER_CELL, margin)

    def __len__(self) -> int:
        return len(self.sizes)

    def as_costs(self) -> Costs:
        """The blocks as a problem of their own."""
        return Costs.of_matrix(self.costs, self.groups, len(self.outside), self.sizes)

    def gaps(self, prices: Array) -> Array:
        """How much dearer each cluster is than each block's cheapest."""
        priced = self.costs + prices[self.groups]
        return np.subtract(priced, priced.min(axis=1, keepdims=True), out=priced)

    def admit(self, prices: Array, quota: int) -> bool:
        """Pool up to `quota` rows a cell that `prices` would move; tell if any did."""
        before = len(self)
        self._gather(prices, quota, None)
        return len(self) > before

    def _gather(self, prices: Array, quota: int, margin: float | None) -> None:
        """Pool the rows within `margin` of a tie or, if it is None, those that move."""
        anchor, pooled, shape = self._anchor, np.sort(self.keys), prices.shape

        def keep(gaps: Array, cells: Array) -> Array:
            cutoff = cutoffs(gaps, cells, prices.size, quota)
            return gaps <= (cutoff if margin is None else cutoff.clip(margin))[cells]

        def survey(chunk: Chunk, block: Array) -> tuple[Any, ...]:
            labels, best, second = choose(block, chunk.groups, prices)
            cells = chunk.groups * np.int32(shape[1]) + labels
            if margin is None:
                homes = choose(block, chunk.groups, anchor).labels
                rows = np.flatnonzero(homes != labels)
                home = homes[rows]
                gaps = best[rows] - block[home, rows] - prices[chunk.groups[rows], home]
            else:
                homes, gaps = labels, second - best
                rows = np.flatnonzero(keep(gaps, cells))
                gaps = gaps[rows]
            keys = fingerprints(chunk.X[rows], chunk.groups[rows])
            fresh = np.flatnonzero(find_keys(pooled, keys) < 0)
            fresh = fresh[keep(gaps[fresh], cells[rows[fresh]])]
            rows, keys, gaps = rows[fresh], keys[fresh], gaps[fresh]
            first, sizes = _merge(keys, chunk.weights[rows])
            rows = rows[first]
            return (
                count_table(chunk.groups, homes, shape, chunk.weights)[None],
                np.array([(best * chunk.weights).sum()]),
                *(rows + chunk.start, keys[first], sizes),
                *(gaps[first], cells[rows], homes[rows]),
            )

        counts, values, rows, keys, sizes, gaps, cells, homes = join(
            self._source.map(survey)
        )
        self.priced_cost = float(values.sum())
        # Counted in rows, as in the chunks, so that no chunk's cutoff is tighter.
        copies = np.minimum(sizes, quota).astype(int)
        kept = keep(gaps.repeat(copies), cells.repeat(copies))[copies.cumsum() - 1]
        first, sizes = _merge(keys[kept], sizes[kept])
        new = np.flatnonzero(kept)[first]
        if margin is not None:
            self.outside = counts.sum(axis=0)
        if len(new):
            self._append(rows[new], keys[new], sizes, homes[new])

    def _append(self, rows: Array, keys: Array, sizes: Array, homes: Array) -> None:
        taken = self._source.rows.take(rows)
        self.outside -= count_table(taken.groups, homes, self.outside.shape, sizes)
        self.costs = np.vstack([self.costs, self._source.measure(taken.X).T])
        self.groups = np.r_[self.groups, taken.groups]
        self.homes = np.r_[self.homes, homes]
        self.sizes = np.r_[self.sizes, sizes]
        self.keys = np.r_[self.keys, keys]


def _merge(keys: Array, weights: Array) -> tuple[Array, Array]:
    """Return where each key first stands, in order, and its total weight."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.bincount(inverse, weights)[order]


def cutoffs(values: Array, cells: Array, n_cells: int, rank: int) -> Array:
    """Return each cell's `rank`-th smallest value; infinite if it has fewer."""
    if rank > len(values):
        return np.full(n_cells, np.inf)
    sizes = np.bincount(cells, minlength=n_cells)
    heaps = np.full((np.count_nonzero(sizes >= rank) + 1, rank), np.inf)
    heaps[0] = -np.inf  # shared by the cells that are too small, and never entered
    heap_of = np.cumsum(sizes >= rank) * (sizes >= rank)
    _keep_smallest(values, cells.astype(np.int32, copy=False), heap_of, heaps)
    return np.where(sizes >= rank, heaps[heap_of, 0], np.inf)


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
