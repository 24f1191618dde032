"""Local search for a cheap placement of whole items that keeps every rule.

    minimise  the arcs' reduced costs + each bound's slack * its multiplier
              + each miss * its penalty

Without misses, that is the true cost less the relaxation's. Items move one at a time.
At a local minimum the penalties of the rules still missed are raised (Morris, 1993), so
an excess travels along the cheapest chain of moves. Once none is missed, all penalties
fall, and the search looks for a cheaper repair (Yagiura et al., 2004).
"""

from typing import NamedTuple

import numpy as np

from skfair._assignment._candidates import Candidates
from skfair._assignment._constraints import NOISE, Constraints
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

# The local minima that the search may leave, and those after its first success.
_MOST_MINIMA, _MOST_POLISHED = 1500, 150
# Each takes a few sweeps over the arcs, so with more arcs than this there are fewer.
_FEW_ARCS = 10_000
_RISE, _FALL = 1.3, 0.3

# All that is known of one bound in one cluster.
_BOUND = np.dtype(
    [
        (name, float)
        for name in (
            *("low", "high", "floor", "ceiling", "presence", "allowance"),
            *("multiplier", "miss_cost", "penalty"),
        )
    ]
)


class _Rivals(NamedTuple):
    """Item i cannot be with `items[starts[i]:starts[i + 1]]`, by these `pairs`."""

    starts: Array
    items: Array
    pairs: Array
    penalties: Array  # of each pair


def repair(
    candidates: Candidates,
    homes: Array,
    constraints: Constraints,
    allowance: Array,
    multipliers: Array,
    good_enough: float,
) -> Array | None:
    """Return the arc of each item, or None if every placement tried missed a rule.

    A bound may be missed by its `allowance`, but that costs as much as the dearest
    move. The search ends early at an objective that is `good_enough`.
    """
    loads, costs = candidates.loads, candidates.costs
    weights, owners = loads.sum(axis=1), candidates.owners
    rates = np.sort((costs / weights[owners].clip(1e-300))[costs > 0])
    # The first penalty pays for about one move for each cluster.
    first, dearest = 1.0, 1.0
    if len(rates := rates[rates > 1e-9 * rates.max(initial=0)]):
        first, dearest = rates[: constraints.n_clusters][-1], rates[-1]

    table = np.zeros(constraints.floor.T.shape, _BOUND)
    for name in "low", "high", "floor", "ceiling", "presence":
        table[name] = getattr(constraints, name).T
    table["allowance"], table["multiplier"] = allowance, multipliers.T
    table["miss_cost"], table["penalty"] = dearest * (allowance > 0), first

    ends = candidates.apart.ravel()
    order = np.argsort(ends, kind="stable")
    rivals = _Rivals(
        np.searchsorted(ends[order], np.arange(len(loads) + 1)),
        ends[order ^ 1],
        order // 2,
        np.full(len(candidates.apart), first),
    )
    # The items with the cheapest moves have the first say.
    away = costs.copy()
    away[homes] = np.inf
    leads = np.full(len(loads), np.inf)
    np.minimum.at(leads, owners, away - costs[homes][owners])
    arcs = homes.copy()
    found = _search(
        candidates.starts,
        candidates.clusters,
        costs,
        loads @ constraints.loads.T,
        np.argsort(leads, kind="stable"),
        rivals,
        table,
        constraints.flat.level_starts,
        constraints.sums(candidates.counts(homes)).T.copy(),
        arcs,
        good_enough,
        _MOST_MINIMA * _FEW_ARCS // np.clip(len(costs), _FEW_ARCS, 10 * _FEW_ARCS),
    )
    return arcs if found else None


@kernel
def _search(
    starts: Array,
    clusters: Array,
    costs: Array,
    loads: Array,
    order: Array,
    rivals: _Rivals,
    table: Array,
    levels: Array,
    sums: Array,
    best_arcs: Array,
    good_enough: float,
    last_minimum: int,
) -> bool:
    arcs, labels = best_arcs.copy(), clusters[best_arcs]
    n_clusters, n_bounds = table.shape
    trial, values = np.empty(n_bounds), np.empty(n_clusters)
    # A move is looked at again only if one of its clusters has changed since.
    clock, changed, seen = 1, np.ones(n_clusters, np.int64), np.zeros_like(arcs)
    for j in range(n_clusters):
        values[j] = _value(table[j], levels, sums[j], 1.0)[0]
    best, n_minima = np.inf, 0
    while n_minima < last_minimum:
        before = clock
        for i in order:
            home, since, seen[i] = labels[i], seen[i], clock
            gain, best_arc, leaving = 0.0, -1, np.nan
            for arc in range(starts[i], starts[i + 1]):
                j = clusters[arc]
                if j == home or max(changed[j], changed[home]) <= since:
                    continue
                # At best, the move takes both clusters' values to 0.
                stay = costs[arcs[i]] + _clashes(rivals, labels, i, home)
                most = stay - costs[arc] + values[home] + values[j]
                if most <= gain:
                    continue
                if np.isnan(leaving):
                    for b in range(n_bounds):
                        trial[b] = sums[home, b] - loads[i, b]
                    leaving = _value(table[home], levels, trial, 1.0)[0]
                if most - leaving <= gain:
                    continue
                for b in range(n_bounds):
                    trial[b] = sums[j, b] + loads[i, b]
                after = leaving + _value(table[j], levels, trial, 1.0)[0]
                after += _clashes(rivals, labels, i, j)
                if most - after > max(gain, 1e-9 * (after + costs[arc])):
                    gain, best_arc = most - after, arc
            if best_arc >= 0:
                clock += 1
                arcs[i], labels[i] = best_arc, clusters[best_arc]
                for j, sign in (home, -1.0), (labels[i], 1.0):
                    for b in range(n_bounds):
                        sums[j, b] += sign * loads[i, b]
                    values[j] = _value(table[j], levels, sums[j], 1.0)[0]
                    changed[j] = clock
        if clock > before:
            continue

        # Uneven factors keep the search out of cycles.
        n_minima, clock = n_minima + 1, clock + 1
        for j in range(n_clusters):
            rise = _RISE + (n_minima * 7 + j * 3) % 11 / 40
            if _value(table[j], levels, sums[j], rise)[1]:
                values[j], changed[j] = _value(table[j], levels, sums[j], 1.0)[0], clock
        for i in order:
            for e in range(rivals.starts[i], rivals.starts[i + 1]):
                if labels[rivals.items[e]] == labels[i] and i < rivals.items[e]:
                    rivals.penalties[rivals.pairs[e]] *= _RISE
                    changed[labels[i]] = clock
        if changed.max() == clock:
            continue

        objective = costs[arcs].sum() + values.sum()
        if objective < best:
            best, best_arcs[:] = objective, arcs
            last_minimum = min(last_minimum, n_minima + _MOST_POLISHED)
        if best <= good_enough:
            break
        for e in range(len(rivals.penalties)):
            rivals.penalties[e] *= _FALL
        for j in range(n_clusters):
            changed[j] = clock
            for b in range(n_bounds):
                table[j, b]["penalty"] *= _FALL
    return best < np.inf


@kernel
def _clashes(rivals: _Rivals, labels: Array, item: int, cluster: int) -> float:
    total = 0.0
    for e in range(rivals.starts[item], rivals.starts[item + 1]):
        if labels[rivals.items[e]] == cluster:
            total += rivals.penalties[rivals.pairs[e]]
    return total


@kernel
def _value(
    bounds: Array, levels: Array, sums: Array, rise: float
) -> tuple[float, bool]:
    """A cluster's part of the objective, and whether it misses any rule.

    The penalties of those that it misses are first multiplied by `rise`.
    """
    value, is_missed = 0.0, False
    for level in range(len(levels) - 1):
        t = sums[0]
        if level:
            t, most = _level_range(bounds, levels[level], levels[level + 1], sums, 0.0)
            if t == most:
                least, most = _level_range(
                    bounds, levels[level], levels[level + 1], sums, 1.0
                )
                t = min(max(t, least), most)
        for b in range(levels[level], levels[level + 1]):
            bound = bounds[b]
            over = sums[b] - bound["high"] * t - bound["ceiling"]
            under = bound["low"] * t + bound["floor"] - sums[b]
            if bound["multiplier"]:
                slack = -over if bound["multiplier"] > 0 else -under
                value += abs(bound["multiplier"]) * max(slack, 0.0)
            miss = max(over, under, min(sums[b], bound["presence"] - sums[b]))
            if miss > NOISE:
                value += bound["miss_cost"] * miss
            if miss > bound["allowance"] + NOISE:
                bound["penalty"] *= rise
                value += bound["penalty"] * (miss - bound["allowance"])
                is_missed = True
    return value, is_missed


@kernel
def _level_range(
    bounds: Array, first: int, end: int, sums: Array, leniency: float
) -> tuple[float, float]:
    """The levels at which these bounds hold, or else where the worst two miss alike."""
    least, most, high, low = -np.inf, np.inf, 0.0, 0.0
    for b in range(first, end):
        bound = bounds[b]
        allowance = leniency * bound["allowance"]
        if sums[b] - bound["ceiling"] - allowance > least * bound["high"]:
            high = bound["high"]
            least = (sums[b] - bound["ceiling"] - allowance) / high
        if sums[b] - bound["floor"] + allowance < most * bound["low"]:
            low = bound["low"]
            most = (sums[b] - bound["floor"] + allowance) / low
    if least > most:
        least = most = (least * high + most * low) / (high + low)
    return least, most
