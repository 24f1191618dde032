"""Identifiability: how well a trained classifier tells the groups apart."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from skfair._data._duplicates import row_keys
from skfair._data._groups import read_groups
from skfair._data._memory import read_points
from skfair._data._rows import rows_by_code
from skfair._utils._public import public
from skfair._utils._random import draw_seed, make_rng
from skfair._utils._sklearn import HasMethods, Interval, validate_params
from skfair._utils._typing import Array, DataLike, Matrix, Seed
from skfair.metrics._cells import read_cells

_N_FOLDS = 3
_N_ROUNDS = 100
_FEWEST_ROWS = 2 * _N_FOLDS
# Identical rows that are more than this share of all are a real value, not copies.
_COMMON = 1 / 40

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
    """The held-out AUC of a classifier that predicts the group from `X`.

    It is about 0.5 when the groups cannot be told apart, and 1 when `X` gives them
    away; a stronger probe may find more. It is the mean over three folds, and over
    each group against the rest, so unequal groups do not move it. Copies of a row stay
    in one fold, so that memorising them earns nothing. A group of fewer than six rows
    is left out.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    labels : array-like of shape (n_samples,), default=None
        With clusters, the result is the mean of :func:`identifiability_by_cluster`,
        weighted by their sizes.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
    probe : classifier, default=None
        It needs ``predict_proba``. None is boosted trees, or logistic regression for
        sparse `X`.
    max_samples : int, default=20000
        About how many rows are used, drawn evenly from the groups.
    random_state : int, RandomState instance or None, default=0

    Examples
    --------
    >>> from skfair.datasets import make_identifiable_gaussians
    >>> from skfair.metrics import identifiability_score
    >>> X, _, a = make_identifiable_gaussians(300, random_state=0)
    >>> identifiability_score(X, sensitive_features=a) > 0.99
    True
    """
    rng = make_rng(random_state)
    if labels is not None:
        found = _by_cluster(X, labels, sensitive_features, probe, max_samples, rng)
        _, sizes, scores = zip(*found, strict=True)
        return float(np.average(scores, weights=sizes))
    points = read_points(X)
    groups, rows = read_groups(sensitive_features, X), np.arange(points.shape[0])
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
    """:func:`identifiability_score` within each cluster, with a probe for each.

    A cluster without two groups to compare scores 1: it gives the group away itself.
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
    """Probe ``X[rows]``, whose groups are `groups`; None if too few rows allow it."""
    sizes = np.bincount(groups)
    usable = np.flatnonzero(sizes >= _FEWEST_ROWS)
    if len(usable) < 2:
        return None
    quota = max(budget // len(usable), 5 * _FEWEST_ROWS)
    drawn = np.concatenate(
        [rng.permutation(np.flatnonzero(groups == g))[:quota] for g in usable]
    )
    X, groups = X[rows[drawn]], groups[drawn]
    folds = _deal_folds(X, groups, rng)
    if probe is None:
        probe = _default_probe(X, len(usable), sizes[usable].min(), n_rounds, rng)

    scores = []
    for fold in range(_N_FOLDS):
        train, test = folds != fold, folds == fold
        shared = np.intersect1d(groups[train], groups[test])
        if len(shared) > 1:
            model = clone(probe).fit(X[train], groups[train])
            columns = np.searchsorted(model.classes_, shared)
            chances = model.predict_proba(X[test]).T[columns]
            scores += [
                roc_auc_score(groups[test] == group, chance)
                for group, chance in zip(shared, chances, strict=True)
            ]
    return float(np.mean(scores)) if scores else None


def _deal_folds(X: Matrix, groups: Array, rng: np.random.Generator) -> Array:
    """Deal blocks of identical rows to the folds in turn, group by group."""
    keys = row_keys(X, np.zeros_like(groups))
    _, blocks, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    common = (sizes > max(_COMMON * len(keys), 1))[blocks]
    blocks[common] = len(sizes) + np.arange(common.sum())
    _, first, blocks = np.unique(blocks, return_index=True, return_inverse=True)
    turns = np.argsort(np.lexsort((rng.random(len(first)), groups[first])))
    return turns[blocks] % _N_FOLDS


def _default_probe(
    X: Matrix, n_groups: int, smallest: int, n_rounds: int, rng: np.random.Generator
) -> Any:
    if sparse.issparse(X):
        return make_pipeline(MaxAbsScaler(), LogisticRegression(max_iter=1000))
    # Boosting grows a tree for each of three or more groups, so it takes fewer rounds.
    if n_groups > 2:
        n_rounds = max(n_rounds * 3 // (2 * n_groups), 10)
    return HistGradientBoostingClassifier(
        learning_rate=min(10 / n_rounds, 0.3),
        max_iter=n_rounds,
        min_samples_leaf=int(np.clip(smallest // 4, 1, 20)),
        early_stopping=False,
        random_state=draw_seed(rng),
    )
