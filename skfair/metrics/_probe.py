"""Identifiability: how well a trained classifier tells the groups apart."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from skfair._data._duplicates import row_keys
from skfair._data._groups import read_groups
from skfair._data._memory import read_points
from skfair._data._rows import rows_by_code
from skfair._utils._public import public
from skfair._utils._random import draw_seed, make_rng
from skfair._utils._sklearn import HasMethods, Interval, validate_params
from skfair._utils._typing import Array, DataLike, Matrix, Seed
from skfair.metrics import _classifiers as probes
from skfair.metrics._cells import read_cells

_N_FOLDS = 3
_N_ROUNDS = 100
_FEWEST_ROWS = 2 * _N_FOLDS
# Identical rows that are more than this share of all are a real value, not copies.
_COMMON = 1 / 40
_EVERY_PROBE = "all"

_check_parameters = validate_params(
    {
        "probe": [HasMethods(["fit", "predict_proba"]), None],
        "max_samples": [Interval(Integral, 100, None, closed="left")],
        "random_state": ["random_state"],
    },
    prefer_skip_nested_validation=False,
)


@public("skfair.metrics")
@_check_parameters
def identifiability_score(
    X: DataLike,
    labels: DataLike = None,
    *,
    sensitive_features: DataLike,
    probe: Any = None,
    max_samples: int = 20_000,
    random_state: Seed = 0,
) -> float:
    """The best held-out AUC of several classifiers that predict the group from `X`.

    It is about 0.5 when the groups cannot be told apart, and 1 when `X` gives them
    away, so lower is fairer.

    Without `labels` it measures **overall**, so it includes what a row's cluster says
    of its group. With `labels` it measures **within clusters**, and leaves that out.

    The probes are a linear model, nearest neighbours, an RBF machine, an MLP and
    boosted trees, each on standardised and on whitened columns. Whitening finds a group
    that survives in a direction of little variance.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows or the embedding to probe.
    labels : array-like of shape (n_samples,), default=None
        With clusters, the result is the mean of :func:`identifiability_by_cluster`,
        weighted by their sizes.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row; several columns mean their intersections.
    probe : classifier, default=None
        A classifier with ``predict_proba``, to use alone and on `X` as it is.
    max_samples : int, default=20000
        About how many rows are used, drawn evenly from the groups.
    random_state : int, RandomState instance or None, default=0
        Seeds the rows drawn, the folds and the probes.

    Returns
    -------
    auc : float
        The mean over three folds, and over each group against the rest, so unequal
        groups do not move it.

    See Also
    --------
    identifiability_by_cluster : The score of each cluster.
    fair_frechet_distance : A distance between the groups that needs no classifier.

    Notes
    -----
    Copies of a row stay in one fold, so that memorising them earns nothing. A group of
    fewer than six rows is left out. The best of several noisy figures is a little high:
    on a few hundred rows, compare it with the score of shuffled groups.

    To judge a learnt embedding, pass rows that its fit did not see.

    Examples
    --------
    >>> import numpy as np
    >>> from skfair.metrics import identifiability_score
    >>> X = np.random.default_rng(0).normal(size=(400, 3))
    >>> group = np.arange(400) % 2

    Rows that have nothing to do with the group score about 0.5:

    >>> identifiability_score(X, sensitive_features=group) < 0.6
    True

    Groups with the same mean but different spreads are still told apart:

    >>> X[group == 1] *= 4
    >>> identifiability_score(X, sensitive_features=group) > 0.9
    True
    """
    rng = make_rng(random_state)
    if labels is not None:
        found = _by_cluster(X, labels, sensitive_features, probe, max_samples, rng)
        _, sizes, scores = zip(*found, strict=True)
        return float(np.average(scores, weights=sizes))
    points = read_points(X)
    groups, rows = read_groups(sensitive_features, X), np.arange(points.shape[0])
    probe = _EVERY_PROBE if probe is None else probe
    score = held_out_auc(points, rows, groups.codes, probe, max_samples, rng)
    if score is None:
        raise ValueError(
            f"A probe needs two groups with {_FEWEST_ROWS} distinct rows or more each."
        )
    return score


@public("skfair.metrics")
@_check_parameters
def identifiability_by_cluster(
    X: DataLike,
    labels: DataLike,
    *,
    sensitive_features: DataLike,
    probe: Any = None,
    max_samples: int = 20_000,
    random_state: Seed = 0,
) -> dict[Any, float]:
    """How well classifiers predict the group from `X`, within each cluster.

    Each cluster gets the probes of :func:`identifiability_score`, trained on its own
    rows. A score is about 0.5 where the groups cannot be told apart, and 1 where `X`
    gives them away, so lower is fairer.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows or the embedding to probe.
    labels : array-like of shape (n_samples,)
        The cluster of each row.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row; several columns mean their intersections.
    probe : classifier, default=None
        A classifier with ``predict_proba``, to use in place of the several probes.
    max_samples : int, default=20000
        About how many rows are used in all.
    random_state : int, RandomState instance or None, default=0
        Seeds the rows drawn, the folds and the probes.

    Returns
    -------
    aucs : dict
        Each cluster's score. A cluster without two groups to compare scores 1: it
        gives the group away itself.

    See Also
    --------
    identifiability_score : One score for all rows.

    Examples
    --------
    The groups differ in the second cluster alone:

    >>> import numpy as np
    >>> from skfair.metrics import identifiability_by_cluster
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> labels, group = np.arange(200) // 100, np.arange(200) % 2
    >>> X[(labels == 1) & (group == 1)] += 5
    >>> scores = identifiability_by_cluster(X, labels, sensitive_features=group)
    >>> scores[0] < 0.7, scores[1] > 0.99
    (True, True)
    """
    rng = make_rng(random_state)
    found = _by_cluster(X, labels, sensitive_features, probe, max_samples, rng)
    return {cluster: score for cluster, _, score in found}


def _by_cluster(
    X: DataLike,
    labels: DataLike,
    features: DataLike,
    probe: Any,
    max_samples: int,
    rng: np.random.Generator,
) -> Iterator[tuple[Any, int, float]]:
    points, cells = read_points(X), read_cells(labels, features, X)
    members = rows_by_code(cells.codes, cells.counts[:-1].sum(axis=1))
    probe = _EVERY_PROBE if probe is None else probe
    budget = max(max_samples // len(cells.clusters), 100)
    n_rounds = max(_N_ROUNDS // len(cells.clusters), _N_ROUNDS // 3)
    for cluster, rows in zip(cells.clusters.tolist(), members, strict=True):
        groups = cells.groups.codes[rows]
        score = held_out_auc(points, rows, groups, probe, budget, rng, n_rounds)
        yield cluster, len(rows), 1.0 if score is None else score


def held_out_auc(
    X: Matrix,
    rows: Array,
    groups: Array,
    probe: Any,
    budget: int,
    rng: np.random.Generator,
    n_rounds: int = _N_ROUNDS,
) -> float | None:
    """Probe ``X[rows]``, whose groups are `groups`; None if too few rows allow it.

    `probe` is a classifier, "all", or None for a quick look by the linear probe and
    the trees.
    """
    sizes = np.bincount(groups)
    usable = np.flatnonzero(sizes >= _FEWEST_ROWS)
    if len(usable) < 2:
        return None
    quota = max(budget // len(usable), 5 * _FEWEST_ROWS)
    drawn = np.concatenate(
        [rng.permutation(np.flatnonzero(groups == g))[:quota] for g in usable]
    )
    X, groups = X[rows[drawn]], groups[drawn]
    folds, seed = _deal_folds(X, groups, rng), draw_seed(rng)
    scores = [
        _cross_validate(classify, columns, groups, folds, seed)
        for classify, columns in _panel(X, probe, n_rounds)
    ]
    return max((score for score in scores if score is not None), default=None)


def _panel(X: Matrix, probe: Any, n_rounds: int) -> list[tuple[probes.Probe, Matrix]]:
    """Each probe to try, with the columns that it is shown."""
    if hasattr(probe, "fit"):
        return [(partial(probes.given, classifier=probe), X)]
    X, trees = probes.standardize(X), partial(probes.trees, n_rounds=n_rounds)
    views = [] if sparse.issparse(X) else [X]
    if probe is None:
        return [(probes.linear, X), *product([trees], views)]
    views.append(whitened := probes.whiten(X))
    curved: list[probes.Probe] = [probes.neighbors, probes.rbf, probes.mlp, trees]
    return [(probes.linear, X), (probes.linear, whitened), *product(curved, views)]


def _cross_validate(
    classify: probes.Probe, X: Matrix, groups: Array, folds: Array, seed: int
) -> float | None:
    scores: list[float] = []
    for fold in range(_N_FOLDS):
        train, test = folds != fold, folds == fold
        known, codes = np.unique(groups[train], return_inverse=True)
        shared = np.intersect1d(known, groups[test])
        if len(shared) > 1:
            chances = classify(X[train], codes, X[test], seed)
            members = groups[test, None] == shared
            scores.extend(_auc(members, chances[:, known.searchsorted(shared)]))
    return float(np.mean(scores)) if scores else None


def _auc(members: Array, chances: Array) -> Array:
    """Each column's area under the ROC curve, as the Mann-Whitney statistic."""
    n_members = members.sum(axis=0)
    mean_ranks = (rankdata(chances, axis=0) * members).sum(axis=0) / n_members
    return (mean_ranks - (n_members + 1) / 2) / (len(members) - n_members)


def _deal_folds(X: Matrix, groups: Array, rng: np.random.Generator) -> Array:
    """Deal blocks of identical rows to the folds in turn, group by group."""
    keys = row_keys(X, np.zeros_like(groups))
    _, blocks, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    common = (sizes > max(_COMMON * len(keys), 1))[blocks]
    blocks[common] = len(sizes) + np.arange(common.sum())
    _, first, blocks = np.unique(blocks, return_index=True, return_inverse=True)
    turns = np.argsort(np.lexsort((rng.random(len(first)), groups[first])))
    return turns[blocks] % _N_FOLDS
