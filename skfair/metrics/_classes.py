"""Measures against true classes, with clusters matched to classes one to one."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from skfair._assignment._costs import count_table
from skfair._data._columns import check_same_index
from skfair._data._groups import read_groups
from skfair._data._labels import read_labels
from skfair._utils._public import public
from skfair._utils._typing import Array, DataLike
from skfair.metrics._cells import MAX_CELLS
from skfair.metrics._counts import GroupCounts


@public("skfair.metrics")
def matched_accuracy_score(y_true: DataLike, labels: DataLike) -> float:
    """The share of rows that are right under the best matching of clusters to classes.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise (-1) and unmatched clusters count as wrong.

    Examples
    --------
    >>> from skfair.metrics import matched_accuracy_score
    >>> matched_accuracy_score(["cat", "cat", "dog", "dog"], [1, 1, 0, 1])
    0.75
    """
    return float(_match(y_true, labels)[1].mean())


@public("skfair.metrics")
def accuracy_gap(
    y_true: DataLike, labels: DataLike, *, sensitive_features: DataLike
) -> float:
    """The best group's matched accuracy minus the worst's, under one matching.

    The parameters are those of :func:`matched_accuracy_score`, and the groups.
    """
    hits, counts = _hits(y_true, labels, sensitive_features)
    return float(np.ptp(hits.sum(axis=1) / counts.sum(axis=1)))


@public("skfair.metrics")
def demographic_parity_difference(
    y_true: DataLike, labels: DataLike, *, sensitive_features: DataLike
) -> float:
    """The largest gap between two groups' chances of being put in a cluster.

    For two labels and two groups it is ``|P(label=1 | a=0) - P(label=1 | a=1)|``.
    `y_true` is not used, and may be None.
    """
    table = GroupCounts(labels, sensitive_features=sensitive_features)
    return float(np.ptp(table.counts / table.totals, axis=1).max())


@public("skfair.metrics")
def equalized_odds_difference(
    y_true: DataLike, labels: DataLike, *, sensitive_features: DataLike
) -> float:
    """The sum over classes of the largest gap between two groups' recalls.

    This is the paper's EOD; fairlearn's takes the larger or the mean of the two gaps
    in place of their sum. A group with no row of a class is left out of its gap. The
    parameters are those of :func:`accuracy_gap`.
    """
    hits, counts = _hits(y_true, labels, sensitive_features)
    recalls = np.ma.masked_where(counts == 0, hits / counts.clip(1))
    return float((recalls.max(axis=0) - recalls.min(axis=0)).sum())


def _match(y_true: DataLike, labels: DataLike) -> tuple[Array, Array]:
    """Return each row's class, and whether its cluster is matched to it."""
    classes, names = read_labels(y_true, "y_true")
    clusters, values = read_labels(labels, "labels", y_true)
    if len(values) * len(names) > MAX_CELLS:
        raise ValueError(
            f"{len(values):,} clusters x {len(names):,} classes is above the limit of "
            f"{MAX_CELLS:,} cells."
        )
    table = count_table(clusters, classes, (len(values), len(names)))
    real = np.flatnonzero([value != -1 for value in values.tolist()])
    # Ties between matchings go by content, so renaming clusters changes nothing.
    real = real[np.lexsort(table[real].T)]
    rows, columns = linear_sum_assignment(table[real], maximize=True)
    class_of = np.full(len(values), -1)
    class_of[real[rows]] = columns
    return classes, class_of[clusters] == classes


def _hits(
    y_true: DataLike, labels: DataLike, features: DataLike
) -> tuple[Array, Array]:
    """Return the right rows and all rows, as (n_groups, n_classes) tables."""
    classes, right = _match(y_true, labels)
    groups = read_groups(features, labels)
    check_same_index(features, y_true, "sensitive_features")
    shape = len(groups), int(classes.max()) + 1
    hits = count_table(groups.codes, classes, shape, right)
    return hits, count_table(groups.codes, classes, shape)
