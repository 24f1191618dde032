"""What fairness costs, along a range of one parameter."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from skfair.metrics import balance_score
from skfair.metrics._geometry import kmeans_cost
from skfair.utils._public import public
from skfair.utils._typing import Array, DataLike
from skfair.utils._unwrap import fit_with_groups, last_estimator, unwrap


@public("skfair.model_selection")
@dataclass(frozen=True, eq=False)
class TradeoffCurve:
    """The result of :func:`tradeoff_curve`.

    Attributes
    ----------
    param_name : str
    param_values : list
    costs, fairness : ndarray of shape (n_values,)
    estimators : list
        The fitted estimator for each value.
    plain_cost : float
        The cost when the groups are ignored.
    fairness_name : str
    """

    param_name: str
    param_values: list[Any]
    costs: Array
    fairness: Array
    estimators: list[Any]
    plain_cost: float
    fairness_name: str

    @property
    def extra_costs(self) -> Array:
        """Each cost as a fraction above `plain_cost`."""
        return (self.costs - self.plain_cost) / (self.plain_cost or 1e-300)

    def fairest_within(self, extra_cost: float) -> Any:
        """Return the fairest estimator that costs at most this fraction more."""
        allowed = np.flatnonzero(self.extra_costs <= extra_cost)
        if not len(allowed):
            raise ValueError(
                f"No point costs at most {extra_cost:.1%} more than plain clustering; "
                f"the cheapest costs {self.extra_costs.min():.1%} more."
            )
        return self.estimators[
            max(allowed, key=lambda i: (self.fairness[i], -self.costs[i]))
        ]

    def cheapest_with(self, fairness: float) -> Any:
        """Return the cheapest estimator that is at least this fair."""
        allowed = np.flatnonzero(self.fairness >= fairness)
        if not len(allowed):
            raise ValueError(
                f"No point has {self.fairness_name} of {fairness:g}; the fairest has "
                f"{self.fairness.max():g}."
            )
        return self.estimators[allowed[self.costs[allowed].argmin()]]


def tradeoff_curve(
    estimator: Any,
    X: DataLike,
    *,
    sensitive_features: DataLike,
    param_name: str,
    param_range: Iterable[Any],
    fairness: Callable[..., float] = balance_score,
) -> TradeoffCurve:
    """Fit `estimator` for each value of a parameter; measure its cost and fairness.

    For `delta`, `min_balance` and `fairness_weight`, a centre-based estimator is fitted
    in full at the strictest value, and goes on from those centres to each looser one.

    Parameters
    ----------
    estimator : estimator or Pipeline
    X : array-like of shape (n_samples, n_features)
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
    param_name : str
    param_range : iterable
    fairness : callable, default=balance_score
        ``f(labels, *, sensitive_features)``, for which greater is fairer.

    Returns
    -------
    TradeoffCurve
        Its costs are ``inertia_`` or, where there is none, the k-means cost of the
        labels in the estimator's input.

    Examples
    --------
    >>> from skfair.cluster import FairKMeans
    >>> from skfair.datasets import make_fair_blobs
    >>> from skfair.model_selection import tradeoff_curve
    >>> X, _, a = make_fair_blobs(300, group_shift=10, random_state=0)
    >>> curve = tradeoff_curve(
    ...     FairKMeans(3, random_state=0), X, sensitive_features=a,
    ...     param_name="min_balance", param_range=[0, 0.5, 0.9],
    ... )
    >>> curve.cheapest_with(0.5).min_balance
    0.5
    """
    values = [v.item() if isinstance(v, np.generic) else v for v in param_range]
    if not values:
        raise ValueError("param_range is empty.")
    name = param_name.rpartition("__")[2]
    sign = {"delta": 1, "min_balance": -1, "fairness_weight": -1}.get(name, 0)
    if not all(isinstance(value, int | float) for value in values):
        sign = 0
    order = np.argsort(sign * np.array(values)) if sign else range(len(values))

    fitted = [clone(estimator).set_params(**{param_name: v}) for v in values]
    centers = None
    for position in order:
        last = last_estimator(fitted[position])
        last._warm_centers = centers
        fit_with_groups(fitted[position], X, None, sensitive_features)
        del last._warm_centers
        centers = getattr(last, "cluster_centers_", None) if sign else None

    points = unwrap(fitted[0], X, sensitive_features).X
    finals = [last_estimator(model) for model in fitted]
    costs = np.array([_cost(final, points) for final in finals])
    # One group makes every bound on shares hold, and every penalty vanish.
    plain = clone(finals[costs.argmin()])
    plain.set_params(
        **dict.fromkeys({"bounds", "proportions"} & set(plain.get_params()))
    )
    fit_with_groups(plain, points, None, np.zeros(points.shape[0], int))
    return TradeoffCurve(
        param_name,
        values,
        costs,
        np.array(
            [fairness(f.labels_, sensitive_features=sensitive_features) for f in finals]
        ),
        fitted,
        min(_cost(plain, points), costs.min()),
        getattr(fairness, "__name__", "fairness"),
    )


def _cost(estimator: Any, X: DataLike) -> float:
    if hasattr(estimator, "inertia_"):
        return float(estimator.inertia_)
    return kmeans_cost(X, estimator.labels_)
