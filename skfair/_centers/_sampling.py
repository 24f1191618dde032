"""Weighted samples that stand in for the data, and starting centres."""

import numpy as np
from scipy import sparse

from skfair._assignment._costs import Costs
from skfair._centers._objectives import Objective
from skfair._data._distances import dense_rows, distances
from skfair._data._duplicates import merge_keys, row_keys
from skfair._data._rows import Chunk, Rows, join
from skfair._data._shares import group_means
from skfair._utils._typing import Array

_FEWEST_PER_GROUP = 40


def costs_at_mean(rows: Rows, objective: Objective) -> Costs:
    """The costs of all rows in one cluster, centred at their mean."""
    mean = rows.totals @ group_means(rows) / rows.totals.sum()
    return objective.costs(rows, mean[None])


def total_cost(costs: Costs) -> float:
    """The weighted sum of each row's least cost."""
    return float(
        costs.total(lambda c, block: ((block.min(axis=0) * c.weights).sum(),))[0]
    )


def nested_samples(
    rows: Rows, sizes: list[int], objective: Objective, rng: np.random.Generator
) -> list[Rows]:
    """Draw samples of about the rising `sizes`, each within the next.

    A row's chance grows with its cost at the overall mean, so that heavy tails are
    seen (a lightweight coreset; Bachem et al., 2018), and with its group's rarity.
    The weights give each group its true total, so the bounds carry over unchanged.
    """
    if not sizes:
        return []
    totals = rows.totals.clip(1e-300)
    costs = costs_at_mean(rows, objective)
    spread = total_cost(costs) or 1.0
    seed = rng.integers(2**63)

    def run(chunk: Chunk, block: Array) -> tuple[Array, ...]:
        chance = 0.7 / totals.sum() + 0.3 * block[0].astype(float) / spread
        chance = np.maximum(chance, _FEWEST_PER_GROUP / sizes[0] / totals[chunk.groups])
        chance *= chunk.weights
        # One draw per row of the data, however the rows are cut into chunks.
        stream = np.random.Generator(np.random.PCG64(seed).advance(chunk.start))
        draws = stream.random(len(chance))
        kept = np.flatnonzero(draws < chance * sizes[-1])
        drawn = draws, chance, chunk.weights, chunk.groups
        return kept + chunk.start, *(field[kept] for field in drawn)

    indices, draws, chance, weights, groups = join(costs.map(run))
    largest, samples = rows.take(indices), []
    for size in sizes:
        kept = draws < chance * size
        scaled = weights[kept] / np.minimum(chance[kept] * size, 1)
        scaled *= totals[groups[kept]] / np.bincount(groups[kept], scaled)[groups[kept]]
        samples.append(largest.take(np.flatnonzero(kept), scaled))
    return samples


def distinct_rows(rows: Rows) -> Rows:
    """Merge identical rows, drop those of no weight, and sort the rest.

    The result is the same for whole weights as for repeated rows, in any order. Rows
    are sorted along one arbitrary direction, since a hash would change with X's units.
    """
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    first, weights = merge_keys(row_keys(rows.X, rows.groups), weights)
    direction = np.random.default_rng(0).normal(size=rows.X.shape[1])
    # A sparse product sums each row in one order, which BLAS does not.
    along = sparse.csr_array(rows.X[first]) @ direction
    order = np.lexsort((along, rows.groups[first]))
    order = order[weights[order] > 0]
    return rows.take(first[order], weights[order])


def remove_group_offsets(rows: Rows) -> Rows:
    """Shift each group onto the overall mean.

    In perfectly fair clusters these offsets add only a constant to the cost, so when
    groups lie apart the shifted rows show where the fair centres are.
    """
    if rows.n_groups == 1 or sparse.issparse(rows.X):
        return rows
    means, totals = group_means(rows), rows.totals[:, None]
    offsets = means - (totals * means).sum(axis=0) / totals.sum()
    X = rows.X - offsets.astype(rows.X.dtype)[rows.groups]
    return Rows(X, rows.groups, rows.n_groups, rows.weights, width=rows.width)


def seed_centers(
    rows: Rows, fixed: Array, n_clusters: int, metric: str, rng: np.random.Generator
) -> Array:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007) after the `fixed` centres.

    scikit-learn's has only squared distances, and takes twice as long on a sample.
    """
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    nearest = distances(rows.X, fixed, metric).min(axis=0, initial=np.inf)
    centers, chances = list(fixed), weights * nearest if len(fixed) else weights
    while len(centers) < n_clusters:
        n_trials = 2 + int(np.log(n_clusters)) if centers else 1
        cumulative = np.cumsum(chances if chances.any() else weights)
        drawn = np.searchsorted(cumulative, rng.random(n_trials) * cumulative[-1])
        trials = dense_rows(rows.X, drawn)
        costs = np.minimum(distances(rows.X, trials, metric), nearest)
        totals = np.einsum("ij,j->i", costs, weights)
        # The first of near-equal totals, so that rounding does not decide.
        best = np.argmax(totals <= totals.min() * (1 + 1e-6))
        nearest, chances = costs[best], costs[best] * weights
        centers.append(trials[best])
    return np.array(centers)
