"""The centres that minimise the worst group's mean cost, for fixed clusters.

With ``mass[g, j]`` the share of group g that is in cluster j and ``means[g, j]`` its
mean, the problem's dual (Ghadiri et al., 2021) is over weights on the groups:

    max over weights in the simplex of  sum_g weights[g] * cost_g(centers),
    centers[j] = mean of means[:, j], weighted by weights * mass[:, j].
"""

from typing import Any

import numpy as np

from skfair._assignment._costs import choose
from skfair._centers._objectives import Means
from skfair._centers._starts import Descent
from skfair._data._rows import Chunk, Rows
from skfair._data._shares import Shares, weighted_sums
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

# Every group keeps a say, so that a cluster of one group still has a centre.
_LEAST_WEIGHT = 1e-10
_MOST_STEPS = 5000


def minimax_step(rows: Rows, descent: Descent) -> Descent:
    """One of Lloyd's steps; the descent's state is the groups' weights."""
    centers, shape = descent.centers, (rows.n_groups, len(descent.centers))

    def run(chunk: Chunk, block: Array) -> tuple[Any, ...]:
        labels, best, _ = choose(block, chunk.groups, np.zeros(shape))
        cells = Shares.whole(chunk.groups * np.int32(shape[1]) + labels, chunk.weights)
        paid = np.bincount(chunk.groups, best * chunk.weights, shape[0])
        return paid, *weighted_sums(chunk.X, cells, shape[0] * shape[1])

    paid, sums, counts = Means().costs(rows, centers).total(run)
    totals = rows.totals.clip(1e-300)  # a group of no weight costs nothing
    counts, costs = counts.reshape(*shape, 1), paid / totals
    # From the present centres, so that an offset of X loses nothing.
    means = (sums.reshape(*shape, -1) - counts * centers) / counts.clip(1e-300)
    mass = counts[..., 0] / totals[:, None]
    floors = costs - (mass * np.square(means).sum(axis=2)).sum(axis=1)
    weights = (
        np.full(shape[0], 1 / shape[0])
        if descent.state is None
        else descent.state.copy()
    )
    moved = centers + minimax_centers(mass, means, floors, weights, 1e-7)
    return Descent(moved, weights, float(costs.max()))


def minimax_centers(
    mass: Array, means: Array, floors: Array, weights: Array, tol: float
) -> Array:
    """Return the centres; `weights` go from a warm start to the optimum, in place.

    `floors` is each group's mean cost if its rows had their own cells' means as
    centres. The search ends when the duality gap is below the fraction `tol`.
    """
    by_cluster = means.transpose(1, 0, 2)
    _ascend(
        np.ascontiguousarray(mass.T), by_cluster @ by_cluster.mT, floors, weights, tol
    )
    pulls = weights[:, None] * mass
    return np.einsum("gj,gjf->jf", pulls / pulls.sum(axis=0).clip(1e-300), means)


@kernel
def _ascend(
    mass: Array, gram: Array, floors: Array, weights: Array, tol: float
) -> None:
    """Shift weight from the best-off group to the worst-off, by damped Newton steps."""
    n_clusters, n_groups = mass.shape
    costs, total = np.empty(n_groups), np.empty(n_clusters)
    along, norm = np.empty((n_clusters, n_groups)), np.empty(n_clusters)
    last, step, worst, best = -np.inf, 0.0, 0, 0
    for _ in range(_MOST_STEPS):
        value = 0.0
        for g in range(n_groups):
            costs[g] = floors[g]
        for j in range(n_clusters):
            total[j], norm[j] = 1e-300, 0.0
            for g in range(n_groups):
                total[j] += weights[g] * mass[j, g]
            for g in range(n_groups):
                along[j, g] = 0.0  # means[g, j] . centers[j]
                for h in range(n_groups):
                    along[j, g] += gram[j, g, h] * weights[h] * mass[j, h] / total[j]
                norm[j] += along[j, g] * weights[g] * mass[j, g] / total[j]
            for g in range(n_groups):
                costs[g] += mass[j, g] * (gram[j, g, g] - 2 * along[j, g] + norm[j])
        for g in range(n_groups):
            value += weights[g] * costs[g]
        if value < last - 1e-14 * abs(last):
            step /= 2
            weights[worst] -= step
            weights[best] += step
            continue

        last, worst, best = value, 0, 0
        for g in range(n_groups):
            worst = g if costs[g] > costs[worst] else worst
        best = worst
        for g in range(n_groups):
            best = (
                g if costs[g] < costs[best] and weights[g] > 2 * _LEAST_WEIGHT else best
            )
        if costs[worst] - value <= tol * abs(value) or best == worst:
            return
        curvature = 1e-300
        for j in range(n_clusters):
            a, b = mass[j, worst], mass[j, best]
            square = a * a * gram[j, worst, worst] + b * b * gram[j, best, best]
            square += (a - b) ** 2 * norm[j] - 2 * a * b * gram[j, worst, best]
            square -= 2 * (a - b) * (a * along[j, worst] - b * along[j, best])
            curvature += 2 * max(square, 0.0) / total[j]
        step = min(
            (costs[worst] - costs[best]) / curvature,
            0.9 * (weights[best] - _LEAST_WEIGHT),
        )
        weights[worst] += step
        weights[best] -= step
