"""Measures against true classes, with clusters matched to classes one to one."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from skfair._assignment._costs import count_table
from skfair._data._columns import check_same_index
from skfair._data._groups import read_groups
from skfair._data._labels import read_labels
from skfair._data._weights import read_weights
from skfair._utils._public import public
from skfair._utils._typing import Array, DataLike
from skfair.metrics._cells import MAX_CELLS


@public("skfair.metrics")
def matched_accuracy_score(
    y_true: DataLike, labels: DataLike, *, sample_weight: DataLike = None
) -> float:
    """Compute the accuracy under the best matching of clusters to classes.

    Each cluster is matched to at most one class, and each class to at most one cluster,
    so that the most rows are right [1]_. The clusters' names do not matter.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true class of each row.
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise, -1, and unmatched clusters count as wrong.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.

    Returns
    -------
    float
        The share of the rows that are right. Higher is better.

    See Also
    --------
    accuracy_gap : How far this accuracy differs between groups.
    sklearn.metrics.adjusted_rand_score : Agreement with no matching.

    References
    ----------
    .. [1] Kuhn (1955). The Hungarian method for the assignment problem. Naval Research
       Logistics Quarterly.

    Examples
    --------
    Cluster 1 is matched to "cat" and cluster 0 to "dog", so the last row is wrong:

    >>> from skfair.metrics import matched_accuracy_score
    >>> matched_accuracy_score(["cat", "cat", "dog", "dog"], [1, 1, 0, 1])
    0.75
    """
    _, right, weights = match_classes(y_true, labels, sample_weight)
    return float(np.average(right, weights=weights))


@public("skfair.metrics")
def accuracy_gap(
    y_true: DataLike,
    labels: DataLike,
    *,
    sensitive_features: DataLike,
    sample_weight: DataLike = None,
) -> float:
    """Compute the best group's matched accuracy minus the worst group's.

    Clusters are matched to classes once, on all rows.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true class of each row.
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise, -1, and unmatched clusters count as wrong.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row. Several columns mean their intersections.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.

    Returns
    -------
    float
        From 0 to 1. Lower is fairer.

    See Also
    --------
    matched_accuracy_score : The accuracy on all rows.
    equalized_odds_difference : The gaps within each class.

    Examples
    --------
    Both rows of "a" are right, and one of the two rows of "b":

    >>> from skfair.metrics import accuracy_gap
    >>> classes = ["cat", "dog", "cat", "dog"]
    >>> accuracy_gap(classes, [0, 1, 0, 0], sensitive_features=list("aabb"))
    0.5
    """
    hits, counts = _hits(y_true, labels, sensitive_features, sample_weight)
    return float(np.ptp(hits.sum(axis=1) / counts.sum(axis=1)))


@public("skfair.metrics")
def equalized_odds_difference(
    y_true: DataLike,
    labels: DataLike,
    *,
    sensitive_features: DataLike,
    sample_weight: DataLike = None,
) -> float:
    """Compute the sum over classes of the largest gap between two groups' recalls.

    This is the EOD of the FFD paper [1]_, after Hardt et al. [2]_. Clusters are first
    matched to classes. A group with no row of a class is left out of that class's gap.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true class of each row.
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise, -1, and unmatched clusters count as wrong.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row. Several columns mean their intersections.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row stands for.

    Returns
    -------
    float
        From 0 to the number of classes. Lower is fairer.

    See Also
    --------
    accuracy_gap : One gap, over all classes together.

    Notes
    -----
    fairlearn's function of this name gives other values. It takes predictions of two
    classes as they are, with no matching, and returns the larger or the mean of the two
    gaps where this returns their sum.

    References
    ----------
    .. [1] Anonymous. Computational-Unidentifiability in Representation for Fair
       Downstream Tasks.
    .. [2] Hardt, Price and Srebro (2016). Equality of opportunity in supervised
       learning. NeurIPS.

    Examples
    --------
    Cats are found in both groups, but dogs only in group "a":

    >>> from skfair.metrics import equalized_odds_difference
    >>> classes, groups = ["cat", "dog", "cat", "dog"], list("aabb")
    >>> equalized_odds_difference(classes, [0, 1, 0, 0], sensitive_features=groups)
    1.0
    """
    hits, counts = _hits(y_true, labels, sensitive_features, sample_weight)
    recalls = hits / np.ma.masked_equal(counts, 0)
    return float((recalls.max(axis=0) - recalls.min(axis=0)).sum())


def match_classes(
    y_true: DataLike, labels: DataLike, sample_weight: DataLike = None
) -> tuple[Array, Array, Array | None]:
    """Return each row's class, whether its cluster is matched to it, and its weight."""
    classes, names = read_labels(y_true, "y_true")
    clusters, values = read_labels(labels, "labels", y_true)
    weights = read_weights(sample_weight, y_true, len(classes))
    if len(values) * len(names) > MAX_CELLS:
        raise ValueError(
            f"{len(values):,} clusters x {len(names):,} classes is above the limit of "
            f"{MAX_CELLS:,} cells."
        )
    table = count_table(clusters, classes, (len(values), len(names)), weights)
    is_cluster = np.array([value != -1 for value in values.tolist()])
    real, found = np.flatnonzero(is_cluster & table.any(axis=1)), table.any(axis=0)
    # Ties between matchings go by content, so renaming clusters changes nothing.
    real = real[np.lexsort(table[real].T)]
    rows, columns = linear_sum_assignment(table[real][:, found], maximize=True)
    class_of = np.full(len(values), -1)
    class_of[real[rows]] = np.flatnonzero(found)[columns]
    return classes, class_of[clusters] == classes, weights


def _hits(
    y_true: DataLike, labels: DataLike, features: DataLike, sample_weight: DataLike
) -> tuple[Array, Array]:
    """Return the right rows and all rows, as (n_groups, n_classes) tables."""
    classes, right, weights = match_classes(y_true, labels, sample_weight)
    groups = read_groups(features, labels)
    check_same_index(features, y_true, "sensitive_features")
    shape = len(groups), int(classes.max()) + 1
    counts = count_table(groups.codes, classes, shape, weights)
    hits = count_table(
        groups.codes, classes, shape, right if weights is None else right * weights
    )
    return hits[counts.any(axis=1)], counts[counts.any(axis=1)]
