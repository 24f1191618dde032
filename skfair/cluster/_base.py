"""The contract that every estimator keeps."""

import warnings
from abc import ABC, abstractmethod
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skfair._assignment._batch import assign_batch
from skfair._assignment._costs import Costs
from skfair._assignment._parameters import (
    BOUND_PARAMETERS,
    ProtectedSets,
    Request,
    check_size,
)
from skfair._assignment._rule import Rule
from skfair._centers._finish import Clustering
from skfair._centers._objectives import OBJECTIVES
from skfair._centers._sampling import total_cost
from skfair._data._distances import distance_table
from skfair._data._duplicates import count_distinct
from skfair._data._groups import Groups
from skfair._data._input import (
    apply_to_rows,
    drop_lazy,
    make_rows,
    one_group,
    read_fit_groups,
    read_new_groups,
    validate_X,
)
from skfair._data._rows import Rows, refuse_lazy
from skfair._pickles import migrate, stamp
from skfair._utils._sklearn import Interval, check_sample_weight, fit_context
from skfair._utils._typing import Array, DataLike, Matrix, Seed
from skfair.exceptions import MissingSensitiveFeaturesWarning


def _has_bounds(estimator: "FairClusterer") -> bool:
    if all(value is None for value in estimator._bound_parameters().values()):
        raise AttributeError("assign holds a batch to hard bounds, and none are set.")
    return True


class FairClusterer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator, ABC
):
    """Validation, groups and prediction by prices; a subclass supplies `_fit`.

    A fitted model is its centres and a `Rule`, stored as a dict of arrays. `predict`,
    `transform` and `score` read no parameter, so `set_params` cannot change them.
    """

    __metadata_request__fit: ClassVar = {"sensitive_features": True}
    __metadata_request__predict: ClassVar = {"sensitive_features": True}
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    _takes_dask = False

    n_clusters: int
    random_state: Seed
    verbose: int
    cluster_centers_: Array
    labels_: Array
    _rule: dict[str, Array]
    _metric: str
    _uses_groups: bool
    _additive: bool  # whether a group's price is the sum of its columns' prices

    @abstractmethod
    def _fit(self, X: Matrix, groups: Groups) -> None:
        """Call `_store`, and set `n_iter_` and the other fitted attributes."""

    @fit_context(prefer_skip_nested_validation=True)
    def fit(
        self, X: DataLike, y: Any = None, *, sensitive_features: DataLike = None
    ) -> Self:
        """Cluster the rows of `X`.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : Ignored
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row; several columns mean their intersections. Without
            it the clustering is plain, and a warning says so.

        Returns
        -------
        self
        """
        before = vars(self).copy()
        try:
            for name in before:
                if name.endswith("_") and not name.startswith("_"):
                    delattr(self, name)
            data = self._validate(X, reset=True)
            groups = self._read_fit_groups(sensitive_features, X, data)
            if data.shape[0] < self.n_clusters:
                raise ValueError(
                    f"n_samples={data.shape[0]} should be >= "
                    f"n_clusters={self.n_clusters}."
                )
            check_size(self.n_clusters, len(groups))
            self._warn_of_few_distinct_rows(data)
            self._fit(data, groups)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def fit_predict(
        self, X: DataLike, y: Any = None, *, sensitive_features: DataLike = None
    ) -> Array:
        """Fit, and return `labels_`."""
        return self.fit(X, sensitive_features=sensitive_features).labels_

    def fit_transform(
        self, X: DataLike, y: Any = None, *, sensitive_features: DataLike = None
    ) -> Array:
        """Fit, and return ``transform(X)``."""
        return self.fit(X, sensitive_features=sensitive_features).transform(X)

    def predict(
        self,
        X: DataLike,
        *,
        sensitive_features: DataLike = None,
        random_state: Seed = None,
    ) -> Array:
        """Label new rows by the fitted rule.

        Each row is decided alone, and gets the same label every time, unless it ties.
        Where the fit split identical rows between clusters, a batch of such rows is
        dealt in the same proportions, and a lone one is drawn by them.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row. Required when the rule depends on it.
        random_state : int, RandomState instance or None, default=None
            Seeds the draw for the rows that tie. To stay fair over many small calls,
            leave it None or pass one RandomState: one int repeats one draw.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        costs, groups = self._new_costs(X, sensitive_features)
        return self._rule_for(groups).label(costs, random_state)

    @available_if(_has_bounds)
    def assign(
        self,
        X: DataLike,
        *,
        sensitive_features: DataLike = None,
        random_state: Seed = None,
    ) -> Array:
        """Label a new batch so that the batch itself meets the current bounds.

        :meth:`predict` meets them only on average. Here a row's label depends on the
        other rows, shares and selection rates are the batch's own, and a cluster may be
        left empty unless `size_min` is set. A batch that is too small to be fair by
        itself, such as one row, follows :meth:`predict` as far as the bounds allow.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row. Required if `fit` had them.
        random_state : int, RandomState instance or None, default=None
            As in :meth:`predict`, for such a small batch.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        self._validate_params()
        refuse_lazy(X, "X")
        costs, groups = self._new_costs(X, sensitive_features, needs_groups=True)
        request = self._request(groups, costs.rows.width)
        return assign_batch(costs, request, self._rule_for(groups), random_state)

    def transform(self, X: DataLike) -> Array:
        """Return the distances from each row to the centres; no groups are needed."""
        points, metric = self._points(X), self._metric.removeprefix("sq")
        measure = partial(distance_table, centers=self.cluster_centers_, metric=metric)
        return apply_to_rows(measure, points, width=len(self.cluster_centers_))

    def score(
        self, X: DataLike, y: Any = None, sample_weight: DataLike = None
    ) -> float:
        """Return minus the cost of `X` at the nearest centres, as ``KMeans`` does.

        It says nothing of fairness, for which :mod:`skfair.metrics` has scorers.
        """
        points = self._points(X)
        rows = self._costs(points, one_group(points)).rows
        costs = OBJECTIVES[self._metric].exact_costs(rows, self.cluster_centers_)
        if sample_weight is not None:
            refuse_lazy(X, "X, with sample_weight,")
            costs.rows.weights = check_sample_weight(
                sample_weight, points, dtype=np.float64
            )
        return -total_cost(costs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __getstate__(self) -> dict[str, Any]:
        return stamp(drop_lazy(super().__getstate__()))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrate(type(self), state))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _validate(self, X: DataLike, *, reset: bool) -> Matrix:
        return validate_X(self, X, reset=reset, accept_dask=self._takes_dask)

    @staticmethod
    def _rows(X: Matrix, groups: Groups, n_clusters: int) -> Rows:
        rows = make_rows(X, groups.codes, len(groups), width=n_clusters)
        rows.totals = groups.totals.astype(float)  # counting them again can take a pass
        return rows

    def _bound_parameters(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in BOUND_PARAMETERS
            if hasattr(self, name)
        }

    def _request(self, groups: Groups, n_clusters: int) -> Request:
        """The hard bounds that the parameters ask of these groups."""
        parameters = self._bound_parameters()
        if self.groups_ is None:
            parameters["bounds"] = None
        return Request.of(groups, n_clusters, **parameters)

    def _store(
        self,
        rule: Rule,
        centers: Array,
        labels: Array,
        metric: str = "sqeuclidean",
        *,
        uses_groups: bool = True,
        additive: bool = False,
    ) -> None:
        self._rule, self._metric = rule._asdict(), metric
        self._uses_groups, self._additive = uses_groups, additive
        self.cluster_centers_, self.labels_ = centers, labels

    def _store_bounded(self, result: Clustering, request: Request, metric: str) -> None:
        additive = bool(request.sets.family.all())
        rule = result.solution.rule(additive=additive)
        self._store(rule, result.centers, result.labels, metric, additive=additive)
        self.prices_, self.inertia_ = request.sets.prices_of(rule.prices), result.cost
        self.max_violation_ = request.constraints().violation(result.solution.counts)

    def _store_iterations(self, n_iter: int, converged: bool) -> None:
        self.n_iter_ = n_iter
        if not converged:
            warnings.warn(
                f"{type(self).__name__} has not converged: its centres were still "
                "moving after max_iter steps. Any hard bounds hold, but the cost could "
                "be lower. Raise max_iter.",
                ConvergenceWarning,
                stacklevel=5,
            )

    def _warn_of_few_distinct_rows(self, data: Matrix) -> None:
        rows = make_rows(data, one_group(data).codes, 1, width=1)
        if (found := count_distinct(rows, self.n_clusters)) < self.n_clusters:
            warnings.warn(
                f"Number of distinct rows ({found}) is smaller than n_clusters "
                f"({self.n_clusters}), so some clusters hold the same rows as others.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _points(self, X: DataLike) -> Matrix:
        """Return new rows in the space of the centres."""
        check_is_fitted(self)
        return self._validate(X, reset=False)

    def _costs(self, points: Matrix, groups: Groups) -> Costs:
        centers = self.cluster_centers_
        rows = make_rows(points, groups.codes, len(groups), width=len(centers))
        return OBJECTIVES[self._metric].costs(rows, centers)

    def _new_costs(
        self, X: DataLike, features: DataLike, *, needs_groups: bool = False
    ) -> tuple[Costs, Groups]:
        """Return the costs that the rule prices for new rows, and their groups."""
        check_is_fitted(self)
        data = self._validate(X, reset=False)
        groups = (
            one_group(data)
            if not (self._uses_groups or needs_groups)
            else read_new_groups(
                features,
                X,
                data,
                estimator_name=type(self).__name__,
                known=self.groups_,
                known_columns=self._group_columns,
                new_combinations=self._additive,
            )
        )
        return self._rule_costs(data, groups), groups

    def _rule_costs(self, data: Matrix, groups: Groups) -> Costs:
        """The costs that the rule prices, for validated rows."""
        return self._costs(data, groups)

    def _rule_for(self, groups: Groups) -> Rule:
        """The rule, with prices for any of these groups that the fit did not price."""
        rule = Rule(**self._rule)
        if len(groups) == len(rule.prices):
            return rule
        if not self._additive:
            return Rule.of_prices(rule.prices.repeat(len(groups), axis=0))
        members = ProtectedSets.of(groups.labels, groups.columns, False).members
        new = members.T[len(rule.prices) :] @ self.prices_
        return rule._replace(prices=np.vstack([rule.prices, new]))

    def _read_fit_groups(self, features: DataLike, X: DataLike, data: Matrix) -> Groups:
        if features is None:
            warnings.warn(
                f"{type(self).__name__} was fitted without sensitive_features, so its "
                "clusters are not made fair. Pass fit(X, sensitive_features=...), by "
                "name: y is ignored. In a Pipeline or a search, first call "
                "sklearn.set_config(enable_metadata_routing=True).",
                MissingSensitiveFeaturesWarning,
                stacklevel=4,
            )
        groups = read_fit_groups(features, X, data)
        self.groups_ = None if features is None else groups.labels
        self._group_columns = () if features is None else groups.columns
        return groups
