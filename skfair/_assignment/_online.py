"""Assign rows one by one, and keep the running totals near the bounds.

A row takes the cluster with room where its cost, plus the rise of a log barrier

    - scale[j] * sum_b (1 + GROWTH * sqrt(count[b, j])) * log(REACH - excess[b, j]),

is least. `excess` is the rows by which the totals so far miss bound b in cluster j, at
the shares that the groups have so far. The barrier's slope adds to its price, so
prices follow the stream when it drifts. `scale` is the mean cost of overruling a row on
that cluster, in the group where it is highest: a cluster of outliers, or one that lies
far from a group, needs far higher prices than the rest.
"""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from skfair._assignment._constraints import NOISE
from skfair._assignment._parameters import FOUR_FIFTHS, Request
from skfair._assignment._sets import ProtectedSets
from skfair._data._groups import Groups
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

# The barrier is all but infinite at a miss of this many rows.
_REACH = 2.9
# Counts wander by their square root, and a barrier that widens with it steers gently.
_GROWTH = 0.07
# Within this distance of its pole the logarithm goes on as a parabola.
_EDGE = 1e-6

# A row's loads are 1, and then its part in each set.
SIZE, FIRST_SET = 0, 1


class RunningBounds(NamedTuple):
    """A `Request` in terms of the loads, whatever the groups' shares turn out to be."""

    capacities: Array  # (n_loads, n_clusters)
    shares: Array  # (n_loads, 2): the least and the most, which are 0 and 1 if free
    kept: Array  # (n_loads,): 1 - delta, or 0 if the load is free of it
    ratios: Array  # (n_ratios,), each between all pairs of some loads
    of_rates: Array  # (n_ratios,): whether it compares selection rates, or else counts
    compared: Array  # (n_ratios, n_loads)
    family: Array  # (n_sets,): a set's share is of all the sets of its family

    @classmethod
    def of(cls, request: Request) -> RunningBounds:
        n_sets, unnamed = len(request.sets.labels), request.unnamed()
        n_loads, every = FIRST_SET + n_sets, np.ones(n_sets, bool)
        capacities = np.full((n_loads, request.n_clusters), np.inf)
        capacities[SIZE] = request.sizes()[1]
        for s, (_, most) in request.named_counts().items():
            capacities[FIRST_SET + s] = most
        shares, kept = np.tile([0.0, 1.0], (n_loads, 1)), np.zeros(n_loads)
        for s, pair in request.named_shares().items():
            shares[FIRST_SET + s] = pair
        if isinstance(request.delta, Real):
            kept[FIRST_SET:][unnamed] = 1 - float(request.delta)
        rules = [
            (ratio, of_rates, np.isin(np.arange(n_loads), FIRST_SET + own))
            for ratio, of_rates, among in [
                (request.is_default * FOUR_FIFTHS, True, unnamed),
                (request.min_impact_ratio, True, every),
                (request.min_balance, False, every),
            ]
            if ratio
            for own in request.sets.families(among)
        ]
        return cls(
            capacities,
            shares,
            kept,
            np.array([rule[0] for rule in rules], float),
            np.array([rule[1] for rule in rules], bool),
            np.array([rule[2] for rule in rules], bool).reshape(-1, n_loads),
            request.sets.family,
        )

    def violation(self, sums: Array) -> float:
        """The most rows by which these (n_clusters, n_loads) sums miss a bound."""
        totals = sums.sum(axis=0)
        worst = max(_weigh(self, totals, own, totals)[1] for own in sums)
        return worst if worst > NOISE else 0.0


def lower_limits(request: Request) -> list[str]:
    """The rules that a stream cannot keep, since it may end at any row."""
    limits: dict[str, Any] = {
        "size_min": request.sizes()[0],
        "the lower counts": [least for least, _ in request.named_counts().values()],
        "min_if_present": list(request.named_presence().values()),
    }
    return [name for name, values in limits.items() if np.any(values)]


def load_table(sets: ProtectedSets, groups: Groups) -> Array:
    """The loads of each group. A new combination is in its columns' `sets` alone."""
    found = ProtectedSets.of(groups.labels, groups.columns)
    members = dict(
        zip(zip(found.family, found.labels, strict=True), found.members, strict=True)
    )
    ours = [members[key] for key in zip(sets.family, sets.labels, strict=True)]
    return np.column_stack([np.ones(len(groups)), *ours])


@kernel
def assign_online(
    bounds: RunningBounds,
    costs: Array,
    kinds: Array,
    loads: Array,
    sums: Array,
    regrets: Array,
) -> Array:
    """Label the rows in turn, and add them to `sums` and `regrets`.

    Row i carries ``loads[kinds[i]]``. `regrets[j]` adds up the loads times how far
    the row's cost in cluster j is from that in its best other cluster. The labels end
    early at a row for which no cluster has room.
    """
    labels, totals = np.empty(len(costs), np.int32), sums.sum(axis=0)
    for i in range(len(costs)):
        row = loads[kinds[i]]
        totals += row
        first = second = np.inf
        for cost in costs[i]:
            first, second = min(first, cost), min(second, max(first, cost))
        least, labels[i] = np.inf, -1
        for j, cost in enumerate(costs[i]):
            regret = max(cost - first, second - cost) if second < np.inf else 0.0
            scale, has_room = 0.0, True
            for s, total in enumerate(totals):
                regrets[j, s] += regret * row[s]
                scale = max(scale, regrets[j, s] / total if total else 0.0)
                has_room &= sums[j, s] + row[s] <= bounds.capacities[s, j] + NOISE
            if has_room:
                cost += (scale or 1.0) * _weigh(bounds, totals, sums[j], row)[0]
                if cost < least:
                    least, labels[i] = cost, j
        if labels[i] < 0:
            return labels[:i]
        sums[labels[i]] += row
    return labels


@kernel
def _weigh(
    bounds: RunningBounds, totals: Array, sums: Array, row: Array
) -> tuple[float, float]:
    """The rise of a cluster's barrier if `row` joins, and the worst excess before."""
    rise = worst = 0.0
    wholes = np.zeros((bounds.family[-1] + 1, 3))
    for s, family in enumerate(bounds.family, FIRST_SET):
        for i, loads in enumerate((totals, sums, row)):
            wholes[family, i] += loads[s]
    for s, family in enumerate(bounds.family, FIRST_SET):
        (low, high), kept = bounds.shares[s], bounds.kept[s]
        all_known, known_here, row_known = wholes[family]
        if kept and totals[s]:
            low, high = totals[s] / all_known * kept, totals[s] / all_known / kept
        for share, sign in (low, -1.0), (high, 1.0):
            if (share > 0) if sign < 0 else (share < 1):
                excess = sign * (sums[s] - share * known_here)
                step = sign * (row[s] - share * row_known)
                rise, worst = rise + _rise(excess, step, sums[s]), max(worst, excess)

    for r, ratio in enumerate(bounds.ratios):
        compared, of_rates = bounds.compared[r], bounds.of_rates[r]
        for s in range(FIRST_SET, len(sums)):
            if not (compared[s] and row[s]):
                continue
            for other in range(FIRST_SET, len(sums)):
                is_met_later = other >= s and row[other] > 0
                if (
                    not compared[other]
                    or is_met_later
                    or (of_rates and not totals[other])
                ):
                    continue
                for a, b in (s, other), (other, s):
                    # With the weights, an excess is in the units of `Constraints`.
                    up, down = ratio, 1.0
                    if of_rates:
                        unit = ratio * totals[b] + totals[a]
                        up, down = ratio * totals[b] / unit, totals[a] / unit
                    excess = up * sums[a] - down * sums[b]
                    rise += _rise(
                        excess, up * row[a] - down * row[b], min(sums[a], sums[b])
                    )
                    worst = max(worst, excess)
    return rise, worst


@kernel
def _rise(excess: float, step: float, count: float) -> float:
    return (1 + _GROWTH * count**0.5) * (_barrier(excess + step) - _barrier(excess))


@kernel
def _barrier(excess: float) -> float:
    beyond = max(1 - (_REACH - excess) / _EDGE, 0.0)
    return beyond + beyond**2 / 2 - np.log(max(_REACH - excess, _EDGE))
