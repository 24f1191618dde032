"""The base of the estimators that have centres, and so can label new rows."""

import warnings
from functools import partial
from typing import Any, ClassVar

from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skfair._assignment._batch import assign_batch
from skfair._assignment._costs import Costs
from skfair._assignment._parameters import (
    Request,
)
from skfair._assignment._parts import check_same_certainty, extend_rule
from skfair._assignment._rule import Rule
from skfair._centers._finish import Clustering
from skfair._centers._objectives import exact_costs, untied_costs
from skfair._centers._sampling import total_cost
from skfair._data._distances import distance_table
from skfair._data._duplicates import count_distinct
from skfair._data._groups import Groups
from skfair._data._input import (
    apply_to_rows,
    make_rows,
    one_group,
    read_new_groups,
    weigh,
)
from skfair._data._rows import Rows, refuse_lazy
from skfair._utils._typing import Array, DataLike, Matrix, Seed
from skfair.cluster._clusterer import BaseFairClusterer
from skfair.cluster._online import OnlineAssigner


def _has_bounds(estimator: FairClusterer) -> bool:
    if all(value is None for value in estimator._bound_parameters().values()):
        raise AttributeError("assign and stream keep hard bounds, and none are set.")
    return True


def _assigns_batches(estimator: FairClusterer) -> bool:
    if hasattr(estimator, "proxy_"):
        raise AttributeError("A group-blind model decides each row alone: use predict.")
    return _has_bounds(estimator)


class FairClusterer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseFairClusterer
):
    """Prediction by prices; a subclass's `_fit` ends by calling `_store`.

    A fitted model is its centres and a `Rule`, stored as a dict of arrays. `predict`,
    `transform` and `score` read no parameter, so `set_params` cannot change them.
    """

    __metadata_request__predict: ClassVar = {"sensitive_features": True}

    cluster_centers_: Array
    _rule: dict[str, Array]
    _metric: str
    _uses_groups: bool

    def fit_transform(
        self, X: DataLike, y: Any = None, *, sensitive_features: DataLike = None
    ) -> Array:
        """Fit, and return ``transform(X)``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to cluster.
        y : Ignored
            Not used.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row, as in :meth:`fit`.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_outputs)
            What :meth:`transform` returns for the rows.
        """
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
            The rows to label.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row. Required when the rule depends on it.
        random_state : int, RandomState instance or None, default=None
            Seeds the draw for the rows that tie. To stay fair over many small calls,
            leave it None or pass one RandomState: one int repeats one draw.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The cluster of each row.
        """
        costs, groups = self._new_costs(X, sensitive_features)
        if (proxy := getattr(self, "proxy_", None)) is not None:
            rule = Rule.of_prices(self._rule["prices"][proxy.classes_])
            return rule.label_blindly(costs, lambda chunk: proxy.predict_proba(chunk.X))
        if self._uses_groups:
            check_same_certainty(self._had_probabilities, groups)
        return self._rule_for(groups).label(costs, random_state, groups.probabilities)

    @available_if(_assigns_batches)
    def assign(
        self,
        X: DataLike,
        *,
        sensitive_features: DataLike = None,
        sample_weight: DataLike = None,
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
            The rows to label.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row. Required if `fit` had them.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as, in the cost and in every bound.
        random_state : int, RandomState instance or None, default=None
            As in :meth:`predict`, for such a small batch.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The cluster of each row.
        """
        check_is_fitted(self)
        self._validate_params()
        refuse_lazy(X, "X")
        costs, groups = self._new_costs(
            X, sensitive_features, sample_weight, needs_groups=True
        )
        request = self._request(groups, costs.rows.width)
        return assign_batch(
            costs, groups, request, self._rule_for(groups), random_state
        )

    @available_if(_has_bounds)
    def stream(self) -> OnlineAssigner:
        """Start a stream, which labels rows as they arrive within the current bounds.

        Unlike :meth:`predict`, it keeps running totals, and so stays near the bounds
        when the rows drift. Unlike :meth:`assign`, it need not wait for a batch.

        Returns
        -------
        stream : OnlineAssigner
            It has assigned no rows, and holds its own copy of the model.
        """
        return OnlineAssigner(self)

    def transform(self, X: DataLike) -> Array:
        """Return the distances from each row to the centres; no groups are needed.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to measure.

        Returns
        -------
        distances : ndarray of shape (n_samples, n_clusters)
            The distances, with no prices: the nearest centre is not the fair one.
        """
        points, metric = self._points(X), self._metric.removeprefix("sq")
        measure = partial(distance_table, centers=self._centers, metric=metric)
        return apply_to_rows(measure, points, width=len(self.cluster_centers_))

    def score(
        self, X: DataLike, y: Any = None, sample_weight: DataLike = None
    ) -> float:
        """Return minus the cost of `X` at the nearest centres, as ``KMeans`` does.

        It says nothing of fairness, for which :mod:`skfair.metrics` has scorers.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to score.
        y : Ignored
            Not used.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as.

        Returns
        -------
        score : float
            Minus the cost. Higher is better.
        """
        points = self._points(X)
        groups = weigh(one_group(points), sample_weight, X, points)
        rows = make_rows(
            points, groups.codes, 1, width=self._n_features_out, weights=groups.weights
        )
        return -total_cost(exact_costs(rows, self._centers, self._metric))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _centers(self) -> Array:
        """The centres, in the form that the metric takes."""
        return self.cluster_centers_

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    @staticmethod
    def _rows(X: Matrix, groups: Groups, n_clusters: int) -> Rows:
        rows = make_rows(
            X, groups.codes, len(groups), width=n_clusters, weights=groups.weights
        )
        rows.totals = groups.totals.astype(float)  # counting them again can take a pass
        return rows

    def _store(
        self,
        rule: Rule,
        centers: Array,
        labels: Array,
        metric: str = "sqeuclidean",
        *,
        uses_groups: bool = True,
    ) -> None:
        self._rule, self._metric = rule._asdict(), metric
        self._uses_groups = uses_groups
        self.cluster_centers_, self.labels_ = centers, labels

    def _store_bounded(self, result: Clustering, request: Request, metric: str) -> None:
        additive = bool(request.sets.family.all())
        rule = result.solution.rule(additive=additive)
        self._store(rule, result.centers, result.labels, metric)
        self.prices_, self.inertia_ = request.sets.prices_of(rule.prices), result.cost
        self.max_violation_ = request.violation(result.solution.counts)

    def _store_iterations(self, n_iter: int, converged: bool) -> None:
        self.n_iter_ = n_iter
        if not converged:
            warnings.warn(
                f"{type(self).__name__} has not converged: its centres were still "
                "moving after max_iter steps. Any hard bounds hold, but the cost could "
                "be lower. Raise max_iter.",
                ConvergenceWarning,
                stacklevel=6,
            )

    def _check_problem(self, data: Matrix, groups: Groups) -> None:
        super()._check_problem(data, groups)
        rows = make_rows(data, one_group(data).codes, 1, width=1)
        if (found := count_distinct(rows, self.n_clusters)) < self.n_clusters:
            warnings.warn(
                f"Number of distinct rows ({found}) is smaller than n_clusters "
                f"({self.n_clusters}), so some clusters hold the same rows as others.",
                ConvergenceWarning,
                stacklevel=5,
            )

    def _points(self, X: DataLike) -> Matrix:
        """Return new rows in the space of the centres."""
        check_is_fitted(self)
        return self._validate(X, reset=False)

    def _costs(self, points: Matrix, groups: Groups) -> Costs:
        centers = self._centers
        rows = make_rows(points, groups.codes, len(groups), width=len(centers))
        return untied_costs(rows, centers, self._metric)

    def _new_costs(
        self,
        X: DataLike,
        features: DataLike,
        sample_weight: DataLike = None,
        *,
        needs_groups: bool = False,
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
                sample_weight=sample_weight,
                missing=self._missing,
                probabilities=self._takes_probabilities,
                new_combinations=True,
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
        if not self._uses_groups or self.groups_ is None:
            return Rule.of_prices(rule.prices.repeat(len(groups), axis=0))
        return extend_rule(rule, self.groups_, self._group_totals, groups)
