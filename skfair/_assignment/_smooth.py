"""One pass of the smoothed priced rule.

A row with priced costs v spreads itself over the clusters as

    p = argmin  sum_j p[j] * v[j] + temperatures[j] / 2 * p[j]^2   over the simplex,

which is sparsemax. Unlike softmax it needs no exponential, and a row whose winner leads
by more than its temperature is exactly whole, so only the rows near a border cost work.
Each cluster has its own temperature, since an outlier's costs have another scale than
those of the bulk.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skfair._assignment._costs import Choice, Costs, choose, stored_entries
from skfair._data._rows import Chunk
from skfair._data._shares import Shares
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

#: Extra sums to take in the same pass, from a chunk, its costs and its shares.
Summary = Callable[[Chunk, Array, Shares], tuple[Any, ...]]


class SmoothPass(NamedTuple):
    """Sums over the rows at one table of prices."""

    counts: Array  # (n_groups, n_clusters)
    curvature: Array  # (n_groups, n_clusters, n_clusters): -d counts / d prices
    leads: Array  # (2, n_clusters): the leads of the rows that each wins; their weight
    value: float  # the smoothed priced cost
    hard_value: float  # the priced cost without smoothing
    n_split: int
    summary: tuple[Any, ...]


def smooth_pass(
    costs: Costs, prices: Array, temperatures: Array, summarize: Summary | None = None
) -> SmoothPass:
    """Assign all rows softly, and return what a Newton step needs."""
    sums = costs.total(partial(_smooth_chunk, prices, temperatures, summarize))
    return SmoothPass._make([*sums[:6], sums[6:]])


def _smooth_chunk(
    prices: Array,
    temperatures: Array,
    summarize: Summary | None,
    chunk: Chunk,
    costs: Array,
) -> tuple[Any, ...]:
    n_groups, n_clusters = prices.shape
    choice = choose(costs, chunk.groups, prices)
    tables = (
        np.zeros((n_groups, n_clusters)),
        np.zeros((n_groups, n_clusters, n_clusters)),
        np.zeros((2, n_clusters)),
    )
    shares = Shares.empty(costs.size)  # only the pages in use are ever touched
    is_sparse = sparse.issparse(costs)
    *sums, used = _spread(
        None if is_sparse else costs,
        stored_entries(costs) if is_sparse else None,
        chunk.groups,
        chunk.weights,
        prices,
        temperatures,
        choice,
        tables,
        shares,
    )
    if summarize is None:
        return *tables, *sums
    shares = Shares(*(field[:used] for field in shares))
    return *tables, *sums, *summarize(chunk, costs, shares)


@kernel
def _spread(
    dense: Array | None,
    entries: tuple[Array, Array, Array] | None,
    groups: Array,
    weights: Array,
    prices: Array,
    temperatures: Array,
    choice: Choice,
    tables: tuple[Array, Array, Array],
    shares: Shares,
) -> tuple[float, float, int, int]:
    n_clusters, n_rows = len(temperatures), len(groups)
    (labels, best, second), (counts, curvature, leads) = choice, tables
    out_rows, out_clusters, out_weights = shares
    near, gaps = np.empty(n_clusters + 1, np.int32), np.empty(n_clusters + 1)
    slopes = np.empty(n_clusters)
    for j in range(n_clusters):
        slopes[j] = 1 / temperatures[j]
    hard_value = smoothing = 0.0
    n_split = used = 0
    for i in range(n_rows):
        group, weight, label = groups[i], weights[i], labels[i]
        lead, reach = second[i] - best[i], temperatures[label]
        hard_value += weight * best[i]
        if lead < np.inf:
            leads[0, label] += weight * lead
            leads[1, label] += weight
        if not lead < reach:
            counts[group, label] += weight
            smoothing += weight * reach / 2
            out_rows[used], out_clusters[used], out_weights[used] = i, label, weight
            used += 1
            continue
        n_split += 1
        size = 0
        if dense is not None:
            for j in range(n_clusters):
                near[size], gaps[size] = j, dense[j, i] + prices[group, j] - best[i]
                size += gaps[size] < reach
        if entries is not None:
            starts, clusters, costs = entries
            for e in range(starts[i], starts[i + 1]):
                j = clusters[e]
                near[size], gaps[size] = j, costs[e] + prices[group, j] - best[i]
                size += gaps[size] < reach
        # Michelot's projection: drop the clusters above the level until none is.
        while True:
            level, total_slope = 1.0, 0.0
            for a in range(size):
                level += gaps[a] * slopes[near[a]]
                total_slope += slopes[near[a]]
            level /= total_slope
            kept = 0
            for a in range(size):
                near[kept], gaps[kept] = near[a], gaps[a]
                kept += gaps[a] <= level
            if kept == size:
                break
            size = kept
        for a in range(size):
            j = near[a]
            slope = weight * slopes[j]
            part = slope * (level - gaps[a])
            smoothing += part * (level + gaps[a]) / 2
            counts[group, j] += part
            out_rows[used], out_clusters[used], out_weights[used] = i, j, part
            used += 1
            curvature[group, j, j] += slope
            for b in range(size):
                curvature[group, j, near[b]] -= slope * slopes[near[b]] / total_slope
    return hard_value + smoothing, hard_value, n_split, used
