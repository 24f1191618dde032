"""The labels of the very rows that were solved for."""

from typing import NamedTuple

import numpy as np

from skfair._assignment._costs import Costs, by_row, choose
from skfair._assignment._rule import Splits
from skfair._assignment._working_set import WorkingSet
from skfair._data._duplicates import find_keys, row_keys
from skfair._data._rows import Chunk
from skfair._utils._typing import Array


def label_rows(costs: Costs, rows: WorkingSet, placed: Array, prices: Array) -> Array:
    """Give each row its cheapest cluster at `prices`, but the blocks as `placed`."""
    labels, best, second = choose(
        np.ascontiguousarray(rows.costs.T), rows.groups, prices
    )
    # With the near ties, whose costs may differ in the last bit when measured again.
    noise = 1e-6 * np.abs(rows.costs[np.arange(len(rows)), labels])
    moved = placed[np.arange(len(rows)), labels] != rows.sizes
    blocks = np.flatnonzero((moved | (second - best <= noise)) & (rows.sizes > 0))
    blocks = blocks[np.argsort(rows.keys[blocks])]
    reach = (second - best + 2 * noise)[blocks].max(initial=-1)
    exceptions = _Exceptions(prices, rows.keys[blocks], reach)
    splits = Splits.of_table(placed[blocks], placed[blocks] > 0)
    deal = splits.dealer(np.full((2, len(blocks)), 0.5))
    return costs.rows.label(costs.on_chunks(exceptions.match), deal, len(blocks))


class _Exceptions(NamedTuple):
    """The blocks that prices cannot place; none leads by more than `reach`."""

    prices: Array
    keys: Array
    reach: float

    def match(self, chunk: Chunk, costs: Array) -> tuple[Array, Array, Array]:
        labels, best, second = choose(costs, chunk.groups, self.prices)
        rows = np.flatnonzero(second - best <= self.reach)
        blocks = find_keys(self.keys, row_keys(by_row(costs, rows), chunk.groups[rows]))
        return labels, rows[blocks >= 0] + chunk.start, blocks[blocks >= 0]
