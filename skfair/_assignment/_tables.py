"""Small integer programs over the table of counts, for where the local search fails."""

import numpy as np
from scipy import sparse

from skfair._assignment._constraints import NOISE, Constraints
from skfair._assignment._highs import (
    add_columns,
    add_rows,
    new_model,
    per_cluster,
    run,
    search_integers,
)
from skfair._utils._typing import Array

# These keep a program within about a second: its nodes; its kinds of cluster x groups;
# and by how many rows such a cluster may differ from the average.
_MOST_NODES, _MOST_KIND_CELLS, _REACH = 100, 600, 5000


def solve_table(constraints: Constraints, most_cells: int) -> Array | None:
    """Return whole counts that meet the `constraints`, if a bounded search finds any.

    Where clusters cannot be sorted into kinds, the table may have up to `most_cells`.
    """
    if (
        constraints.n_levels + constraints.bounds_shares <= 2
        and not constraints.overlaps
    ):
        counts = _by_kind(constraints)
    elif constraints.even_split().size <= most_cells:
        counts = _by_cell(constraints)
    else:
        return None
    return None if counts is None or constraints.violation(counts) else counts


def _by_cell(constraints: Constraints) -> Array | None:
    """The plain program, with a whole variable for each cell."""
    even, totals = constraints.even_split(), constraints.totals
    (n_groups, n_clusters), (matrix, limits, _, _) = (
        even.shape,
        constraints.inequalities,
    )
    n_variables = matrix.shape[1] * n_clusters
    model, cell = new_model(), sparse.eye_array(even.size)
    add_columns(model, np.r_[np.zeros(n_variables), np.ones(even.size)], 0, np.inf)
    add_rows(model, _sums(n_groups, n_clusters), totals, totals)
    add_rows(model, per_cluster(matrix, n_clusters), -np.inf, limits.ravel())
    add_rows(model, per_cluster(np.r_[np.ones(n_groups), -1][None], n_clusters), 0, 0)
    surplus = sparse.hstack([sparse.eye_array(even.size, n_variables), -cell])
    add_rows(model, surplus, -np.inf, even.ravel())
    values = search_integers(model, even.size, _MOST_NODES, np.inf)
    return None if values is None else values[: even.size].round().reshape(even.shape)


def _by_kind(constraints: Constraints) -> Array | None:
    """Choose how many clusters have each level; the rest is a flow, and so is whole.

    Unlike the plain program, this one does not try every order of the clusters.
    """
    n_groups, totals = (
        len(constraints.totals),
        np.r_[constraints.n_clusters, constraints.totals],
    )
    unevenness, fewest, most = _kinds(constraints)
    if not (n_kinds := len(unevenness)):
        return None
    # The columns: the clusters of each kind, then each group's rows in all of those.
    model = new_model()
    add_columns(model, np.r_[unevenness, np.zeros(n_groups * n_kinds)], 0, np.inf)
    add_rows(model, _sums(1 + n_groups, n_kinds), totals, totals)
    rows = per_cluster(np.r_[np.eye(n_groups), np.ones((1, n_groups))], n_kinds)
    for limits, low, high in (fewest, 0, np.inf), (most, -np.inf, 0):
        scaled = sparse.vstack([sparse.diags_array(row) for row in limits])
        add_rows(model, sparse.hstack([-scaled, rows]), low, high)
    values = search_integers(model, n_kinds, _MOST_NODES, np.inf)
    if values is None:
        return None

    numbers = values[:n_kinds].round()
    model.changeColsBounds(n_kinds, np.arange(n_kinds), numbers, numbers)
    model.setContinuous(list(range(n_kinds)))
    run(model)  # as a linear program, for a vertex
    rows = np.round(model.getSolution().col_value[n_kinds:]).reshape(n_groups, n_kinds)
    return np.hstack([_deal(rows[:, s], numbers[s]) for s in np.flatnonzero(numbers)])


def _kinds(constraints: Constraints) -> tuple[Array, Array, Array]:
    """The levels that whole rows can meet: their unevenness, and their limits."""
    average = constraints.levels(constraints.even_split())[-1, 0]
    first = constraints.for_clusters(np.zeros(1, int))
    # A size is whole. A free level may as well put one count at its upper limit.
    own = first.level == max(first.n_levels - 1, 1)
    sides = np.c_[first.high[own], first.ceiling[own, 0]] if own.any() else np.eye(1, 2)
    reach = min(_REACH / sides[:, 0].sum(), average * constraints.n_clusters)
    span = np.array([max(average - reach, 0), average + reach])
    levels = np.unique(
        np.concatenate(
            [
                (np.arange(*np.ceil(span * high + ceiling)) - ceiling) / high
                for high, ceiling in sides
            ]
        )
    )
    fewest, most = whole_limits(first, np.tile(levels, (first.n_levels, 1)))
    fits = (fewest <= most).all(axis=0)
    fits &= (fewest[:-1].sum(axis=0) <= most[-1]) & (
        fewest[-1] <= most[:-1].sum(axis=0)
    )
    unevenness = np.where(fits, np.square(levels / average - 1), np.inf)
    n_kinds = min(max(_MOST_KIND_CELLS // len(fewest), 20), fits.sum())
    kept = np.argsort(unevenness, kind="stable")[:n_kinds]
    return unevenness[kept], fewest[:, kept], most[:, kept]


def whole_limits(constraints: Constraints, levels: Array) -> tuple[Array, Array]:
    """The least and most whole rows of each group at these `levels`, and last in all.

    No bound but the size's may be on several groups.
    """
    n_groups, (least, most) = len(constraints.totals), constraints.intervals(levels)
    fewest = np.zeros((n_groups + 1, levels.shape[1]))
    limit = fewest + np.r_[constraints.totals, constraints.totals.sum()][:, None]
    owners = np.r_[n_groups, constraints.loads[1:].argmax(axis=1)]
    np.maximum.at(fewest, owners, np.ceil(least - NOISE))
    np.minimum.at(limit, owners, np.floor(most + NOISE))
    if constraints.bounds_shares:
        fewest[-1], limit[-1] = (
            fewest[-1].clip(levels[0]),
            limit[-1].clip(max=levels[0]),
        )
    return fewest, limit


def least_miss(constraints: Constraints, allowance: Array, counts: Array) -> Array:
    """Trade rows between clusters, to miss as little as their levels allow.

    No bound passes its `allowance`. The sum of ``miss + miss^2`` is minimised, which
    keeps the bounds that can be kept, and evens out the rest.
    """
    (n_groups, n_clusters), sums = counts.shape, constraints.sums(counts)
    loose = constraints.loosened(allowance)
    least, most = constraints.intervals(allowed_levels(constraints, loose, counts))
    # Each load may step down or up by a row, at what that adds to the sum.
    misses = [
        np.maximum(least - sums - step, sums + step - most).clip(0)
        for step in (0, -1, 1)
    ]
    now, *after = (miss + miss**2 for miss in misses)
    allowed = np.array(misses[1:]) <= allowance[:, None] + NOISE
    allowed[:, 0] &= not constraints.bounds_shares
    model, each = new_model(), sparse.eye_array(sums.size)
    add_columns(model, np.zeros(counts.size), -counts.ravel(), np.inf)
    # Among equal misses, the fewest rows move.
    add_columns(model, (np.array(after) - now + 1e-4).ravel(), 0, allowed.ravel())
    add_rows(model, _sums(n_groups, n_clusters), 0, 0)
    add_rows(
        model,
        sparse.hstack([per_cluster(constraints.loads, n_clusters), each, -each]),
        0,
        0,
    )
    values = search_integers(model, counts.size * constraints.overlaps, 1, 0.01)
    return (
        counts
        if values is None
        else counts + values[: counts.size].round().reshape(counts.shape)
    )


def allowed_levels(
    constraints: Constraints, loose: Constraints, counts: Array
) -> Array:
    """The levels of least miss, among those at which the `loose` bounds hold."""
    return constraints.levels(counts).clip(*loose.level_range(counts))


def _sums(n_rows: int, width: int) -> Array:
    """The matrix that sums each row of a flattened table."""
    return sparse.kron(sparse.eye_array(n_rows), np.ones((1, width)), format="csr")


def _deal(rows: Array, n_clusters: float) -> Array:
    """Deal each group's rows to the clusters in turn, going on where the last ended."""
    ends = np.r_[0, rows.cumsum()][:, None]
    return np.diff((ends + np.arange(n_clusters)) // n_clusters, axis=0)
