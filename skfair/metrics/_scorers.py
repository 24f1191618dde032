"""Scorers: fairness measures that a search or cross-validation can call."""

import inspect
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn, Self, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy.stats import entropy
from sklearn.utils.metadata_routing import MetadataRequest

from skfair._utils._public import public
from skfair._utils._typing import Array, DataLike
from skfair._utils._unwrap import Unwrapped, missing_groups_of, takes, unwrap
from skfair.exceptions import ScoringError
from skfair.metrics._apply import apply_measure
from skfair.metrics._classes import (
    accuracy_gap,
    equalized_odds_difference,
    matched_accuracy_score,
)
from skfair.metrics._counts import GroupCounts
from skfair.metrics._geometry import (
    fair_frechet_distance,
    frechet_distance,
    worst_group_cost,
)
from skfair.metrics._probe import identifiability_score
from skfair.metrics._shares import (
    balance_score,
    demographic_parity_difference,
    impact_ratio_score,
    kl_fairness_error,
    mnce_score,
    proportional_balance_score,
)

_PENALTY = 1e6
_TIE_BREAK = 1e-15
_ROUTING = (
    "Call sklearn.set_config(enable_metadata_routing=True), and pass the groups as "
    "search.fit(X, sensitive_features=a) or "
    "cross_validate(..., params={'sensitive_features': a})."
)


@public("skfair.metrics")
class FairnessScorer:
    """A scorer for searches and cross-validation, which asks for the groups.

    Make one with :func:`make_fairness_scorer`, or use a ready one. Higher scores are
    always better, so a measure for which lower is fairer is negated:

    =============================== ==============================================
    Scorer                          Score
    =============================== ==============================================
    ``impact_ratio_scorer``         :func:`impact_ratio_score`
    ``balance_scorer``              :func:`balance_score`
    ``proportional_balance_scorer`` :func:`proportional_balance_score`
    ``mnce_scorer``                 :func:`mnce_score`
    ``matched_accuracy_scorer``     :func:`matched_accuracy_score`
    ``kl_scorer``                   minus :func:`kl_fairness_error`
    ``ffd_scorer``                  minus normalised :func:`fair_frechet_distance`
    ``frechet_scorer``              minus normalised :func:`frechet_distance`
    ``identifiability_scorer``      minus :func:`identifiability_score`
    ``worst_group_cost_scorer``     minus :func:`worst_group_cost`
    ``accuracy_gap_scorer``         minus :func:`accuracy_gap`
    ``demographic_parity_scorer``   minus :func:`demographic_parity_difference`
    ``equalized_odds_scorer``       minus :func:`equalized_odds_difference`
    =============================== ==============================================

    Parameters
    ----------
    metric : callable
        The measure.
    sign : {1, -1}
        The factor that makes the measure a score.
    worst : float
        The score when the measure is not finite, or a fitted group is absent.
    options : dict
        Keywords for `metric`.

    See Also
    --------
    make_fairness_scorer : Makes a scorer from any measure.

    Examples
    --------
    >>> from skfair.cluster import FairKMeans
    >>> from skfair.metrics import impact_ratio_scorer
    >>> from skfair.datasets import make_fair_blobs
    >>> X, _, groups = make_fair_blobs(300, group_shift=10, random_state=0)
    >>> model = FairKMeans(3, random_state=0).fit(X, sensitive_features=groups)
    >>> impact_ratio_scorer(model, X, sensitive_features=groups) >= 0.8
    True
    """

    def __init__(
        self,
        metric: Callable[..., float],
        sign: int,
        worst: float,
        options: dict[str, Any],
    ) -> None:
        self.metric, self.sign, self.worst, self.options = metric, sign, worst, options

    def __call__(
        self,
        estimator: Any,
        X: DataLike,
        y: DataLike = None,
        *,
        sensitive_features: DataLike = None,
        sample_weight: DataLike = None,
    ) -> float:
        """Label `X` by the fitted `estimator`, and score the labels.

        Parameters
        ----------
        estimator : estimator
            A fitted clusterer, which may be inside a Pipeline or a search.
        X : array-like of shape (n_samples, n_features)
            The rows to label.
        y : array-like of shape (n_samples,), default=None
            The true classes, for the measures that need them.
        sensitive_features : array-like, default=None
            The group of each row. It is not needed with
            :class:`~skfair.model_selection.GroupsFromColumns`.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row stands for.

        Returns
        -------
        float
            The score. Higher is better.

        Raises
        ------
        skfair.exceptions.ScoringError
            On any failure, so that a search stops and does not rank NaN.
        """
        try:
            return self._score(
                unwrap(estimator, X, sensitive_features), y, sample_weight
            )
        except Exception as error:
            failure = _FailedScore(f"{self!r} cannot score. {error}", error)
        return cast(float, failure) if _is_inside_search() else failure.item()

    def _score(self, inner: Unwrapped, y: DataLike, weights: DataLike) -> float:
        model, features = inner.estimator, inner.sensitive_features
        needs_groups = takes(self.metric, "sensitive_features")
        if needs_groups:
            _check_groups_arrived(inner)
        labels = inner.call("predict")
        first = next(iter(inspect.signature(self.metric).parameters))
        leading = [inner.points()] if first == "X" else [y] if first == "y_true" else []
        options = {"missing_groups": missing_groups_of(model), **self.options}
        measure = partial(
            apply_measure, self.metric, [*leading, labels], weights=weights, **options
        )
        if not needs_groups:
            return self.sign * measure(features=None)

        counts = GroupCounts(
            labels,
            sensitive_features=features,
            sample_weight=weights,
            missing_groups=options["missing_groups"],
        ).counts
        counts = counts[counts.any(axis=1)]
        # A fold that lacks a group would look balanced, whatever the clusters.
        n_fitted = sum(group is not None for group in getattr(model, "groups_", ()))
        n_absent = max(n_fitted, 2) - counts.shape[1]
        if n_absent <= 0:
            value = measure(features=features)
            if np.isfinite(value) and self.sign * value != self.worst:
                return self.sign * value
        # One rare group can give every candidate the worst score, and a search would
        # then return the first. How far the clusters follow the groups breaks the tie.
        sorting = _sorting(counts) if n_absent <= 0 else 1.0
        if not self.worst:
            return _TIE_BREAK * (1 - sorting)
        lacking = (2 - counts).clip(0).sum() + 2 * len(counts) * max(n_absent, 0)
        return self.worst * float(1 + lacking + sorting / 2)

    def get_metadata_routing(self) -> MetadataRequest:
        """Request the groups, and weights if the measure takes them.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
            The request, which nobody has to set.
        """
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sensitive_features", alias=True)
        if self._accept_sample_weight():
            request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """What a search asks when routing is off."""
        return takes(self.metric, "sample_weight")

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self.options.items())
        name = getattr(self.metric, "__name__", repr(self.metric))
        return f"make_fairness_scorer({name}{options})"


class _FailedScore(NDArrayOperatorsMixin):
    """A score that raises when it is read.

    scikit-learn's ``_score`` turns a scorer's exception into NaN, but calls ``item``
    on what the scorer returns outside that handler.
    """

    def __init__(self, message: str, cause: Exception) -> None:
        self.message, self.cause = message, cause

    def item(self) -> NoReturn:
        raise ScoringError(self.message) from self.cause

    __bool__ = __float__ = item

    def __array_ufunc__(self, *args: Any, **kwargs: Any) -> Self:
        """Survive arithmetic, as in a user's scorer that adds two others."""
        return self


def _is_inside_search() -> bool:
    """Whether scikit-learn's ``_score`` is among the callers."""
    return any(
        frame.f_code.co_name == "_score"
        and frame.f_globals["__name__"] == "sklearn.model_selection._validation"
        for frame, _ in traceback.walk_stack(inspect.currentframe())
    )


def _sorting(counts: Array) -> float:
    """The share of the groups' entropy that the clusters explain."""
    sizes = counts.sum(axis=1)
    left = sizes @ entropy(counts, axis=1) / sizes.sum()
    return float(1 - left / (entropy(counts.sum(axis=0)) or 1.0))


def _check_groups_arrived(inner: Unwrapped) -> None:
    if inner.sensitive_features is None:
        raise ValueError(f"It got no sensitive_features. {_ROUTING}")
    if getattr(inner.estimator, "groups_", True) is None:
        raise ValueError(
            f"The {type(inner.estimator).__name__} was fitted without "
            "sensitive_features. If a grid swaps it into a Pipeline, build that "
            "Pipeline with a fair estimator as its last step, and swap the others "
            f"in. Otherwise: {_ROUTING}"
        )


def make_fairness_scorer(
    metric: Callable[..., float],
    *,
    greater_is_better: bool = True,
    worst: float = -_PENALTY,
    **options: Any,
) -> FairnessScorer:
    """Make a scorer from a fairness measure.

    The scorer labels rows by ``predict``, on a bare estimator or through searches and
    pipelines. It measures geometry in a deep estimator's embedding, and otherwise in
    the clusterer's input. It uses ``sample_weight`` if the measure takes it, and leaves
    out rows of unknown group if the estimator has ``missing_groups="ignore"``.

    Parameters
    ----------
    metric : callable
        ``f(labels, *, sensitive_features)``, ``f(X, labels, *, sensitive_features)``
        or ``f(y_true, labels, *, sensitive_features)``. The name of the first
        parameter tells which.
    greater_is_better : bool, default=True
        If False, the score is minus the measure.
    worst : float, default=-1e6
        The score when the measure is not finite, or when the scored rows lack a fitted
        group. It is multiplied by one plus the rows that the cells lack to have two
        each. Ties at the worst score, 0 included, go to the clusters that follow the
        groups least, so that such candidates still rank.
    **options : dict
        Keywords for `metric`. ``missing_groups`` may be given for any measure, and
        takes the place of the estimator's.

    Returns
    -------
    FairnessScorer
        A scorer, whose higher scores are always better.

    See Also
    --------
    sklearn.metrics.make_scorer : The same for measures that need no groups.

    Examples
    --------
    Plain k-means misses the bounds of ``delta=0.1``, so its score is below zero:

    >>> from sklearn.cluster import KMeans
    >>> from skfair.metrics import make_fairness_scorer, max_violation
    >>> from skfair.datasets import make_fair_blobs
    >>> X, _, groups = make_fair_blobs(300, group_shift=10, random_state=0)
    >>> scorer = make_fairness_scorer(max_violation, greater_is_better=False, delta=0.1)
    >>> scorer(KMeans(3, random_state=0).fit(X), X, sensitive_features=groups) < 0
    True
    """
    inspect.signature(metric).bind_partial(
        **{k: v for k, v in options.items() if k != "missing_groups"}
    )
    return FairnessScorer(metric, 1 if greater_is_better else -1, worst, options)


def _loss_scorer(metric: Callable[..., float], **options: Any) -> FairnessScorer:
    return make_fairness_scorer(metric, greater_is_better=False, **options)


balance_scorer = make_fairness_scorer(balance_score, worst=0.0)
proportional_balance_scorer = make_fairness_scorer(
    proportional_balance_score, worst=0.0
)
impact_ratio_scorer = make_fairness_scorer(impact_ratio_score, worst=0.0)
mnce_scorer = make_fairness_scorer(mnce_score, worst=0.0)
matched_accuracy_scorer = make_fairness_scorer(matched_accuracy_score)
kl_scorer = _loss_scorer(kl_fairness_error)
ffd_scorer = _loss_scorer(fair_frechet_distance, normalize=True)
frechet_scorer = _loss_scorer(frechet_distance, normalize=True)
identifiability_scorer = _loss_scorer(identifiability_score)
# A cost has the units of X, so only a far larger penalty is sure to be worse.
worst_group_cost_scorer = _loss_scorer(worst_group_cost, worst=-1e100)
accuracy_gap_scorer = _loss_scorer(accuracy_gap)
demographic_parity_scorer = _loss_scorer(demographic_parity_difference)
equalized_odds_scorer = _loss_scorer(equalized_odds_difference)
