"""The whole solver: prices, the exact LP, whole counts, and rows to meet them."""

from typing import NamedTuple

import numpy as np

from skfair._assignment._bounds import Bounds
from skfair._assignment._costs import Costs, choose, count_table
from skfair._assignment._counts import CountCosts, search_counts
from skfair._assignment._exact import MoveProgram
from skfair._assignment._infeasible import explain, require_room
from skfair._assignment._penalty import PenaltySearch
from skfair._assignment._pool import Pool
from skfair._assignment._prices import PriceSearch
from skfair._assignment._room import Room, find_room_within, fits_fractionally
from skfair._assignment._rule import Rule
from skfair._data._rows import Chunk
from skfair._utils._typing import Array

# The pool is a few times this, and on Dask it must fit in the driver.
_MOST_SPLIT = 100_000


class Solution(NamedTuple):
    """A whole-row assignment, as the rule that produces it and its counts."""

    rule: Rule
    counts: Array
    lower_bound: float
    class_prices: Array


def solve(costs: Costs, search: PriceSearch, room: Room | None = None) -> Solution:
    """Assign the rows at least cost within the bounds of `search`.

    `search` may be warm, and ends at the LP's optimum. Without a `room` from
    `require_room`, clusters may be left empty.
    """
    bounds, n_clusters = search.bounds, search.multipliers.shape[1]
    if not search.prices.any():
        counts, cost = _nearest(costs, search.prices)
        if not bounds.violations(counts).any():
            prices = np.zeros((len(bounds.low), n_clusters))
            return Solution(Rule.of_prices(search.prices), counts, cost, prices)

    pool = _approach(costs, search)
    program = MoveProgram(pool, search)
    fractional = program.solve()
    prices, lower_bound = search.prices, search.dual(pool.priced_cost)

    room = room or find_room_within(bounds, fractional.sum(axis=0))
    if room is None:
        raise explain(bounds, n_clusters, may_be_empty=True)
    counts = _whole_counts(
        room, _count_costs(pool, fractional, prices), search.multipliers
    )
    placed = program.transport(counts)
    rule = Rule.of_blocks(prices, pool.keys, pool.groups, pool.costs, placed)
    class_prices = bounds.inequalities.by_class.T @ search.multipliers
    return Solution(rule, counts, lower_bound, class_prices)


def solve_penalized(costs: Costs, search: PenaltySearch) -> Solution:
    """Assign whole rows at least cost plus penalty, leaving no cluster empty."""
    pool = _approach(costs, search)
    while True:
        state = search.settle(
            pool.as_costs(), search.temperature, max_passes=20, fixed=pool.outside
        )
        # The rule labels all other rows by these prices, so none of them may move.
        if not pool.admit(search.prices, len(costs.rows)):
            break
    counts = search.whole_counts(state)
    placed = MoveProgram(pool, search).transport(counts)
    rule = Rule.of_blocks(search.prices, pool.keys, pool.groups, pool.costs, placed)
    return Solution(rule, counts, -np.inf, search.prices)


def solve_nearest(costs: Costs) -> Solution:
    """Give rows of one group their cheapest clusters, but leave none empty."""
    bounds = Bounds.none(costs.rows.totals, size_min=1)
    return solve_batch(costs, bounds, costs.rows.width)


def solve_batch(costs: Costs, bounds: Bounds, n_clusters: int) -> Solution:
    """Solve from cold, leaving clusters empty unless ``size_min`` forbids it."""
    room = None
    if bounds.size_min:
        room = require_room(bounds, n_clusters)._replace(bounds=bounds)
    elif not fits_fractionally(bounds, n_clusters):
        raise explain(bounds, n_clusters, may_be_empty=True)
    return solve(costs, PriceSearch(bounds, n_clusters), room)


def _nearest(costs: Costs, prices: Array) -> tuple[Array, float]:
    def run(chunk: Chunk, block: Array) -> tuple[Array, float]:
        labels, best, _ = choose(block, chunk.groups, prices)
        return count_table(chunk.groups, labels, prices.shape), best.sum()

    counts, cost = costs.total(run)
    return counts, float(cost)


def _approach(costs: Costs, search: PriceSearch) -> Pool:
    """Cool the prices on all rows and then on the close calls, which are returned."""
    few = 150 + 3 * search.prices.size
    n_split = max(few, min(len(costs.rows) // 150, _MOST_SPLIT))
    if not (search.temperature and search.cool(costs, search.temperature, n_split)):
        # Prices from other centres can be a worse start than none.
        search.cool(costs, search.restart(costs), n_split)
    pool = Pool(costs, search.prices, 3 * search.temperature)
    if len(pool) > 8 * few:
        search.cool(pool.as_costs(), search.temperature, few, fixed=pool.outside)
    return pool


def _count_costs(pool: Pool, fractional: Array, prices: Array) -> CountCosts:
    """Model the cost of changing each count by the pooled rows next in line."""
    gaps = pool.gaps(prices)
    blocks, labels = np.arange(len(pool)), gaps.argmin(axis=1)
    gaps[blocks, labels] = np.inf
    leads = gaps.min(axis=1)
    tie = 1e-9 * np.median(leads)
    # A lone tied row is already counted by rounding its cells up or down.
    gaps[(gaps <= tie) & (pool.sizes == 1)[:, None]] = np.inf
    unknown = leads.max()
    entry, leave = np.full(prices.shape, np.inf), np.full(prices.shape, np.inf)
    np.minimum.at(entry, pool.groups, gaps)
    np.minimum.at(leave, (pool.groups, labels), gaps.min(axis=1))
    entry, leave = (np.where(np.isinf(gap), unknown, gap) for gap in (entry, leave))
    # Rows come at roughly the spacing of the first; a far cell's first gap is no guide.
    growth = np.minimum(np.minimum(entry, leave), np.median(entry, axis=1)[:, None])
    return CountCosts(fractional, prices, entry, leave, growth)


def _whole_counts(room: Room, costs: CountCosts, multipliers: Array) -> Array:
    """Round the fractional counts, starting ever nearer to the witness if need be."""
    matrix = room.bounds.inequalities.matrix
    # Clusters are interchangeable, so the witness's largest goes with the largest.
    ranks = np.argsort(np.argsort(costs.target.sum(axis=0), kind="stable"))
    by_size = np.argsort(room.witness.sum(axis=0), kind="stable")
    witness = room.witness[:, by_size[ranks]]
    for pull in (0, 0.02, 0.15, 1):
        start = (1 - pull) * costs.target + pull * witness
        counts = search_counts(start, matrix, room.limit, costs, multipliers)
        if counts is None:  # large prices can lead it astray
            counts = search_counts(start, matrix, room.limit, CountCosts.uniform(start))
        if counts is not None:
            return counts
    return witness
