"""An estimate of each row's group from X, for a rule that may not see the group."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.validation import has_fit_parameter

from skfair._data._groups import Groups
from skfair._utils._typing import Array, Matrix

_N_FOLDS = 3


class Proxy(NamedTuple):
    """A fitted classifier, and its (n_samples, n_groups) probabilities for the rows."""

    classifier: Any
    seen: Array  # by the classifier itself
    unseen: Array  # by ones that were fitted without the row
    calibration: Array  # the linear map from probabilities to expected groups


def fit_proxy(
    classifier: Any, X: Matrix, groups: Groups, rng: np.random.Generator
) -> Proxy:
    """Fit a copy of `classifier`, or the default one, to predict the groups' codes."""
    codes, n_rows = groups.codes, len(groups.codes)
    if classifier is None:
        classifier = _default_classifier(X, int(rng.integers(2**31)))
    weights = np.ones(n_rows) if groups.weights is None else groups.weights
    weights = weights / weights.mean()
    is_weighted = groups.weights is not None and has_fit_parameter(
        classifier, "sample_weight"
    )

    def fit(rows: Array) -> Any:
        model = clone(classifier) if np.ptp(codes[rows]) else DummyClassifier()
        extra = {"sample_weight": weights[rows]} if is_weighted else {}
        return model.fit(X[rows], codes[rows], **extra)

    def estimate(model: Any, rows: Matrix) -> Array:
        probabilities = np.zeros((rows.shape[0], len(groups)))
        probabilities[:, model.classes_] = model.predict_proba(rows)
        return probabilities

    # Dealt by group; scikit-learn's stratified folds refuse a group of two rows.
    folds, unseen = np.empty(n_rows, int), np.empty((n_rows, len(groups)))
    folds[np.lexsort((rng.random(n_rows), codes))] = np.arange(n_rows) % _N_FOLDS
    for fold in np.unique(folds):
        unseen[folds == fold] = estimate(fit(folds != fold), X[folds == fold])
    final = fit(np.ones(n_rows, bool))

    truth = groups.probabilities
    truth = np.eye(len(groups))[codes] if truth is None else truth
    roots = np.sqrt(weights)[:, None]
    calibration = np.linalg.lstsq(roots * unseen, roots * truth)[0]
    # The estimates must add up to the true totals, or no counts might meet the bounds.
    seen = estimate(final, X)
    calibration += np.average(truth - seen @ calibration, axis=0, weights=weights)
    return Proxy(final, seen, unseen, calibration)


def _default_classifier(X: Matrix, seed: int) -> Any:
    if sparse.issparse(X):  # which boosted trees do not take
        return make_pipeline(MaxAbsScaler(), LogisticRegression(max_iter=1000))
    # Small, so that it treats the training rows much as it will treat new ones.
    return HistGradientBoostingClassifier(
        max_iter=50,
        learning_rate=0.2,
        max_leaf_nodes=12,
        l2_regularization=10.0,
        early_stopping=False,
        random_state=seed,
    )
