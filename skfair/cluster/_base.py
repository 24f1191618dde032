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
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skfair._assignment._bounds import check_size
from skfair._assignment._costs import Costs
from skfair._assignment._rule import Rule
from skfair._centers._objectives import Means, Objective
from skfair._centers._sampling import total_cost
from skfair._data._distances import distance_table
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
from skfair._data._rows import refuse_lazy
from skfair._utils._sklearn import Interval, check_sample_weight, fit_context
from skfair._utils._typing import Array, DataLike, Matrix, Seed
from skfair.exceptions import MissingSensitiveFeaturesWarning


class FairClusterer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator, ABC
):
    """Validation, groups and prediction by prices; a subclass supplies `_fit`.

    A fitted model is its centres and a `Rule`, stored as a dict of arrays.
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

    @abstractmethod
    def _fit(self, X: Matrix, groups: Groups) -> None:
        """Call `_store`, and set `n_iter_` and the other fitted attributes."""

    @property
    def _objective(self) -> Objective:
        """The cost of a row at a centre."""
        return Means()

    @property
    def _rule_uses_groups(self) -> bool:
        return True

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

    def predict(self, X: DataLike, *, sensitive_features: DataLike = None) -> Array:
        """Label new rows by the fitted rule.

        Each row is decided alone, except that identical rows which the fit split
        between clusters are split in the same proportions.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row. Required when the rule depends on it.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        costs, groups = self._new_costs(X, sensitive_features)
        return self._rule_for(groups).label(costs)

    def transform(self, X: DataLike) -> Array:
        """Return the distances from each row to the centres; no groups are needed."""
        points, metric = self._points(X), self._objective.metric.removeprefix("sq")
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
        costs = self._objective.exact_costs(rows, self.cluster_centers_)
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
        return drop_lazy(super().__getstate__())

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _validate(self, X: DataLike, *, reset: bool) -> Matrix:
        return validate_X(self, X, reset=reset, accept_dask=self._takes_dask)

    def _store(self, rule: Rule, centers: Array, labels: Array) -> None:
        self._rule = rule._asdict()
        self.cluster_centers_, self.labels_ = centers, labels

    def _points(self, X: DataLike) -> Matrix:
        """Return new rows in the space of the centres."""
        check_is_fitted(self)
        return self._validate(X, reset=False)

    def _costs(self, points: Matrix, groups: Groups) -> Costs:
        centers = self.cluster_centers_
        rows = make_rows(points, groups.codes, len(groups), width=len(centers))
        return self._objective.costs(rows, centers)

    def _new_costs(self, X: DataLike, features: DataLike) -> tuple[Costs, Groups]:
        """Return the costs that the rule prices for new rows, and their groups."""
        points = self._points(X)
        groups = self._read_new_groups(features, X, points)
        return self._costs(points, groups), groups

    def _rule_for(self, groups: Groups) -> Rule:
        return Rule(**self._rule)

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

    def _read_new_groups(self, features: DataLike, X: DataLike, data: Matrix) -> Groups:
        if not self._rule_uses_groups:
            return one_group(data)
        return read_new_groups(
            features,
            X,
            data,
            estimator_name=type(self).__name__,
            known=self.groups_,
            known_columns=self._group_columns,
            new_combinations=self._prices_are_additive,
        )

    @property
    def _prices_are_additive(self) -> bool:
        """Whether a new combination of known values has a price."""
        return False
