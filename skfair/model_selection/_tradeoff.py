"""What fairness costs, along a range of one parameter."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone

from skfair._utils._public import public
from skfair._utils._typing import Array, DataLike
from skfair._utils._unwrap import (
    fit_with_groups,
    last_estimator,
    missing_groups_of,
    unwrap,
)
from skfair.cluster._base import FairClusterer
from skfair.metrics import balance_score
from skfair.metrics._apply import apply_measure
from skfair.metrics._geometry import kmeans_cost

#: The direction in which each parameter asks for less fairness.
_LOOSENING = {
    "delta": 1,
    "min_impact_ratio": -1,
    "min_balance": -1,
    "fairness_weight": -1,
}
_WITHOUT_GROUPS = {
    "bounds": None,
    "center_counts": None,
    "counts": None,
    "group_blind": False,
    "min_if_present": None,
    "proportions": None,
}
_WORTH_TRYING = 0.01


@public("skfair.model_selection")
@dataclass(frozen=True, eq=False)
class TradeoffCurve:
    """The result of :func:`tradeoff_curve`.

    Attributes
    ----------
    param_name : str
        The parameter that was varied.
    param_values : list
        Its values, in the order given.
    costs : ndarray of shape (n_values,)
        The cost of each fit. Lower is better.
    fairness : ndarray of shape (n_values,)
        The fairness of each fit's training labels. Higher is fairer.
    estimators : list
        The fitted estimator for each value.
    plain_cost : float
        The cost when the groups are ignored.
    fairness_name : str
        The name of the measure in `fairness`.

    See Also
    --------
    tradeoff_curve : Makes a curve.
    skfair.inspection.TradeoffDisplay : Plots it.

    Examples
    --------
    A budget of no extra cost buys no fairness, and a large one buys the most:

    >>> from skfair.cluster import FairKMeans
    >>> from skfair.datasets import make_fair_blobs
    >>> from skfair.model_selection import tradeoff_curve
    >>> X, _, a = make_fair_blobs(300, group_shift=10, random_state=0)
    >>> curve = tradeoff_curve(
    ...     FairKMeans(3, random_state=0), X, sensitive_features=a,
    ...     param_name="min_balance", param_range=[0, 0.5, 0.9],
    ... )
    >>> [curve.fairest_within(budget).min_balance for budget in (0.001, 10)]
    [0, 0.9]
    """

    param_name: str
    param_values: list[Any]
    costs: Array
    fairness: Array
    estimators: list[Any] = field(repr=False)
    plain_cost: float
    fairness_name: str

    @property
    def extra_costs(self) -> Array:
        """Each cost as a fraction above `plain_cost`."""
        return (self.costs - self.plain_cost) / (self.plain_cost or 1e-300)

    def fairest_within(self, extra_cost: float) -> Any:
        """Return the fairest estimator that costs at most this fraction more.

        Parameters
        ----------
        extra_cost : float
            The budget, as a fraction above `plain_cost`: 0.05 is 5% more.

        Returns
        -------
        estimator : estimator
            One of `estimators`. If none is so cheap, a ValueError is raised.
        """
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
        """Return the cheapest estimator that is at least this fair.

        Parameters
        ----------
        fairness : float
            The least value of the curve's measure.

        Returns
        -------
        estimator : estimator
            One of `estimators`. If none is so fair, a ValueError is raised.
        """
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
    sensitive_features: DataLike = None,
    sample_weight: DataLike = None,
    param_name: str,
    param_range: Iterable[Any],
    fairness: Callable[..., float] = balance_score,
) -> TradeoffCurve:
    """Fit `estimator` for each value of a parameter; measure its cost and fairness.

    For `delta`, `min_impact_ratio`, `min_balance` and `fairness_weight`, a centre-based
    estimator is fitted in full at the strictest value, and goes on from those centres,
    as its `init`, to each looser one. It then goes back from the plain clustering's
    centres, while that is better. A group-blind one is fitted in full at each value.

    Parameters
    ----------
    estimator : estimator or Pipeline
        The model, of which clones are fitted.
    X : array-like of shape (n_samples, n_features)
        The rows to cluster.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row. Not needed with :class:`GroupsFromColumns`.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row counts as, in the fits, the costs and `fairness`.
    param_name : str
        The parameter to vary, as ``set_params`` names it.
    param_range : iterable
        Its values. ``"group_blind"`` with ``[False, True]`` sets the blind rule beside
        the one that sees the group.
    fairness : callable, default=balance_score
        ``f(labels, *, sensitive_features)``, for which greater is fairer.

    Returns
    -------
    TradeoffCurve
        Its costs are ``inertia_`` or, where there is none, the k-means cost of the
        labels in the estimator's input.

    See Also
    --------
    BestFairEnough : The same choice on held-out folds, in a search.
    skfair.inspection.TradeoffDisplay : Plots the curve.

    Examples
    --------
    Fairness costs more, so the cheapest fit with a balance of 0.5 asks for no more:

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

    def fit_to_X(model: Any) -> Any:
        return fit_with_groups(
            model, X, None, sensitive_features, sample_weight=sample_weight
        )

    def fit(value: Any, start: Array | None = None) -> Any:
        model = clone(estimator).set_params(**{param_name: value})
        if start is None:
            return fit_to_X(model)
        template = last_estimator(model)
        init, template.init = template.init, start
        fit_to_X(model)
        # A later fit, to other rows, must not start from these centres.
        template.init = last_estimator(model).init = init
        return model

    path = _from_strictest(estimator, param_name, values)
    fitted = _follow(fit, values, path) if path else list(map(fit, values))
    _, points, groups = unwrap(fitted[0], X, sensitive_features)
    costs = np.array([_cost(model, points, sample_weight) for model in fitted])
    plain = _fit_plain(last_estimator(fitted[costs.argmin()]), points, sample_weight)

    # Loose bounds may allow other clusters altogether, such as one for the outliers.
    if path and costs[path[-1]] > (1 + _WORTH_TRYING) * plain.inertia_:
        best = plain
        for position in reversed(path):
            trial = fit(values[position], best.cluster_centers_)
            best = last_estimator(trial)
            if _energy(best) >= _energy(last_estimator(fitted[position])):
                break
            fitted[position], costs[position] = trial, best.inertia_

    scores = [
        apply_measure(
            fairness,
            [model.labels_],
            groups,
            weights=sample_weight,
            missing_groups=missing_groups_of(model),
        )
        for model in map(last_estimator, fitted)
    ]
    return TradeoffCurve(
        param_name,
        values,
        costs,
        np.array(scores),
        fitted,
        min(_cost(plain, points, sample_weight), costs.min()),
        getattr(fairness, "__name__", "fairness"),
    )


def _from_strictest(estimator: Any, param_name: str, values: list[Any]) -> list[int]:
    """The order in which to go through `values` warm; empty if there is none."""
    sign = _LOOSENING.get(param_name.rpartition("__")[2])
    is_numeric = all(isinstance(value, int | float) for value in values)
    last = last_estimator(estimator)
    goes_on = isinstance(last, FairClusterer) and hasattr(last, "init")
    if not (sign and is_numeric and goes_on) or getattr(last, "group_blind", False):
        return []
    return sorted(range(len(values)), key=lambda position: sign * values[position])


def _follow(fit: Callable[..., Any], values: list[Any], path: list[int]) -> list[Any]:
    """Fit along `path`, starting each fit where the last two point."""
    fitted: dict[int, Any] = {}
    trail: list[tuple[float, Array]] = []
    for position in path:
        value, start = values[position], trail[-1][1] if trail else None
        if len(trail) > 1 and trail[-1][0] != trail[-2][0]:
            (first, before), (second, now) = trail[-2:]
            start = now + (now - before) * min((value - second) / (second - first), 2)
        fitted[position] = fit(value, start)
        trail.append((value, last_estimator(fitted[position]).cluster_centers_))
    return [fitted[position] for position in range(len(values))]


def _fit_plain(estimator: Any, X: DataLike, weights: DataLike) -> Any:
    """Fit with one group, for which all bounds on shares hold and penalties vanish."""
    own = _WITHOUT_GROUPS.keys() & estimator.get_params()
    plain = clone(estimator).set_params(**{name: _WITHOUT_GROUPS[name] for name in own})
    one = np.zeros(np.shape(X)[0], int)
    return fit_with_groups(plain, X, None, one, sample_weight=weights)


def _energy(estimator: Any) -> float:
    """What the estimator minimises: its cost, and its penalty if it has one."""
    return float(getattr(estimator, "energies_", [estimator.inertia_])[-1])


def _cost(estimator: Any, X: DataLike, weights: DataLike) -> float:
    estimator = last_estimator(estimator)
    if hasattr(estimator, "inertia_"):
        return float(estimator.inertia_)
    return kmeans_cost(X, estimator.labels_, weights)
