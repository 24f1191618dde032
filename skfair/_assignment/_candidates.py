"""The items that rounding may move, and the clusters that each may move to."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skfair._assignment._costs import Costs, by_row, choose, stored_entries
from skfair._assignment._items import Items
from skfair._assignment._working_set import cutoffs
from skfair._data._rows import Chunk, join
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array, Matrix

_GOLDEN = (5**0.5 - 1) / 2


class Candidates(NamedTuple):
    """A small problem: choose one arc, to a cluster, for each of a few items.

    Item i has the arcs from ``starts[i]`` to ``starts[i + 1]``.
    """

    loads: Array  # (n_items, n_groups)
    copies: Array  # how many identical items each one stands for
    starts: Array
    clusters: Array
    costs: Array
    apart: Array  # (n_pairs, 2)
    outside: Array  # (n_groups, n_clusters): the loads of all other items

    @property
    def owners(self) -> Array:
        """The item of each arc."""
        return np.repeat(np.arange(len(self.loads)), np.diff(self.starts))

    def counts(self, arcs: Array) -> Array:
        """The table of all items, if these take the `arcs`."""
        counts = self.outside.copy()
        np.add.at(counts.T, self.clusters[arcs], self.loads)
        return counts


class Neighborhood(NamedTuple):
    """`Candidates` whose costs are reduced costs, and where they come from."""

    candidates: Candidates
    positions: Array  # of the candidates among all items
    homes: Array  # the arc on which each one starts
    true_costs: Array  # of each arc
    is_complete: bool  # whether every allowed move is in it


def gather(
    items: Items,
    costs: Costs,
    labels: Any,
    counts: Array,
    prices: Array,
    quota: int,
) -> Neighborhood:
    """Collect the `quota` moves of least reduced cost out of and into each cell.

    The items start at `labels`, with `counts`. `prices` are the groups'. An item that
    must be apart from some other always takes part, with its `quota` best moves.
    """
    n_types, n_clusters = len(items.type_totals), prices.shape[1]
    type_prices, linked = items.type_shares @ prices, np.unique(items.apart)
    cells = items.types * np.int32(n_clusters) + labels
    by_cell = costs.regroup(cells, n_types * n_clusters, items.weights)

    def best_moves(chunk: Chunk, block: Matrix) -> tuple[Array, ...]:
        least = choose(block, chunk.groups // np.int32(n_clusters), type_prices).best
        found = _moves(*_arcs(block), chunk.groups, type_prices, least, chunk.start)
        return np.array([len(found[0])]), *_shortlist(found, linked, type_prices, quota)

    n_moves, *found = join(by_cell.map(best_moves))
    movers, targets, *_ = _shortlist(found, linked, type_prices, quota)
    positions = np.union1d(movers, linked).astype(np.intp)
    taken = by_cell.rows.take(positions)
    types, homes = np.divmod(taken.groups, n_clusters)
    each = np.arange(len(positions))
    weight = np.ones(len(positions))
    if items.weights is not None:
        weight = np.asarray(items.weights[positions])
    shares = items.shares_of(positions, types)
    loads = shares * weight[:, None]

    table = by_row(costs.measure(taken.X)).astype(float)
    reduced = table + shares @ prices
    reduced -= reduced.min(axis=1, keepdims=True)
    allowed = np.zeros(table.shape, bool)
    allowed[np.searchsorted(positions, movers), targets] = allowed[each, homes] = True
    owners, clusters = np.nonzero(allowed)
    outside = counts.copy()
    np.subtract.at(outside.T, homes, loads)
    candidates = Candidates(
        loads,
        np.ones(len(positions)),
        np.r_[0, allowed.sum(axis=1).cumsum()],
        clusters.copy(),
        reduced[allowed] * weight[owners],
        np.searchsorted(positions, items.apart),
        outside,
    )
    return Neighborhood(
        candidates,
        positions,
        np.flatnonzero(clusters == homes[owners]),
        table[allowed] * weight[owners],
        len(movers) == n_moves.sum(),
    )


def _arcs(block: Matrix) -> tuple[Array, Array, Array]:
    """The row, the cluster and the cost of each allowed placement."""
    if sparse.issparse(block):
        starts, clusters, costs = stored_entries(block)
        return np.repeat(np.arange(len(starts) - 1), np.diff(starts)), clusters, costs
    clusters, rows = np.indices(block.shape, np.int32).reshape(2, -1)
    return rows, clusters, block.ravel()


@kernel
def _moves(
    rows: Array,
    targets: Array,
    paid: Array,
    cells: Array,
    prices: Array,
    least: Array,
    start: int,
) -> tuple[Array, Array, Array, Array]:
    """The mover, target, present cell and reduced cost of each arc that leads away."""
    types, homes = cells // prices.shape[1], cells % prices.shape[1]
    movers, reduced = np.empty(len(rows), np.int64), np.empty(len(rows))
    into, out_of, n = np.empty_like(targets), np.empty(len(rows), cells.dtype), 0
    for arc in range(len(rows)):
        i, j = rows[arc], targets[arc]
        # Identical rows are told apart, or all of them would join.
        turns = (i + start) * _GOLDEN
        noise = (turns - np.floor(turns)) * 1e-9 * (abs(paid[arc]) + 1e-200)
        movers[n], into[n], out_of[n] = i + start, j, cells[i]
        reduced[n] = paid[arc] + prices[types[i], j] - least[i] + noise
        n += j != homes[i]
    return movers[:n], into[:n], out_of[:n], reduced[:n]


def _shortlist(
    moves: Any, linked: Array, prices: Array, quota: int
) -> tuple[Array, ...]:
    movers, targets, cells, reduced = moves

    def is_among_best(sets: Array, values: Array, n_sets: int) -> Array:
        return values <= cutoffs(values, sets, quota, np.full(n_sets, -np.inf))[sets]

    arrivals = cells - cells % prices.shape[1] + targets
    kept = is_among_best(cells, reduced, prices.size)
    kept |= is_among_best(arrivals, reduced, prices.size)
    if len(linked):
        own = np.flatnonzero(np.isin(movers, linked))
        places = np.searchsorted(linked, movers[own])
        kept[own] |= is_among_best(places, reduced[own], len(linked))
    chosen = np.flatnonzero(kept)
    return tuple(field[chosen] for field in moves)
