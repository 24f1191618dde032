"""The contract that every estimator keeps."""

import warnings
from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, ClusterMixin

from skfair._assignment._links import Links, warn_if_labels
from skfair._assignment._parameters import BOUND_PARAMETERS, Request, check_size
from skfair._data._columns import check_same_order, names_of
from skfair._data._groups import Groups
from skfair._data._input import drop_lazy, read_fit_groups, validate_X
from skfair._data._rows import refuse_lazy
from skfair._pickles import migrate, stamp
from skfair._utils._sklearn import Interval, fit_context
from skfair._utils._typing import Array, DataLike, Matrix, Seed
from skfair.exceptions import MissingSensitiveFeaturesWarning

_RULES_ON_GROUPS = "min_impact_ratio", "min_balance", "bounds"
_RULES_WITHOUT_GROUPS = "size_min", "size_max", "fixed_centers"


class BaseFairClusterer(ClusterMixin, BaseEstimator, ABC):
    """Validation, groups and pickling; a subclass supplies `_fit`.

    A subclass whose `fit` takes weights or links passes them to `_fit_or_keep`.
    """

    __metadata_request__fit: ClassVar = {"sensitive_features": True}
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    _takes_dask = False
    _takes_probabilities = False

    n_clusters: int
    random_state: Seed
    verbose: int
    labels_: Array

    @abstractmethod
    def _fit(self, X: Matrix, groups: Groups) -> None:
        """Set the fitted attributes. If `fit` was given any, `links` follows."""

    def fit(
        self, X: DataLike, y: Any = None, *, sensitive_features: DataLike = None
    ) -> Self:
        """Cluster the rows of `X`.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to cluster.
        y : Ignored
            Not used.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row; several columns mean their intersections. Without
            it the clustering is plain, and a warning says so.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        return self._fit_or_keep(X, sensitive_features)

    def fit_predict(
        self, X: DataLike, y: Any = None, *, sensitive_features: DataLike = None
    ) -> Array:
        """Call :meth:`fit`, and return `labels_`.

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
        labels : ndarray of shape (n_samples,)
            The cluster of each row.
        """
        return self.fit(X, sensitive_features=sensitive_features).labels_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_group_columns")

    def __getstate__(self) -> dict[str, Any]:
        return stamp(drop_lazy(super().__getstate__()))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrate(type(self), state))

    @fit_context(prefer_skip_nested_validation=True)
    def _fit_or_keep(
        self,
        X: DataLike,
        features: DataLike,
        sample_weight: DataLike = None,
        must_link: DataLike = None,
        cannot_link: DataLike = None,
    ) -> Self:
        """Check the input and call `_fit`; on any error, keep the earlier state."""
        before = vars(self).copy()
        try:
            for name in before:
                if name.endswith("_") and not name.startswith("_"):
                    delattr(self, name)
            data = self._validate(X, reset=True)
            for name in "init", "fixed_centers":
                check_same_order(getattr(self, name, None), names_of(X), name, "X")
            groups = self._read_fit_groups(features, X, data, sample_weight)
            links = Links.read(must_link, cannot_link, data.shape[0])
            warn_if_labels(links, X)
            if links:
                refuse_lazy(X, "X, with must_link or cannot_link,")
            if features is None:
                self._check_without_groups(bool(links))
            self._check_problem(data, groups)
            self._fit(data, groups, **{"links": links} if links else {})
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _validate(self, X: DataLike, *, reset: bool) -> Matrix:
        return validate_X(self, X, reset=reset, accept_dask=self._takes_dask)

    def _read_fit_groups(
        self, features: DataLike, X: DataLike, data: Matrix, sample_weight: DataLike
    ) -> Groups:
        self._missing = getattr(self, "missing_groups", "error")
        groups = read_fit_groups(
            features,
            X,
            data,
            sample_weight=sample_weight,
            missing=self._missing,
            probabilities=self._takes_probabilities,
        )
        self.groups_ = None if features is None else groups.labels
        self._group_columns = () if features is None else groups.columns
        self._group_totals = groups.totals
        self._had_probabilities = groups.probabilities is not None
        return groups

    def _check_without_groups(self, has_links: bool) -> None:
        """Warn, unless the fit has some other rule to keep and none on groups."""
        for name in "counts", "min_if_present", "center_counts", "group_blind":
            if getattr(self, name, None):
                raise ValueError(f"{name} needs fit(X, sensitive_features=...).")
        asks_fairness = getattr(self, "delta", None) not in ("auto", None) or any(
            getattr(self, name, None) for name in _RULES_ON_GROUPS
        )
        if (self._has_other_rules() or has_links) and not asks_fairness:
            return
        warnings.warn(
            f"{type(self).__name__} was fitted without sensitive_features, so its "
            "clusters are not made fair. Pass fit(X, sensitive_features=...), by "
            "name: y is ignored. In a Pipeline or a search, first call "
            "sklearn.set_config(enable_metadata_routing=True).",
            MissingSensitiveFeaturesWarning,
            stacklevel=5,
        )

    def _has_other_rules(self) -> bool:
        """Whether the parameters ask for something that needs no groups."""
        return any(
            getattr(self, name, None) is not None for name in _RULES_WITHOUT_GROUPS
        )

    def _check_problem(self, data: Matrix, groups: Groups) -> None:
        if data.shape[0] < self.n_clusters:
            raise ValueError(
                f"n_samples={data.shape[0]} should be >= n_clusters={self.n_clusters}."
            )
        check_size(self.n_clusters, len(groups))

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
