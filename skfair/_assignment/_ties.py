"""Make the rule that repeats a placement on new rows."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skfair._assignment._rule import Rule, Splits
from skfair._assignment._working_set import WorkingSet
from skfair._utils._typing import Array

# How near a tie may be, beside the row's cost: enough for float32, or for a few digits.
_WIDEST = 1e-3
# The other rows that a tie's width may take in, beside its own.
_STRAYS = 0.1


def off_the_borders(rows: WorkingSet, placed: Array, prices: Array) -> Array:
    """Return optimal prices at which only rows that must split lie on a border.

    At a vertex, a row lies on each border that a constraint has moved. Raising a cell's
    price by its depth in the graph of those borders gives strict complementarity.
    """
    reduced = rows.reduced_costs(prices)
    tied = reduced <= _noise(rows, prices)
    first_cells = rows.groups.astype(np.int64) * prices.shape[1]

    def by_cell(marks: Array) -> sparse.csr_array:
        blocks, clusters = np.nonzero(marks)
        places = blocks, first_cells[blocks] + clusters
        return sparse.csr_array(
            (np.ones(len(blocks)), places), (len(rows), prices.size)
        )

    borders = by_cell(placed > 0).T @ by_cell(tied)
    n_parts, parts = connected_components(borders, connection="strong")
    homes, rivals = (parts[cells] for cells in borders.nonzero())
    homes, rivals, depths = (
        homes[homes != rivals],
        rivals[homes != rivals],
        np.zeros(n_parts),
    )
    while (depths[rivals] <= depths[homes]).any():
        np.maximum.at(depths, rivals, depths[homes] + 1)
    depths = depths[parts].reshape(prices.shape)
    room = np.full(len(prices), rows.scale)
    np.minimum.at(room, rows.groups, np.where(tied, np.inf, reduced).min(axis=1))
    return prices + depths * (room / (depths.max(axis=1) + 1))[:, None]


def fit_rule(rows: WorkingSet, placed: Array, prices: Array, lone: float = 1) -> Rule:
    """Return `prices`, with a tie for each border with more than a `lone` row."""
    reduced, noise = rows.reduced_costs(prices), _noise(rows, prices)
    tied = reduced <= noise
    blocks = np.flatnonzero(tied.sum(axis=1) > 1).tolist()
    borders: dict[tuple[int, ...], list[int]] = {}
    for block in blocks:
        clusters = np.flatnonzero(tied[block])
        # Sorted by these keys, a tie comes before any that is a part of it.
        borders.setdefault((rows.groups[block], -len(clusters), *clusters), []).append(
            block
        )
    ties = [own for _, own in sorted(borders.items()) if rows.sizes[own].sum() > lone]
    if not ties:
        return Rule.of_prices(prices)

    firsts = [own[0] for own in ties]
    groups, used = rows.groups[firsts].astype(np.int64), tied[firsts]
    widths = np.array([_width(rows, reduced, own, tied[own[0]]) for own in ties])
    widths = widths.clip(noise[firsts].max(axis=1, where=used, initial=0))
    rule = Rule(prices, groups, widths, *Splits.of_table(used, used))
    # The shares count all the rows that the rule will take for a tie.
    found, counts = rule.find_ties(reduced, rows.groups), np.zeros(used.shape)
    np.add.at(counts, found[found >= 0], placed[found >= 0])
    kept = (counts * used).sum(axis=1) > lone
    return Rule(
        prices, groups[kept], widths[kept], *Splits.of_table(counts[kept], used[kept])
    )


def _noise(rows: WorkingSet, prices: Array) -> Array:
    """How far rounding can move each reduced cost, in the costs and in the simplex."""
    in_simplex = 1e-11 * (rows.scale + np.abs(prices[rows.groups]))
    return 4 * rows.epsilon * rows.magnitudes + in_simplex


def _width(rows: WorkingSet, reduced: Array, own: list[int], clusters: Array) -> float:
    """As wide as the data allows, so that a tie survives rounding upstream."""
    others = np.setdiff1d(np.flatnonzero(rows.groups == rows.groups[own[0]]), own)
    distances = reduced[np.ix_(others, clusters)].max(axis=1)
    order = np.argsort(distances)
    too_many = rows.sizes[others[order]].cumsum() > _STRAYS * rows.sizes[own].sum()
    widest = _WIDEST * np.abs(rows.costs[own[0]]).max(where=clusters, initial=0)
    return float((distances[order][too_many] / 2).min(initial=widest))
