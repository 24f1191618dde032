"""One pass of the smoothed priced rule.

A row with priced costs v spreads itself over the clusters as

    p = argmin  p . v + temperature / 2 * (|p|^2 - 1)   over the simplex,

which is sparsemax. Unlike softmax it needs no exponential, and a row whose winner
leads by more than the temperature is exactly whole, so only the close calls cost work.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skfair._assignment._costs import Costs, choose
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
    value: float  # the smoothed priced cost
    hard_value: float  # the priced cost without smoothing
    n_split: int
    summary: tuple[Any, ...]


def smooth_pass(
    costs: Costs, prices: Array, temperature: float, summarize: Summary | None = None
) -> SmoothPass:
    """Assign all rows softly, and return what a Newton step needs."""
    run = partial(_smooth_chunk, prices, temperature, summarize)
    counts, curvature, value, hard_value, n_split, *summary = costs.total(run)
    return SmoothPass(counts, curvature, value, hard_value, n_split, tuple(summary))


def _smooth_chunk(
    prices: Array,
    temperature: float,
    summarize: Summary | None,
    chunk: Chunk,
    costs: Array,
) -> tuple[Any, ...]:
    n_groups, n_clusters = prices.shape
    labels, best, second = choose(costs, chunk.groups, prices)
    counts = np.zeros((n_groups, n_clusters))
    curvature = np.zeros((n_groups, n_clusters, n_clusters))
    n_close = np.count_nonzero(second - best < temperature)
    shares = Shares.empty(len(labels) + (n_clusters - 1) * n_close)
    *sums, used = _spread(
        costs, chunk.groups, chunk.weights, prices, temperature,
        labels, best, second, counts, curvature, *shares,
    )  # fmt: skip
    if summarize is None:
        return counts, curvature, *sums
    shares = Shares(*(field[:used] for field in shares))
    return counts, curvature, *sums, *summarize(chunk, costs, shares)


@kernel
def _spread(
    costs: Array,
    groups: Array,
    weights: Array,
    prices: Array,
    temperature: float,
    labels: Array,
    best: Array,
    second: Array,
    counts: Array,
    curvature: Array,
    out_rows: Array,
    out_clusters: Array,
    out_weights: Array,
) -> tuple[float, float, int, int]:
    n_clusters, n_rows = costs.shape
    near, gaps = np.empty(n_clusters + 1, np.int32), np.empty(n_clusters + 1)
    hard_value = smoothing = 0.0
    n_split = used = 0
    for i in range(n_rows):
        group, weight = groups[i], weights[i]
        hard_value += weight * best[i]
        if not second[i] - best[i] < temperature:
            counts[group, labels[i]] += weight
            out_rows[used], out_clusters[used], out_weights[used] = i, labels[i], weight
            used += 1
            continue
        n_split += 1
        size = 0
        for j in range(n_clusters):
            near[size], gaps[size] = j, costs[j, i] + prices[group, j] - best[i]
            size += gaps[size] < temperature
        # Michelot's projection: drop the clusters above the level until none is.
        while True:
            level = temperature
            for a in range(size):
                level += gaps[a]
            level /= size
            kept = 0
            for a in range(size):
                near[kept], gaps[kept] = near[a], gaps[a]
                kept += gaps[a] <= level
            if kept == size:
                break
            size = kept
        slope = weight / temperature
        smoothing -= weight * temperature / 2
        for a in range(size):
            j, part = near[a], slope * (level - gaps[a])
            smoothing += part * (level + gaps[a]) / 2
            counts[group, j] += part
            out_rows[used], out_clusters[used], out_weights[used] = i, j, part
            used += 1
            curvature[group, j, j] += slope
            for b in range(size):
                curvature[group, j, near[b]] -= slope / size
    return hard_value + smoothing, hard_value, n_split, used
