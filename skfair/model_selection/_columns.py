"""Take the groups from a data frame's own columns, so that no routing is needed."""

from collections.abc import Callable
from typing import Any, Self

import narwhals.stable.v2 as nw
from sklearn.base import BaseEstimator, ClusterMixin, MetaEstimatorMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skfair._data._labels import name_some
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
        In a grid its parameters are named ``estimator__...``.
    columns : str or list of str
        The columns that hold the groups.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone.
    labels_ : ndarray of shape (n_samples,)

    Examples
    --------
    >>> import pandas as pd
    >>> from skfair.cluster import FairKMeans
    >>> from skfair.model_selection import GroupsFromColumns
    >>> frame = pd.DataFrame({"age": [20, 21, 60, 61], "sex": list("fmfm")})
    >>> model = GroupsFromColumns(FairKMeans(2, random_state=0), "sex").fit(frame)
    >>> len(set(model.predict(frame)))
    2
    """

    def __init__(self, estimator: Any, columns: str | list[str]) -> None:
        self.estimator = estimator
        self.columns = columns

    def split_groups(self, X: DataLike) -> tuple[DataLike, DataLike]:
        """Return the other columns, and the groups."""
        return self._without_groups(X), select_columns(X, self.columns)

    def fit(self, X: DataLike, y: Any = None) -> Self:
        """Fit a clone of `estimator` to the data frame `X`."""
        rest, groups = self.split_groups(X)
        self.estimator_ = fit_with_groups(clone(self.estimator), rest, y, groups)
        return self

    @property
    def labels_(self) -> Array:
        return last_estimator(self.estimator_).labels_

    @available_if(_last_step_has("predict"))
    def predict(self, X: DataLike, *, random_state: Seed = None) -> Array:
        """Label the rows of a data frame that has the groups' columns.

        `random_state` seeds the draw for rows that tie, if the estimator makes one.
        """
        check_is_fitted(self)
        return unwrap(self, X, None).call("predict", random_state)

    @available_if(_last_step_has("predict_proba"))
    def predict_proba(self, X: DataLike) -> Array:
        """Return each cluster's probability."""
        check_is_fitted(self)
        return unwrap(self, X, None).call("predict_proba")

    @available_if(_last_step_has("assign"))
    def assign(self, X: DataLike, *, random_state: Seed = None) -> Array:
        """Label a batch so that the batch itself meets the bounds."""
        check_is_fitted(self)
        return unwrap(self, X, None).call("assign", random_state)

    @available_if(_last_step_has("transform"))
    def transform(self, X: DataLike) -> Array:
        """Transform the rows; the groups' columns may be absent."""
        check_is_fitted(self)
        return self.estimator_.transform(self._without_groups(X))

    @available_if(_last_step_has("transform"))
    def fit_transform(self, X: DataLike, y: Any = None) -> Array:
        """Fit, and return ``transform(X)``."""
        return self.fit(X, y).transform(X)

    @available_if(_last_step_has("score"))
    def score(self, X: DataLike, y: Any = None) -> float:
        """Return the estimator's own score; the groups' columns may be absent."""
        check_is_fitted(self)
        return float(self.estimator_.score(self._without_groups(X), y))

    def _without_groups(self, X: DataLike) -> DataLike:
        return _as_frame(X).drop(_as_list(self.columns), strict=False).to_native()


def select_columns(X: DataLike, columns: str | list[str]) -> DataLike:
    """Return the named columns of a data frame."""
    present, names = _as_frame(X).collect_schema().names(), _as_list(columns)
    if absent := [name for name in names if name not in present]:
        raise ValueError(
            f"X has no column {name_some(absent)} to take the groups from. Its columns "
            f"are {name_some(present, 20)}."
        )
    return X[names]


def _as_list(columns: Any) -> list[Any]:
    return list(columns) if isinstance(columns, list | tuple) else [columns]


def _as_frame(X: DataLike) -> Any:
    if not hasattr(X, "columns"):
        raise TypeError(
            "Groups are taken by column name, so X must be a data frame; got "
            f"{type(X).__name__}."
        )
    return nw.from_native(X)
