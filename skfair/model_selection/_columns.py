"""Take the groups from a data frame's own columns, so that no routing is needed."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import narwhals.stable.v2 as nw
from sklearn.base import BaseEstimator, ClusterMixin, MetaEstimatorMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skfair._data._columns import check_same_index
from skfair._data._labels import name_some
from skfair._data._rows import is_lazy
from skfair._utils._public import public
from skfair._utils._typing import Array, DataLike, Seed
from skfair._utils._unwrap import fit_with_groups, last_estimator, unwrap


def _last_step_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(
        last_estimator(getattr(self, "estimator_", self.estimator)), method
    )


@public("skfair.model_selection")
class GroupsFromColumns(MetaEstimatorMixin, ClusterMixin, BaseEstimator):
    """Read the groups from named columns, and give the other columns to an estimator.

    The groups then travel with the rows, so searches, ``search.predict(frame)``,
    ``cross_val_predict`` and the fairness scorers work with no metadata routing.

    Parameters
    ----------
    estimator : estimator or Pipeline
        The model. In a grid its parameters are named ``estimator__...``.
    columns : str or list of str
        The columns that hold the groups, or their probabilities.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone.
    labels_ : ndarray of shape (n_samples,)
        The cluster of each training row.

    See Also
    --------
    StratifiedByGroupKFold : Folds that take the groups from the same columns.

    Examples
    --------
    The model clusters by age alone, and keeps each cluster fair by sex:

    >>> import pandas as pd
    >>> from skfair.cluster import FairKMeans
    >>> from skfair.model_selection import GroupsFromColumns
    >>> frame = pd.DataFrame({"age": [20, 21, 60, 61], "sex": list("ffmm")})
    >>> model = GroupsFromColumns(FairKMeans(2, random_state=0), "sex").fit(frame)
    >>> model.estimator_.feature_names_in_.tolist()
    ['age']
    >>> frame.groupby(model.labels_)["sex"].sum().tolist()
    ['fm', 'fm']
    """

    __metadata_request__fit: ClassVar = {"sample_weight": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(self, estimator: Any, columns: str | list[str]) -> None:
        self.estimator = estimator
        self.columns = columns

    def split_groups(self, X: DataLike) -> tuple[DataLike, DataLike]:
        """Take the groups out of a data frame.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_columns)
            The rows, with the groups' columns unless the model is group-blind.

        Returns
        -------
        rest : DataFrame
            The other columns.
        groups : DataFrame or None
            The groups' columns. None if they are absent, and not needed.
        """
        rest = self._without_groups(X)
        if hasattr(last_estimator(self), "proxy_") and rest.shape[1] == X.shape[1]:
            return rest, None
        return rest, select_columns(X, self.columns)

    def fit(
        self, X: DataLike, y: Any = None, *, sample_weight: DataLike = None
    ) -> Self:
        """Fit a clone of `estimator`.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_columns)
            The rows, with the groups' columns.
        y : array-like of shape (n_samples,), default=None
            Passed on to the estimator.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as. Every step that takes weights gets them,
            or with metadata routing, every step that requests them.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        groups, rest = select_columns(X, self.columns), self._without_groups(X)
        self.estimator_ = fit_with_groups(
            clone(self.estimator), rest, y, groups, sample_weight=sample_weight
        )
        return self

    @property
    def labels_(self) -> Array:
        """The cluster of each training row."""
        return last_estimator(self.estimator_).labels_

    @available_if(_last_step_has("predict"))
    def predict(self, X: DataLike, *, random_state: Seed = None) -> Array:
        """Label new rows, each on its own.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_columns)
            The rows, with the groups' columns unless the model is group-blind.
        random_state : int, RandomState instance or None, default=None
            Seeds the draw for rows that tie, if the estimator makes one.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The cluster of each row.
        """
        check_is_fitted(self)
        return unwrap(self, X, None).call("predict", random_state)

    @available_if(_last_step_has("predict_proba"))
    def predict_proba(self, X: DataLike) -> Array:
        """Estimate each row's chance of each cluster.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_columns)
            The rows, with the groups' columns.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_clusters)
            Each row sums to 1.
        """
        check_is_fitted(self)
        return unwrap(self, X, None).call("predict_proba")

    @available_if(_last_step_has("assign"))
    def assign(
        self, X: DataLike, *, sample_weight: DataLike = None, random_state: Seed = None
    ) -> Array:
        """Label a batch so that the batch itself meets the bounds.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_columns)
            The rows, with the groups' columns.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as.
        random_state : int, RandomState instance or None, default=None
            Seeds the draw for rows that tie, if the estimator makes one.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The cluster of each row.
        """
        check_is_fitted(self)
        inner = unwrap(self, X, None)
        return inner.call("assign", random_state, **_weights(sample_weight, X))

    @available_if(_last_step_has("transform"))
    def transform(self, X: DataLike) -> Array:
        """Transform the rows by the estimator.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_columns)
            The rows, with or without the groups' columns.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_outputs)
            The estimator's output, such as the distances to the centres.
        """
        check_is_fitted(self)
        return self.estimator_.transform(self._without_groups(X))

    @available_if(_last_step_has("transform"))
    def fit_transform(
        self, X: DataLike, y: Any = None, *, sample_weight: DataLike = None
    ) -> Array:
        """Call :meth:`fit`, and then :meth:`transform`.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_columns)
            The rows, with the groups' columns.
        y : array-like of shape (n_samples,), default=None
            Passed on to the estimator.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_outputs)
            The estimator's output, such as the distances to the centres.
        """
        return self.fit(X, y, sample_weight=sample_weight).transform(X)

    @available_if(_last_step_has("score"))
    def score(
        self, X: DataLike, y: Any = None, sample_weight: DataLike = None
    ) -> float:
        """Score the rows by the estimator's own measure, which is not of fairness.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_columns)
            The rows, with or without the groups' columns.
        y : array-like of shape (n_samples,), default=None
            Passed on to the estimator.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as.

        Returns
        -------
        score : float
            Higher is better. For the centre-based estimators it is minus the cost.
        """
        check_is_fitted(self)
        rest = self._without_groups(X)
        return float(self.estimator_.score(rest, y, **_weights(sample_weight, X)))

    def _without_groups(self, X: DataLike) -> DataLike:
        names = [name for name in _column_names(X) if name in _as_list(self.columns)]
        if is_lazy(X):  # narwhals leaves Dask to a plug-in
            return X.drop(columns=names)
        return nw.from_native(X).drop(names).to_native()


def select_columns(X: DataLike, columns: str | list[str]) -> DataLike:
    """Return the named columns of a data frame."""
    present, names = _column_names(X), _as_list(columns)
    if absent := [name for name in names if name not in present]:
        raise ValueError(
            f"X has no column {name_some(absent)} to take the groups from. Its columns "
            f"are {name_some(present, 20)}."
        )
    return X[names]


def _weights(sample_weight: DataLike, X: DataLike) -> dict[str, DataLike]:
    """No keyword without weights, for an estimator that takes none."""
    check_same_index(sample_weight, X, "sample_weight")
    return {} if sample_weight is None else {"sample_weight": sample_weight}


def _as_list(columns: Any) -> list[Any]:
    return list(columns) if isinstance(columns, list | tuple) else [columns]


def _column_names(X: DataLike) -> list[Any]:
    if not hasattr(X, "columns"):
        raise TypeError(
            "Groups are taken by column name, so X must be a data frame; got "
            f"{type(X).__name__}."
        )
    return list(X.columns)
