"""What it takes to make given labels fair, and whom other labels moved."""

import math

import numpy as np
import pandas as pd

from skfair._data._distances import distance_table
from skfair._data._labels import read_labels, split_columns
from skfair._utils._typing import Array, DataLike, Matrix
from skfair.cluster import fair_assignment
from skfair.inspection._cells import NOISE
from skfair.metrics._cells import Cells
from skfair.metrics._classes import match_classes
from skfair.metrics._geometry import kmeans_cost

# These bound the matrix of costs, and the solver's time.
_MOST_ROWS, _MOST_CLUSTERS, _MOST_CELLS = 50_000, 100, 1000


def cheapest_repair(
    cells: Cells,
    weights: Array | None,
    delta: float | str,
    X: Matrix | None = None,
    centers: Array | None = None,
) -> dict[str, float]:
    """The least share of rows that must move and, given `centers`, the least cost."""
    groups, n_outcomes = cells.groups, int(cells.outcomes.max()) + 1
    if n_outcomes > _MOST_CLUSTERS or n_outcomes * len(groups) > _MOST_CELLS:
        return {}
    # Every step-th row in the order of the cells keeps each cell's share to a row.
    step = math.ceil(len(cells.outcomes) / _MOST_ROWS)
    sample = np.argsort(cells.codes.astype(np.int16), kind="stable")[::step]
    labels, features = cells.outcomes[sample], groups.codes[sample]
    weights = None if weights is None else weights[sample]
    if len(groups.columns) > 1:
        columns = split_columns(groups.labels, len(groups.columns))
        by_column = [holders.argmax(axis=0) for _, holders in columns]
        features = np.column_stack(by_column)[features]

    def repair(costs: Array) -> Array:
        return fair_assignment(
            costs,
            sensitive_features=features,
            sample_weight=weights,
            delta=delta,
            size_min=1 if weights is None else weights.min(),
        ).labels

    is_move = labels[:, None] != np.arange(n_outcomes)
    moved = repair(is_move.astype(float)) != labels
    found = {"rows moved if fair": float(np.average(moved, weights=weights))}
    if X is None or centers is None:
        return found
    X = X[sample]
    if not (cost := kmeans_cost(X, labels, weights)):
        return found
    distances = distance_table(X, centers, "sqeuclidean")
    # Other clusterers leave rows far from their nearest mean. Moving those for the gain
    # would be k-means and not a repair, so a move costs the change in either direction.
    changes = np.abs(distances - np.take_along_axis(distances, labels[:, None], axis=1))
    extra = kmeans_cost(X, repair(changes), weights) / cost - 1
    return found | {"extra cost if fair": max(extra, 0.0)}


def moved_rows(
    reference: DataLike,
    labels: DataLike,
    kept: Array,
    codes: Array,
    weights: Array | None,
) -> Array:
    """Which `kept` rows changed cluster, under the best matching of the clusters.

    `codes` is their `labels` as integers, with -1 for noise, which matches only noise.
    """
    before, names = read_labels(reference, "reference", labels)
    before, moved = before[kept], codes != NOISE
    had_cluster = ~pd.Series(names).isin([NOISE]).to_numpy()[before]
    if had_cluster.any():
        weights = None if weights is None else weights[had_cluster]
        _, stayed, _ = match_classes(before[had_cluster], codes[had_cluster], weights)
        moved[had_cluster] = ~stayed
    return moved
