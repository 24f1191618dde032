"""Decide, before any cost is looked at, which bounds whole rows can meet."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from skfair._assignment._constraints import NOISE, Constraints
from skfair._assignment._counts import CountCosts, search_counts
from skfair._assignment._tables import solve_table
from skfair._utils._typing import Array

# Less than one row, by more than rounding noise.
_UNDER_A_ROW = 1 - 1e-6
# The most cells for an integer program before a soft bound is given up, which must be
# quick, and before the fit is refused, which may take a second.
_FIRST_CELLS, _LAST_CELLS = 40, 250


class Feasible(NamedTuple):
    """A whole table of counts, which misses no bound by more than its `allowance`."""

    constraints: Constraints
    allowance: Array
    counts: Array

    @property
    def loose(self) -> Constraints:
        return self.constraints.loosened(self.allowance)


def find_feasible(constraints: Constraints) -> Feasible | None:
    """Fit the rows into non-empty clusters, with as few bounds missed as can be.

    Soft bounds are given up for the rarest sets first. None means that no table was
    found for the other bounds.
    """
    constraints = constraints.nonempty()
    even, rare = constraints.even_split(), too_rare(constraints)
    if constraints.violation(even) or (rare & ~constraints.soft).any():
        return None
    allowances, found = _allowances(constraints, int(rare.sum())), {}

    def fits(position: int) -> bool:
        loose = constraints.loosened(allowances[position])
        counts = search_counts(even, loose, CountCosts.uniform(even))
        is_last = position == len(allowances) - 1
        if counts is None and (is_last or position == 0):
            counts = solve_table(loose, _LAST_CELLS if is_last else _FIRST_CELLS)
        if counts is not None:
            found[position] = counts
        return counts is not None

    first = 0 if fits(0) else bisect_left(range(len(allowances)), True, 1, key=fits)
    if first == len(allowances):
        return None
    return Feasible(constraints, allowances[first], found[first])


def find_feasible_within(constraints: Constraints, sizes: Array) -> Feasible | None:
    """Like `find_feasible`, when clusters may be empty and the relaxation has `sizes`.

    A soft bound is missed by less than a row rather than give up a cluster that is in
    use; the other bounds close as many clusters as they must.
    """
    by_size = np.argsort(-sizes, kind="stable")
    fewest = fewest_clusters(constraints)
    n_open = max(int((sizes > 0.5).sum()), fewest)
    while (found := find_feasible(constraints.for_clusters(by_size[:n_open]))) is None:
        if n_open == fewest:
            return None
        n_open = max(fewest, n_open * 3 // 4)
    counts = np.zeros((len(constraints.totals), len(sizes)))
    counts[:, by_size[:n_open]] = found.counts
    return Feasible(constraints, found.allowance, counts)


def fewest_clusters(constraints: Constraints) -> int:
    """The clusters that must be in use."""
    if (constraints.floor[0] > 0).any():
        return constraints.n_clusters
    needed = np.ceil(constraints.totals.sum() / constraints.ceiling[0].max())
    return int(np.clip(needed, 1, constraints.n_clusters))


def tightened(feasible: Feasible) -> Constraints:
    """The relaxation that is nearest to what whole rows will do.

    Sets with fewer rows than there are clusters are left to the rounding. A cluster is
    large enough for a row of each other set, which grows one of outliers.
    """
    constraints = feasible.constraints
    used, low, level = ~too_rare(constraints), constraints.low, constraints.level
    kept = _needs_a_row(constraints) & (feasible.allowance == 0)
    # A row of a kept set takes a level of 1 / high, and that level takes rows of the
    # rest.
    rows_per_level = np.r_[1, np.bincount(level, low * kept)[1:]][level]
    smallest = (rows_per_level[kept] / constraints.high[kept]).max(initial=1)
    is_single = np.count_nonzero(constraints.loads, axis=1) == 1
    present = int(constraints.loads[used & is_single & (low > 0)].any(axis=0).sum())
    average = int(constraints.totals.sum()) // constraints.n_clusters
    return constraints.select(used).nonempty(
        min(max(np.ceil(smallest - NOISE), present), average)
    )


def _needs_a_row(constraints: Constraints) -> Array:
    return (constraints.low > 0) & np.isfinite(constraints.floor).all(axis=1)


def too_rare(constraints: Constraints) -> Array:
    """The bounds that need a row in every cluster, from a set that has fewer."""
    totals = constraints.loads @ constraints.totals
    return _needs_a_row(constraints) & (totals < constraints.n_clusters)


def _allowances(constraints: Constraints, n_rare: int) -> list[Array]:
    """The misses to allow each bound, from the least."""
    soft, totals = constraints.soft, constraints.loads @ constraints.totals
    rank = np.argsort(np.argsort(np.where(soft, totals, np.inf), kind="stable"))
    allowances = [_UNDER_A_ROW * (rank < n_rare)]
    # If that fails, a bound that spans less than a row goes too: it allows so few sizes
    # that the clusters could not follow the data. Rounding keeps it where it can.
    least, most = constraints.intervals(constraints.levels(constraints.even_split()))
    first = rank[soft & (most - least < 1).any(axis=1)].max(initial=n_rare) + 1
    allowances += [_UNDER_A_ROW * (rank < n) for n in range(first, soft.sum() + 1)]
    # Each further set that a row is in may add up to two rows (Beck and Fiala, 1981).
    depth = int(np.count_nonzero(constraints.loads[soft], axis=0).max())
    return allowances + [
        (rows + _UNDER_A_ROW) * soft for rows in range(1, 2 * depth - 1)
    ]
