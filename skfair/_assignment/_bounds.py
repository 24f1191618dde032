"""Hard bounds as the coupling of the dual: its Newton step is a quadratic program.

    maximise    counts . d  -  d' (curvature + damping) d / 2  -  support(multipliers)

where d is the change of prices. Coordinate ascent solves it one cluster at a time,
which uses the Hessian's sparse blocks as they are, and takes no harm from redundant
bounds.
"""

from typing import NamedTuple

import numpy as np

from skfair._assignment._constraints import Constraints, FlatBounds
from skfair._assignment._dual import Dual, Model
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

# The sweeps end when their steps have shrunk by this factor; the next pass corrects
# more. A guess is fitted exactly, since it can be far larger than the temperature.
_PRECISION, _GUESS_PRECISION = 1e-2, 1e-8
_MOST_SWEEPS, _GUESS_SWEEPS = 30, 100
# A change of price that all clusters share moves no row, so this much of it is
# undamped.
_UNDAMPED = 0.999


class Bounds(NamedTuple):
    """A `Coupling` whose dual variables are the multipliers of `constraints`."""

    constraints: Constraints

    def adopt(self, prices: Array) -> Dual:
        limits = self.constraints.flat
        dual = Dual(np.zeros_like(prices), np.zeros(limits.floor.shape))
        if not prices.any():
            return dual
        # A least-squares fit is the Newton step of uncoupled clusters with no limits.
        cone = limits._replace(
            floor=np.where(np.isinf(limits.floor), limits.floor, 0),
            ceiling=np.where(np.isinf(limits.ceiling), limits.ceiling, 0),
        )
        weights = self.constraints.totals[:, None].clip(1) + dual.prices
        flat = np.zeros((*prices.shape, prices.shape[1]))
        model = Model(weights * prices, flat, weights)
        _ascend(cone, model, *dual, _GUESS_PRECISION, _GUESS_SWEEPS, 0.0)
        return dual

    def maximize(self, dual: Dual, model: Model) -> tuple[Dual, Array]:
        moved = Dual(dual.prices.copy(), dual.variables.copy())
        return moved, _ascend(
            self.constraints.flat, model, *moved, _PRECISION, _MOST_SWEEPS, _UNDAMPED
        )

    def favors(self, totals: Array) -> bool:
        return True

    def of_counts(self, counts: Array) -> float:
        return 0.0

    def conjugate(self, dual: Dual) -> float:
        return self.constraints.support(dual.variables)

    def charge(self, before: Dual, after: Dual) -> float:
        return self.conjugate(after) - self.conjugate(before)


@kernel
def _ascend(
    bounds: FlatBounds,
    model: Model,
    prices: Array,
    multipliers: Array,
    precision: float,
    most_sweeps: int,
    undamped: float,
) -> Array:
    """Move `prices` and `multipliers` to the model's optimum; return its counts."""
    curvature, damping = model.curvature, model.damping
    n_groups, n_clusters = prices.shape
    counts, expected = model.counts.copy(), model.counts.copy()
    neighbors = np.empty(curvature.shape, np.uint16)
    n_neighbors = np.zeros(prices.shape, np.int64)
    for g in range(n_groups):
        for j in range(n_clusters):
            for other in range(n_clusters):
                neighbors[g, j, n_neighbors[g, j]] = other
                n_neighbors[g, j] += curvature[g, j, other] != 0

    own, stiffness = np.empty(n_groups), np.empty(n_groups)
    moved, scratch = np.empty(n_groups), np.empty((2, len(multipliers)))
    drift, shared = np.zeros(n_groups), undamped * damping[0] / damping[0].sum()
    first = 0.0
    for sweep in range(most_sweeps):
        progress = 0.0
        for j in range(n_clusters):
            for g in range(n_groups):
                own[g], moved[g] = counts[g, j] + damping[g, j] * drift[g], 0.0
                stiffness[g] = curvature[g, j, j] + damping[g, j] * (1 - shared[j])
            for level in range(1, len(bounds.level_starts) - 1):
                _meet_ratio(
                    bounds, level, j, own, stiffness, multipliers, moved, scratch
                )
            _meet_shares(bounds, j, own, stiffness, multipliers, moved)
            for g in range(n_groups):
                expected[g, j] = (
                    counts[g, j] + damping[g, j] * drift[g] - stiffness[g] * moved[g]
                )
                drift[g] += shared[j] * moved[g]
                if moved[g] == 0:
                    continue
                progress += stiffness[g] * abs(moved[g])
                prices[g, j] += moved[g]
                counts[g, j] -= damping[g, j] * moved[g]
                for n in range(n_neighbors[g, j]):
                    other = neighbors[g, j, n]
                    counts[g, other] -= curvature[g, j, other] * moved[g]
        first = progress if sweep == 0 else first
        if progress <= precision * first + 1e-5:
            break
    return expected


@kernel
def _meet_ratio(
    bounds: FlatBounds,
    level: int,
    j: int,
    counts: Array,
    stiffness: Array,
    multipliers: Array,
    moved: Array,
    scratch: Array,
) -> None:
    """Set all the multipliers of one free level in cluster j, by finding that level."""
    starts, groups, loads, low, high, floor, ceiling, level_starts = bounds
    own = range(level_starts[level], level_starts[level + 1])
    least, most = 0.0, np.inf
    for b in own:
        free = resistance = 0.0
        for e in range(starts[b], starts[b + 1]):
            free += loads[e] * counts[groups[e]]
            # Not squared: that bounds the coupling of groups that load several bounds.
            resistance += loads[e] * stiffness[groups[e]]
        free += resistance * multipliers[b, j]
        scratch[0, b], scratch[1, b] = free, 1 / resistance
        least = max(least, (free - ceiling[b, j]) / high[b])
        most = min(most, (free - floor[b, j]) / low[b])

    # The pull on the level is piecewise linear, and falls: Newton's method in a
    # bracket.
    t, left, right = least, max(most, 0.0), least
    while left < right:
        pull = slope = 0.0
        for b in own:
            over = max(scratch[0, b] - high[b] * t - ceiling[b, j], 0.0)
            under = max(low[b] * t + floor[b, j] - scratch[0, b], 0.0)
            pull += (high[b] * over - low[b] * under) * scratch[1, b]
            slope += (high[b] ** 2 * (over > 0) + low[b] ** 2 * (under > 0)) * scratch[
                1, b
            ]
        if abs(pull) <= 1e-13 * slope * right or right - left <= 1e-13 * least:
            break
        left, right = (t, right) if pull > 0 else (left, t)
        t += pull / slope
        t = t if left < t < right else (left + right) / 2

    for b in own:
        over = max(scratch[0, b] - high[b] * t - ceiling[b, j], 0.0)
        under = max(low[b] * t + floor[b, j] - scratch[0, b], 0.0)
        new = 0.0 if least <= most else (over - under) * scratch[1, b]
        step, multipliers[b, j] = new - multipliers[b, j], new
        for e in range(starts[b], starts[b + 1]):
            moved[groups[e]] += loads[e] * step
            counts[groups[e]] -= loads[e] * step * stiffness[groups[e]]


@kernel
def _meet_shares(
    bounds: FlatBounds,
    j: int,
    counts: Array,
    stiffness: Array,
    multipliers: Array,
    moved: Array,
) -> None:
    """Set, one by one, the multipliers of the bounds on cluster j's shares and size."""
    starts, groups, loads, low, high, floor, ceiling, level_starts = bounds
    # A share's multiplier gives all groups a rebate, which is summed and paid at the
    # end.
    size = total = rebate = 0.0
    for g in range(len(counts)):
        size, total = size + counts[g], total + stiffness[g]
    for b in range(level_starts[1]):
        load = first = second = 0.0
        for e in range(starts[b], starts[b + 1]):
            load += loads[e] * counts[groups[e]]
            first += loads[e] * stiffness[groups[e]]
            second += loads[e] ** 2 * stiffness[groups[e]]
        old = multipliers[b, j]
        old_rebate = old * (high[b] if old > 0 else low[b])
        load += (rebate - old_rebate) * first + old * second
        size += old * first - old_rebate * total
        over = load - high[b] * size - ceiling[b, j]
        under = low[b] * size + floor[b, j] - load
        share = high[b] if over > under else low[b]
        resistance = second - 2 * share * first + share**2 * total
        new = max(over, under, 0.0) / resistance if resistance > 0 else 0.0
        multipliers[b, j] = new = new if over > under else -new
        rebate += new * share - old_rebate
        size -= new * (first - share * total)
        for e in range(starts[b], starts[b + 1]):
            moved[groups[e]] += loads[e] * (new - old)
            counts[groups[e]] -= loads[e] * (new - old) * stiffness[groups[e]]
    for g in range(len(counts)):
        moved[g] -= rebate
