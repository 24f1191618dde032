"""What it takes to make given labels fair, and whom other labels moved."""

import math

import numpy as np
import pandas as pd

from skfair._data._distances import distance_table
from skfair._data._labels import read_labels
from skfair._utils._typing import Array, DataLike, Matrix
from skfair.cluster import fair_assignment
from skfair.inspection._cells import NOISE
from skfair.metrics._classes import match_classes
from skfair.metrics._geometry import kmeans_cost

# These bound the matrix of costs, and the solver's time.
_MOST_ROWS, _MOST_CLUSTERS, _MOST_CELLS = 50_000, 100, 1000


def cheapest_repair(
    cells: Array,
    features: Array,
    delta: float | str,
    X: Matrix | None = None,
    centers: Array | None = None,
) -> dict[str, float]:
    """The fewest rows that must move and, given `centers`, the least k-means cost.

    `cells` holds each row's ``outcome * n_groups + group``, and `features` each
    group's code in each column.
    """
    n_groups = len(features)
    n_outcomes = int(cells.max()) // n_groups + 1
    if n_outcomes > _MOST_CLUSTERS or n_outcomes * n_groups > _MOST_CELLS:
        return {}
    # Every step-th row in the order of the cells keeps each cell's share to a row.
    step = math.ceil(len(cells) / _MOST_ROWS)
    sample = np.argsort(cells.astype(np.int16), kind="stable")[::step]
    labels, groups = np.divmod(cells[sample], n_groups)

    def repair(costs: Array) -> Array:
        return fair_assignment(
            costs, sensitive_features=features[groups], delta=delta, size_min=1
        ).labels

    is_move = labels[:, None] != np.arange(n_outcomes)
    found = {"rows moved if fair": np.mean(repair(is_move.astype(float)) != labels)}
    if X is None or centers is None or not (cost := kmeans_cost(X[sample], labels)):
        return found
    distances = distance_table(X[sample], centers, "sqeuclidean")
    # Other clusterers leave rows far from their nearest mean. Moving those for the gain
    # would be k-means and not a repair, so a move costs the change in either direction.
    changes = np.abs(distances - np.take_along_axis(distances, labels[:, None], axis=1))
    extra = kmeans_cost(X[sample], repair(changes)) / cost - 1
    return found | {"extra cost if fair": max(extra, 0.0)}


def moved_rows(reference: DataLike, labels: DataLike, outcomes: Array) -> Array:
    """Which rows changed cluster, under the best matching of the clusters' names.

    `outcomes` is `labels` as integers, with -1 for noise, which matches only noise.
    """
    codes, names = read_labels(reference, "reference", labels)
    was_noise = pd.Series(names).isin([NOISE]).to_numpy()[codes]
    moved = outcomes != NOISE
    if not was_noise.all():
        moved[~was_noise] = ~match_classes(codes[~was_noise], outcomes[~was_noise])[1]
    return moved
