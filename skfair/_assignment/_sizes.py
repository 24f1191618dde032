"""Fit whole rows within bounds on shares, by choosing how many clusters have each size.

Given the sizes, what is left is a flow problem, whose solutions are whole. And unlike a
program over the cells, this one does not try every order of the clusters.
"""

import numpy as np
from scipy import sparse

from skfair._assignment._bounds import NOISE, Bounds
from skfair._assignment._highs import add_columns, add_rows, new_integer_model, run
from skfair._utils._typing import Array

# How far from the average a size may be, and how many sizes x groups are tried.
_REACH = 5000
_MOST_CELLS = 1500


def solve_sizes(bounds: Bounds, allowance: Array, n_clusters: int) -> Array | None:
    """Return counts that miss each share by at most `allowance` rows, if there are any.

    The classes of `bounds` must be its groups, and it must have no ``min_balance``.
    """
    sizes, fewest, most = _fitting_sizes(bounds, allowance, n_clusters)
    n_groups, n_sizes = fewest.shape
    if not n_sizes:
        return None
    # The columns: the clusters of each size, then each group's rows in all of those.
    model = new_integer_model()
    unevenness = np.square(sizes * n_clusters / bounds.totals.sum() - 1)
    add_columns(model, np.r_[unevenness, np.zeros(fewest.size)], 0, np.inf)
    model.setInteger(list(range(n_sizes)))
    each, totals = sparse.eye_array(n_sizes), bounds.totals
    by_size = sparse.hstack([-sparse.diags_array(sizes * 1.0), *[each] * n_groups])
    by_kind = sparse.kron(sparse.eye_array(1 + n_groups), np.ones((1, n_sizes)))
    add_rows(model, by_size, 0, 0)
    add_rows(model, by_kind, np.r_[n_clusters, totals], np.r_[n_clusters, totals])
    for limits, low, high in (fewest, 0, np.inf), (most, -np.inf, 0):
        scaled = sparse.vstack([sparse.diags_array(row) for row in limits])
        entries = sparse.hstack([-scaled, sparse.eye_array(limits.size)])
        add_rows(model, entries, low, high)
    run(model)
    if not model.getSolution().value_valid:
        return None

    numbers = np.round(model.getSolution().col_value[:n_sizes])
    model.changeColsBounds(n_sizes, np.arange(n_sizes), numbers, numbers)
    model.setContinuous(list(range(n_sizes)))
    run(model)  # as a linear program, for a vertex
    rows = np.round(model.getSolution().col_value[n_sizes:]).reshape(n_groups, n_sizes)
    return np.hstack([_deal(rows[:, s], numbers[s]) for s in np.flatnonzero(numbers)])


def _fitting_sizes(
    bounds: Bounds, allowance: Array, n_clusters: int
) -> tuple[Array, Array, Array]:
    """The sizes near the average that can meet the shares, and their groups' limits."""
    n_rows = int(bounds.totals.sum())
    average = n_rows // n_clusters
    spare = n_rows - n_clusters * bounds.size_min
    largest = min(bounds.size_min + spare, bounds.size_max or n_rows)
    sizes = np.arange(
        max(bounds.size_min, average - _REACH), min(largest, average + _REACH) + 1
    )
    slack = allowance[:, None] + NOISE
    fewest = np.ceil(bounds.low[:, None] * sizes - slack).clip(0)
    most = np.floor(bounds.high[:, None] * sizes + slack)
    fits = (fewest <= most).all(axis=0)
    fits &= (fewest.sum(axis=0) <= sizes) & (sizes <= most.sum(axis=0))
    kept = np.flatnonzero(fits)
    nearest = np.argsort(np.abs(sizes[kept] - average), kind="stable")
    kept = kept[nearest[: max(_MOST_CELLS // len(fewest), 20)]]
    return sizes[kept], fewest[:, kept], most[:, kept]


def _deal(rows: Array, n_clusters: float) -> Array:
    """Deal each group's rows to the clusters in turn, going on where the last ended."""
    ends = np.r_[0, rows.cumsum()][:, None]
    dealt = (ends + np.arange(n_clusters)) // n_clusters
    return np.diff(dealt, axis=0).astype(np.int64)
