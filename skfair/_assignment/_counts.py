"""Local search for whole counts that meet the bounds, near fractional ones.

    minimise  cost(counts) + sum_bj penalties[b, j] * miss[b, j]

A move takes rows of one group from one cluster to another. At a local minimum the
penalties of the bounds still missed are raised (Morris, 1993), so the cheap repairs are
tried before the dear ones.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skfair._assignment._constraints import NOISE, Constraints, FlatBounds
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

# The local minima that the search may leave. Tables that it finds at all take far
# fewer.
_MOST_MINIMA = 300


class CountCosts(NamedTuple):
    """A convex model of what it costs to change each cell's count.

    Each row in a cell costs minus its price. The n-th row beyond the rounded
    `target` costs ``entry + (n - 1) * growth`` more, and likewise `exit` below it.
    """

    target: Array
    prices: Array
    entry: Array
    exit: Array
    growth: Array

    @classmethod
    def uniform(cls, target: Array) -> CountCosts:
        """Every row away from `target` costs the same."""
        zero, one = np.zeros_like(target), np.ones_like(target)
        return cls(target, zero, one, one, zero)


class _Table(NamedTuple):
    """The search's state, and the bounds that each group loads."""

    counts: Array
    sums: Array  # (n_bounds, n_clusters)
    levels: Array
    penalties: Array
    level_of: Array
    starts: Array
    bounds: Array
    loads: Array


def round_table(fractional: Array) -> Array:
    """Round each group's counts, keeping its total and, roughly, the cluster sizes."""
    counts = np.floor(fractional.clip(0) + 1e-7)
    owed = np.zeros(fractional.shape[1])
    for wanted, row in zip(fractional, counts, strict=True):
        owed += wanted - row
        is_whole = wanted - row < 1e-7
        lucky = np.lexsort((-owed, is_whole))[: round(wanted.sum() - row.sum())]
        row[lucky] += 1
        owed[lucky] -= 1
    return counts


def search_counts(
    start: Array,
    constraints: Constraints,
    costs: CountCosts,
    multipliers: Array | float = 0.0,
) -> Array | None:
    """Repair the rounded `start` until it meets the `constraints`, or give up.

    The penalties start above the relaxation's `multipliers`, below which it would pay
    to break a bound.
    """
    counts, by_group = round_table(start), sparse.csc_array(constraints.loads)
    usual = float(np.median(costs.entry + costs.growth)) or 1.0
    table = _Table(
        counts,
        constraints.sums(counts),
        np.zeros((constraints.n_levels, constraints.n_clusters)),
        np.full(constraints.floor.shape, usual) + 1.5 * np.abs(multipliers),
        constraints.level,
        by_group.indptr.astype(np.int64),
        by_group.indices.astype(np.int64),
        by_group.data,
    )
    found = _descend(constraints.flat, table, np.stack(costs, axis=-1), NOISE * usual)
    return counts if found else None


@kernel
def _descend(
    bounds: FlatBounds, table: _Table, costs: Array, least_gain: float
) -> bool:
    n_groups, n_clusters = table.counts.shape
    add, remove = np.empty((n_groups, n_clusters)), np.empty((n_groups, n_clusters))
    trial, stale = np.empty((2, n_groups)), np.ones(n_clusters, np.bool_)
    n_minima = 0
    # Under huge penalties rounding can make a circle of moves look like a descent.
    for _ in range(20 * (_MOST_MINIMA + add.size)):
        for j in range(n_clusters):
            if stale[j]:
                stale[j] = False
                _set_levels(bounds, table, j)
                _score(bounds, table, costs, j, 1.0, add[:, j])
                _score(bounds, table, costs, j, -1.0, remove[:, j])

        best, group, source, sink = 0.0, -1, 0, 0
        for g in range(n_groups):
            into = out_of = 0
            for j in range(n_clusters):
                into = j if add[g, j] < add[g, into] else into
                out_of = j if remove[g, j] < remove[g, out_of] else out_of
            # The best pair of distinct clusters holds one of these two.
            for j in range(2 * n_clusters):
                a, b = (j, into) if j < n_clusters else (out_of, j - n_clusters)
                change = remove[g, a] + add[g, b]
                noise = least_gain + NOISE * abs(add[g, b])
                if change < best and change < -noise and a != b:
                    best, group, source, sink = change, g, a, b

        if group >= 0:
            amount = 1.0
            while True:  # take twice the rows for as long as that pays in proportion
                _score(bounds, table, costs, sink, 2 * amount, trial.T[:, 0])
                _score(bounds, table, costs, source, -2 * amount, trial.T[:, 1])
                change = trial[0, group] + trial[1, group]
                if not change < 1.5 * best:
                    break
                best, amount = change, 2 * amount
            for j, rows in (source, -amount), (sink, amount):
                table.counts[group, j] += rows
                stale[j] = True
                for e in range(table.starts[group], table.starts[group + 1]):
                    table.sums[table.bounds[e], j] += table.loads[e] * rows
            continue

        n_minima, feasible = n_minima + 1, True
        for j in range(n_clusters):
            for b in range(len(table.sums)):
                level = table.levels[table.level_of[b], j]
                if _miss(bounds, b, j, table.sums[b, j], level):
                    # Uneven factors keep the search out of cycles.
                    table.penalties[b, j] *= 1.2 + (n_minima * 7 + j * 3 + b) % 11 / 20
                    stale[j], feasible = True, False
        if feasible or n_minima == _MOST_MINIMA:
            return feasible
    return False


@kernel
def _miss(bounds: FlatBounds, b: int, j: int, load: float, level: float) -> float:
    miss = max(
        bounds.low[b] * level + bounds.floor[b, j] - load,
        load - bounds.high[b] * level - bounds.ceiling[b, j],
    )
    return miss if miss > NOISE else 0.0


@kernel
def _set_levels(bounds: FlatBounds, table: _Table, j: int) -> None:
    """Put cluster j's free levels where their penalties are least, by bisection."""
    low, high, sums = bounds.low, bounds.high, table.sums
    table.levels[0, j] = sums[0, j]
    for level in range(1, len(table.levels)):
        own = range(bounds.level_starts[level], bounds.level_starts[level + 1])
        left, right = np.inf, 0.0
        for b in own:
            right = max(right, (sums[b, j] - bounds.ceiling[b, j]) / high[b])
            left = min(left, (sums[b, j] - bounds.floor[b, j]) / low[b])
        t = (left + right) / 2
        while left < t < right:
            slope, below, above = 0.0, left, right
            for b in own:
                fewest = (sums[b, j] - bounds.ceiling[b, j]) / high[b]
                most = (sums[b, j] - bounds.floor[b, j]) / low[b]
                slope += table.penalties[b, j] * (
                    low[b] * (t > most) - high[b] * (t < fewest)
                )
                for kink in fewest, most:
                    below = kink if below < kink <= t else below
                    above = kink if t <= kink < above else above
            left, right = (left, below) if slope > 0 else (above, right)
            t = (left + right) / 2
        table.levels[level, j] = t


@kernel
def _score(
    bounds: FlatBounds, table: _Table, costs: Array, j: int, rows: float, out: Array
) -> None:
    """The objective's change if each group in turn gained `rows` in cluster j."""
    sums, penalties, size = table.sums, table.penalties, table.levels[0, j]
    of_size = 0.0
    for b in range(bounds.level_starts[1]):
        after = _miss(bounds, b, j, sums[b, j], size + rows)
        of_size += penalties[b, j] * (after - _miss(bounds, b, j, sums[b, j], size))
    for g in range(len(out)):
        cell, count = costs[g, j], table.counts[g, j]
        change = of_size - cell[1] * rows
        for after, sign in (count + rows, 1.0), (count, -1.0):
            above = max(after - np.ceil(cell[0] - 1e-7), 0.0)
            below = max(np.floor(cell[0] + 1e-7) - after, 0.0)
            away = above + below
            change += sign * (
                cell[2] * above + cell[3] * below + cell[4] * away * (away - 1) / 2
            )
        for e in range(table.starts[g], table.starts[g + 1]):
            b = table.bounds[e]
            t = table.levels[table.level_of[b], j] if table.level_of[b] else size + rows
            after = _miss(bounds, b, j, sums[b, j] + table.loads[e] * rows, t)
            change += penalties[b, j] * (after - _miss(bounds, b, j, sums[b, j], t))
        out[g] = change if count + rows >= 0 else np.inf
