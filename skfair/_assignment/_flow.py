"""The cheapest placement with given counts, and its prices, from any start.

    minimise    sum_ij cost[i, j] x[i, j]
    subject to  sum_j x[i, j] = weight[i],   sum_i x[i, j] = count[j],   x >= 0

For each group this is a minimum-cost flow between the clusters, which successive
shortest paths solve. Unlike Newton steps they have no temperature to suit.
"""

from heapq import heapify, heappop, heappush
from typing import NamedTuple

import numpy as np

from skfair._assignment._costs import Costs
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

# An average row's weight. With whole amounts each path moves at least one, so they end.
_UNITS = 64


class Flow(NamedTuple):
    """The optimum for these `counts`."""

    counts: Array
    prices: Array
    cost: float
    placed: Array  # (n_rows, n_clusters) weights


def cheapest_flow(costs: Costs, counts: Array, prices: Array) -> Flow:
    """Place rows that are in memory; the nearer `prices` are, the sooner."""
    rows, table, prices = costs.rows, costs.table(), prices.copy()
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    groups, totals = rows.groups, rows.totals.clip(1e-300)
    sizes = np.bincount(groups, minlength=rows.n_groups)
    units = np.ceil(_UNITS * weights * (sizes / totals)[groups])
    scales = np.bincount(groups, units, rows.n_groups) / counts.sum(axis=1).clip(1e-300)
    room = np.diff(np.rint(counts.cumsum(axis=1) * scales[:, None]), prepend=0)

    placed = np.empty(table.shape)
    members = np.split(np.argsort(groups, kind="stable"), sizes.cumsum()[:-1])
    for group, own in enumerate(members):
        placed[own] = _balance(table[own], units[own], -room[group], prices[group])
    placed *= (weights / units.clip(1))[:, None]
    # The dual's value, which the rounding to units does not disturb.
    cost = weights @ (table + prices[groups]).min(axis=1) - (prices * counts).sum()
    return Flow(counts, prices, float(cost), placed)


@kernel
def _balance(costs: Array, weights: Array, excess: Array, prices: Array) -> Array:
    """Move rows until no cluster has an `excess`, each staying at its cheapest."""
    n_rows, k = costs.shape
    placed = np.zeros((n_rows, k))
    # For each pair of clusters, the first one's rows by what the second costs more.
    heaps = [[(np.inf, -1)] for _ in range(k * k)]
    for i in range(n_rows):
        home = 0
        for j in range(k):
            if costs[i, j] + prices[j] < costs[i, home] + prices[home]:
                home = j
        placed[i, home] = weights[i]
        excess[home] += weights[i]
        for j in range(k if weights[i] else 0):
            heaps[home * k + j].append((costs[i, j] - costs[i, home], i))
    # Their tops are copied out, since the search would spend its time on the lists.
    extra, first = np.empty((k, k)), np.empty((k, k), np.int64)
    for pair in range(k * k):
        heapify(heaps[pair])
        extra[pair // k, pair % k], first[pair // k, pair % k] = heaps[pair][0]

    distance, source, movers = np.empty(k), np.empty(k, np.int64), np.empty(k, np.int64)
    while True:
        end = _shortest_path(extra, excess, prices, distance, source)
        if end < 0:
            return placed
        amount, j = -excess[end], end
        while source[j] >= 0:
            movers[j] = first[source[j], j]
            amount, j = min(amount, placed[movers[j], source[j]]), source[j]
        amount = min(amount, excess[j])
        excess[j] -= amount
        excess[end] += amount
        for j in range(k):
            prices[j] += max(distance[end] - distance[j], 0.0)
        while source[end] >= 0:
            i, left = movers[end], source[end]
            for j in range(0 if placed[i, end] else k):
                heap = heaps[end * k + j]
                heappush(heap, (costs[i, j] - costs[i, end], i))
                extra[end, j], first[end, j] = heap[0]
            placed[i, end] += amount
            placed[i, left] -= amount
            for j in range(0 if placed[i, left] else k):
                if first[left, j] == i:
                    heap = heaps[left * k + j]
                    while heap[0][1] >= 0 and not placed[heap[0][1], left]:
                        heappop(heap)
                    extra[left, j], first[left, j] = heap[0]
            end = left


@kernel
def _shortest_path(
    extra: Array, excess: Array, prices: Array, distance: Array, source: Array
) -> int:
    """Dijkstra's search from the clusters with too many rows to one with too few.

    Return that cluster, or -1 if there is none.
    """
    k, at = len(excess), -1
    is_open = np.ones(k, np.bool_)
    for j in range(k):
        distance[j], source[j] = np.inf, -1
        if excess[j] > 0:
            distance[j], at = 0.0, j
    while at >= 0 and excess[at] >= 0:
        is_open[at] = False
        base, least, nearest = distance[at] - prices[at], np.inf, -1
        for j in range(k):
            if is_open[j]:
                further = base + extra[at, j] + prices[j]
                if further < distance[j] and excess[j] <= 0:
                    distance[j], source[j] = further, at
                if distance[j] < least:
                    least, nearest = distance[j], j
        at = nearest
    return at
