"""Decide, before any cost is looked at, what whole rows allow."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skfair._assignment._bounds import NOISE, Bounds
from skfair._assignment._counts import CountCosts, search_counts, solve_counts
from skfair._assignment._sizes import solve_sizes
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

_ALMOST = 1 - 1e-6


class Room(NamedTuple):
    """Bounds that whole rows can meet.

    `limit` replaces the limits of the inequalities: it is looser for the shares
    under ``delta`` that leave no room. `witness` is a table of counts that meets it.
    """

    bounds: Bounds
    limit: Array
    witness: Array


def find_room(bounds: Bounds, n_clusters: int, *, quick: bool = False) -> Room | None:
    """Fit the rows into `n_clusters` non-empty clusters, missing as little as can be.

    The returned bounds also have the smallest size that a fair cluster can have,
    which makes the fractional problem grow a cluster of outliers. None means that
    the bounds which were set explicitly cannot hold. `quick` skips the integer program.
    """
    totals = bounds.totals
    even = np.repeat(totals[:, None] / n_clusters, n_clusters, axis=1)
    if totals.sum() < n_clusters or not fits_fractionally(bounds, n_clusters):
        return None
    class_totals = bounds.classes.members @ totals
    needed = (bounds.low > 0) | (bounds.min_balance > 0)
    too_rare = needed & (class_totals < n_clusters)
    if too_rare.any() and (bounds.min_balance or not bounds.from_delta[too_rare].all()):
        return None
    average = int(totals.sum()) // n_clusters
    for allowance in _allowances(bounds, class_totals, too_rare):
        exact = allowance == 0
        smallest = _smallest_size(
            np.where(exact, bounds.low, 0), np.where(exact, bounds.high, 1),
            bounds.classes.column, max(bounds.size_min, 1), average,
        )  # fmt: skip
        if smallest > average:
            continue
        if bounds.min_balance or not exact.all():
            present = np.bincount(bounds.classes.column, ~too_rare).max()
            smallest = max(smallest, min(int(present), average))
        sized = replace(bounds, size_min=smallest)
        matrix, limit = sized.inequalities.matrix, loosen(sized, allowance)
        witness = search_counts(even, matrix, limit, CountCosts.uniform(even))
        # Once a count must miss, a room that only a solver finds is not worth its cost:
        # it allows so few sizes that the clusters can hardly follow the data.
        optional = _is_soft(bounds) & ~too_rare
        is_partial = exact[optional].any() and not exact[optional].all()
        if witness is None and not quick and not is_partial:
            if bounds.min_balance or bounds.classes.column.any():
                witness = solve_counts(even, matrix, limit)
            else:
                witness = solve_sizes(sized, allowance, n_clusters)
        if witness is not None:
            return Room(sized, limit, witness)
    return None


def find_room_within(bounds: Bounds, sizes: Array) -> Room | None:
    """Like `find_room`, when clusters may be empty and the LP gave them `sizes`.

    A share under ``delta`` is missed by less than a row rather than give up a
    cluster that is in use; explicit bounds close as many clusters as they must.
    """
    by_size = np.argsort(-sizes, kind="stable")
    fewest = -(-int(bounds.totals.sum()) // (bounds.size_max or 2**62))
    n_open = max(int((sizes > 0.5).sum()), fewest)
    while (room := find_room(bounds, n_open, quick=n_open > fewest)) is None:
        if n_open == fewest:
            return None
        n_open = max(fewest, n_open * 3 // 4)
    witness = np.zeros((len(bounds.totals), len(sizes)), np.int64)
    witness[:, by_size[:n_open]] = room.witness
    shares = room.bounds.inequalities.share_of >= 0
    limit = bounds.inequalities.limit.copy()
    limit[: shares.sum()] = room.limit[shares]
    return Room(bounds, limit, witness)


def fits_fractionally(bounds: Bounds, n_clusters: int) -> bool:
    """Whether the bounds can hold when rows may split.

    Clusters are interchangeable and the bounds convex, so the even split decides.
    """
    return not bounds.violations(bounds.totals[:, None] / n_clusters).any()


def loosen(bounds: Bounds, allowance: Array) -> Array:
    """The limits when each class may miss its shares by `allowance` rows."""
    _, limit, _, share_of = bounds.inequalities
    return limit + np.where(share_of >= 0, allowance[share_of], 0)


def _is_soft(bounds: Bounds) -> Array:
    """Which classes have bounds that may be missed."""
    return bounds.from_delta & ((bounds.low > 0) | (bounds.high < 1))


def _allowances(bounds: Bounds, totals: Array, too_rare: Array) -> Iterator[Array]:
    """Yield the misses to allow each class: none, then ever more, rarest first."""
    soft = _is_soft(bounds)
    rank = np.argsort(np.argsort(np.where(soft, totals, np.inf), kind="stable"))
    n_loose = int(too_rare.sum())
    while n_loose < soft.sum():
        yield _ALMOST * (rank < n_loose)
        n_loose = max(1, 2 * n_loose)
    # Overlapping classes may need up to two rows for each further column.
    for rows in range(2 * bounds.classes.column.max() * soft.any() + 1):
        yield (rows + _ALMOST) * soft


@kernel
def _smallest_size(
    low: Array, high: Array, column: Array, first: int, last: int
) -> int:
    """The first size at which whole counts meet the shares, or ``last + 1``."""
    for size in range(first, last + 1):
        fits, fewest, most = True, 0.0, 0.0
        for c in range(len(low)):
            floor = np.ceil(low[c] * size - NOISE)
            ceiling = np.floor(high[c] * size + NOISE)
            fewest, most = fewest + floor, most + ceiling
            fits = fits and floor <= ceiling
            if c + 1 == len(low) or column[c + 1] != column[c]:
                fits, fewest, most = fits and fewest <= size <= most, 0.0, 0.0
        if fits:
            return size
    return last + 1
