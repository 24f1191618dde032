"""Find a whole-number table of counts that meets the bounds, near a fractional one."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skfair._assignment._bounds import NOISE
from skfair._assignment._highs import (
    add_columns,
    add_rows,
    new_integer_model,
    per_cluster,
    run,
)
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

_MOST_INTEGER_CELLS = 250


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
    def uniform(cls, target: Array) -> "CountCosts":
        """Every row away from `target` costs the same."""
        zero, one = np.zeros_like(target), np.ones_like(target)
        return cls(target, zero, one, one, zero)


def round_table(fractional: Array) -> Array:
    """Round each group's counts, keeping its total and, roughly, the cluster sizes."""
    counts = np.floor(fractional.clip(0) + 1e-7).astype(np.int64)
    owed = np.zeros(fractional.shape[1])
    for wanted, row in zip(fractional, counts, strict=True):
        owed += wanted - row
        is_whole = wanted - row < 1e-7
        lucky = np.lexsort((-owed, is_whole))[: round(wanted.sum()) - row.sum()]
        row[lucky] += 1
        owed[lucky] -= 1
    return counts


def search_counts(
    start: Array,
    matrix: Array,
    limit: Array,
    costs: CountCosts,
    multipliers: Array | float = 0.0,
) -> Array | None:
    """Repair the rounded `start` until ``matrix @ counts <= limit``, or give up.

    A local search moves rows of one group between two clusters while that lowers
    the cost plus a penalty on each miss. When stuck it raises the penalties of the
    bounds still missed, so the cheap repairs are tried before the dear ones. They start
    above the LP's `multipliers`, below which it would pay to break a bound.
    """
    counts = round_table(start)
    floor = np.median(costs.entry + costs.growth) or 1.0
    penalties = np.full((len(limit), start.shape[1]), floor) + 1.5 * multipliers
    max_steps = 4000 + 20 * counts.size
    found = _repair(
        counts, matrix, matrix @ counts - limit[:, None], np.stack(costs, axis=-1),
        penalties, 1e-9 * floor, max_steps,
    )  # fmt: skip
    return counts if found else None


def solve_counts(target: Array, matrix: Array, limit: Array) -> Array | None:
    """Decide by integer programming a small table on which the search gave up."""
    n_groups, n_clusters = target.shape
    n_cells = target.size
    if n_cells > _MOST_INTEGER_CELLS:
        return None
    model = new_integer_model()
    add_columns(model, np.r_[np.zeros(n_cells), np.ones(n_cells)], 0, np.inf)
    model.setInteger(list(range(n_cells)))
    totals = target.sum(axis=1).round()
    by_group = sparse.kron(sparse.eye_array(n_groups), np.ones((1, n_clusters)))
    add_rows(model, by_group, totals, totals)
    add_rows(model, per_cluster(matrix, n_clusters), -np.inf, limit.repeat(n_clusters))
    cell = sparse.eye_array(n_cells)
    add_rows(model, sparse.hstack([cell, -cell]), -np.inf, target.ravel())
    run(model)
    solution = model.getSolution()
    if not solution.value_valid:
        return None
    counts = np.round(solution.col_value[:n_cells]).reshape(target.shape)
    holds = (matrix @ counts - limit[:, None] <= NOISE).all()
    return counts.astype(np.int64) if holds else None


@kernel
def _change_score(
    counts: Array,
    matrix: Array,
    excess: Array,
    costs: Array,
    penalties: Array,
    group: int,
    cluster: int,
    amount: int,
) -> float:
    """How cost plus penalties change when one cell gains `amount` rows."""
    if counts[group, cluster] + amount < 0:
        return np.inf
    cell = costs[group, cluster]
    target, price, entry, leave, growth = cell[0], cell[1], cell[2], cell[3], cell[4]
    score = -price * amount
    for after in range(2):
        count = counts[group, cluster] + after * amount
        above = max(count - np.ceil(target - 1e-7), 0.0)
        below = max(np.floor(target + 1e-7) - count, 0.0)
        away = above + below
        cost = entry * above + leave * below + growth * away * (away - 1) / 2
        score += cost if after else -cost
    for r in range(len(excess)):
        old = excess[r, cluster]
        new = old + matrix[r, group] * amount
        miss = (new if new > NOISE else 0.0) - (old if old > NOISE else 0.0)
        score += penalties[r, cluster] * miss
    return score


@kernel
def _repair(
    counts: Array,
    matrix: Array,
    excess: Array,
    costs: Array,
    penalties: Array,
    least_gain: float,
    max_steps: int,
) -> bool:
    n_groups, n_clusters = counts.shape
    state = (counts, matrix, excess, costs, penalties)
    add, remove = np.empty(counts.shape), np.empty(counts.shape)
    stale = np.ones(n_clusters, np.bool_)
    one = n_clusters // n_clusters  # not a literal, which would compile twice
    for step in range(max_steps + 1):
        for j in range(n_clusters):
            if stale[j]:
                stale[j] = False
                for g in range(n_groups):
                    add[g, j] = _change_score(*state, g, j, one)
                    remove[g, j] = _change_score(*state, g, j, -one)

        best, group, source, sink = -least_gain, -one, -one, -one
        for g in range(n_groups):
            into = out_of = one - 1
            for j in range(n_clusters):
                into = j if add[g, j] < add[g, into] else into
                out_of = j if remove[g, j] < remove[g, out_of] else out_of
            # The best pair of distinct clusters holds one of these two.
            for j in range(n_clusters):
                if j != into and remove[g, j] + add[g, into] < best:
                    best, group, source, sink = remove[g, j] + add[g, into], g, j, into
                if j != out_of and remove[g, out_of] + add[g, j] < best:
                    best, group = remove[g, out_of] + add[g, j], g
                    source, sink = out_of, j

        if group >= 0 and step < max_steps:
            amount = one
            while True:
                score = _change_score(*state, group, sink, 2 * amount)
                score += _change_score(*state, group, source, -2 * amount)
                if not score < 1.5 * best:
                    break
                best, amount = score, 2 * amount
            counts[group, source] -= amount
            counts[group, sink] += amount
            for r in range(len(excess)):
                excess[r, source] -= matrix[r, group] * amount
                excess[r, sink] += matrix[r, group] * amount
            stale[source] = stale[sink] = True
            continue

        feasible = True
        for j in range(n_clusters):
            for r in range(len(excess)):
                if excess[r, j] > NOISE:
                    # Uneven factors keep the search out of cycles.
                    penalties[r, j] *= 1.2 + (step * 7 + j * 3 + r) % 11 / 20
                    stale[j], feasible = True, False
                    if penalties[r, j] > 1e200 * least_gain:
                        return False
        if feasible:
            return True
    return False
