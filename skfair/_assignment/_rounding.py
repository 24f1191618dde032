"""From the relaxation's optimum to whole rows: first the counts, then who moves."""

import numpy as np

from skfair._assignment._constraints import Constraints
from skfair._assignment._counts import CountCosts, search_counts
from skfair._assignment._dual import Dual
from skfair._assignment._feasibility import Feasible, too_rare
from skfair._assignment._relaxation import RestrictedLP
from skfair._assignment._tables import (
    allowed_levels,
    least_miss,
    whole_limits,
)
from skfair._assignment._working_set import WorkingSet
from skfair._utils._typing import Array

# The rows that the simplex moves in about the time of a descent, beyond one for a cell.
_MOST_MOVED = 300


def whole_counts(
    feasible: Feasible, rows: WorkingSet, fractional: Array, dual: Dual, prices: Array
) -> Array:
    """Return a cheap whole table near `fractional`, within the allowance.

    The rows stand where `prices` put them. Those are the `dual`'s, but for a pull.
    """
    loose, multipliers = feasible.loose, dual.variables
    if len(multipliers) < len(loose.level):
        multipliers = np.zeros(loose.floor.shape)
        multipliers[~too_rare(loose)] = dual.variables
    costs = _count_costs(rows, fractional, prices)._replace(prices=dual.prices)
    counts = search_counts(fractional, loose, costs, multipliers)
    # The model of costs holds only for the rows next in line.
    if counts is None or np.abs(counts - fractional).max() > _MOST_MOVED:
        counts = _toward_feasible(loose, fractional, feasible.counts)
    if feasible.constraints.violation(counts):
        return least_miss(feasible.constraints, feasible.allowance, counts)
    return counts


def distant_rounding(feasible: Feasible, fractional: Array) -> Array | None:
    """A whole table for roughly these counts, if the nearest has quite other sizes."""
    loose = feasible.loose
    fractional = fractional * (loose.totals / fractional.sum(axis=1))[:, None]
    counts = _toward_feasible(loose, fractional, feasible.counts)
    moved = np.abs((counts - fractional).sum(axis=0)).sum() / 2
    return counts if moved > _MOST_MOVED + fractional.size else None


def place_rows(
    feasible: Feasible,
    rows: WorkingSet,
    counts: Array,
    prices: Array,
    reach: float = np.inf,
) -> tuple[Array, Array]:
    """Return the cheapest placement that is as fair as `counts`, and its prices.

    With the levels of `counts` fixed, each cell is free within an interval, of which
    it may use `reach` rows either way.
    """
    constraints = feasible.constraints
    fewest = most = np.vstack([counts, counts.sum(axis=0)])
    if not constraints.overlaps:
        levels = allowed_levels(constraints, feasible.loose, counts)
        low, high = whole_limits(constraints, levels)
        low, high = low.clip(fewest - reach), high.clip(max=most + reach)
        fewest, most = np.where(
            low <= high, [fewest.clip(max=low), most.clip(high)], most
        )
    return RestrictedLP(rows, prices).transport(fewest, most)


def _toward_feasible(
    constraints: Constraints, fractional: Array, known: Array
) -> Array:
    """The first whole table found on the way from `fractional` to a `known` one.

    The bounds are convex, so that way stays within them, and small clusters gain room.
    """
    ranks = np.argsort(np.argsort(fractional.sum(axis=0), kind="stable"))
    known = known[:, np.argsort(known.sum(axis=0), kind="stable")[ranks]]
    pull = 1 / known.sum(axis=0).max()
    while pull < 1:
        start = fractional + pull * (known - fractional)
        counts = search_counts(start, constraints, CountCosts.uniform(start))
        if counts is not None:
            return counts
        pull *= 3
    return known


def _count_costs(rows: WorkingSet, fractional: Array, prices: Array) -> CountCosts:
    """Model the cost of changing each count by the rows next in line."""
    gaps = rows.reduced_costs(prices)
    blocks, labels = np.arange(len(rows)), gaps.argmin(axis=1)
    gaps[blocks, labels] = np.inf
    leads = gaps.min(axis=1)
    tie = 1e-9 * np.median(leads)
    # A lone tied row is already counted by rounding its cells up or down.
    gaps[(gaps <= tie) & (rows.sizes == 1)[:, None]] = np.inf
    unknown = leads.max()
    entry, leave = np.full(prices.shape, np.inf), np.full(prices.shape, np.inf)
    np.minimum.at(entry, rows.groups, gaps)
    np.minimum.at(leave, (rows.groups, labels), gaps.min(axis=1))
    entry, leave = (np.where(np.isinf(gap), unknown, gap) for gap in (entry, leave))
    # Rows come at roughly the spacing of the first; a far cell's first gap is no guide.
    growth = np.minimum(np.minimum(entry, leave), np.median(entry, axis=1)[:, None])
    return CountCosts(fractional, prices, entry, leave, growth)
