"""Slow, plain restatements of the problems, sharing no code with the package."""

import itertools

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, linprog, milp


def bound_rows(
    groups,
    delta=None,
    min_impact_ratio=None,
    min_balance=None,
    bounds=None,
    size_min=None,
    size_max=None,
):
    """Return (W, b) such that a cluster with indicator x is fair if W @ x <= b.

    Each column of `groups` is bounded on its own.
    """
    groups = np.asarray(groups).reshape(len(groups), -1)
    ones = np.ones(len(groups))
    rows = [(0 * ones, 0)]
    for column in groups.T:
        members = {g: (column == g).astype(float) for g in np.unique(column)}
        for group, member in members.items():
            share = member.mean()
            if bounds and group in bounds:
                low, high = bounds[group]
            elif delta is not None:
                low, high = share * (1 - delta), share / (1 - delta)
            else:
                continue
            rows += [(low * ones - member, 0), (member - high * ones, 0)]
        if ratio := min_impact_ratio:
            for a, b in itertools.permutations(members.values(), 2):
                # In units of the rows by which both counts would have to change.
                unit = ratio / a.sum() + 1 / b.sum()
                rows.append(((ratio * a / a.sum() - b / b.sum()) / unit, 0))
        if min_balance:
            pairs = itertools.permutations(members.values(), 2)
            rows += [(min_balance * a - b, 0) for a, b in pairs]
    if size_min:
        rows.append((-ones, -size_min))
    if size_max:
        rows.append((ones, size_max))
    return np.array([w for w, _ in rows]), np.array([b for _, b in rows], float)


def violation(labels, groups, n_clusters, **settings):
    """The most rows by which a cluster misses a bound, recounted from the labels."""
    weights, limits = bound_rows(groups, **settings)
    excess = weights @ np.eye(n_clusters)[labels] - limits[:, None]
    return max(excess.max(), 0)


def full_lp(costs, groups, **settings):
    """The optimum of Bera's LP with one variable for each row and cluster."""
    n, k = costs.shape
    weights, limits = bound_rows(groups, **settings)
    result = linprog(
        costs.ravel(),
        A_ub=sparse.kron(weights, sparse.eye(k)),
        b_ub=limits.repeat(k),
        A_eq=sparse.kron(sparse.eye(n), np.ones((1, k))),
        b_eq=np.ones(n),
    )
    assert result.success
    return result.fun


def whole_row_optimum(costs, groups, time_limit=np.inf, **settings):
    """The cheapest assignment of whole rows, or None if none is proven so."""
    n, k = costs.shape
    weights, limits = bound_rows(groups, **settings)
    result = milp(
        costs.ravel(),
        integrality=np.ones(n * k),
        constraints=[
            LinearConstraint(sparse.kron(weights, sparse.eye(k)), ub=limits.repeat(k)),
            LinearConstraint(sparse.kron(sparse.eye(n), np.ones((1, k))), 1, 1),
        ],
        options={"time_limit": time_limit},
    )
    return result.fun if result.success else None
