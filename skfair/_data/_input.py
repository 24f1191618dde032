"""What an estimator does with its input, wherever the data is."""

from collections.abc import Callable, Sequence
from typing import Any

from sklearn.base import BaseEstimator

from skfair._data._backend import backend_for
from skfair._data._groups import Groups
from skfair._data._rows import Rows, is_lazy, refuse_lazy
from skfair._utils._typing import Array, DataLike, Matrix


def validate_X(
    estimator: BaseEstimator, X: DataLike, *, reset: bool, accept_dask: bool = False
) -> Matrix:
    """Return `X` as floats. With `reset` record its columns, and else check them."""
    if not accept_dask:
        refuse_lazy(X, "X")
    return backend_for(X).validate(estimator, X, reset)


def read_fit_groups(
    features: DataLike,
    X: DataLike,
    data: Matrix,
    *,
    sample_weight: DataLike = None,
    missing: str = "error",
    probabilities: bool = False,
) -> Groups:
    """Read the groups of `X`, validated as `data`, whose length is known afterwards.

    Without `features`, all rows are one group. The keywords are `read_groups`'.
    """
    backend = backend_for(data)
    if features is None:
        groups = backend.one_group(data, count=True)
    else:
        groups = backend.read_groups(
            features, X, data, missing=missing, probabilities=probabilities
        )
    return weigh(groups, sample_weight, X, data)


def read_new_groups(
    features: DataLike,
    X: DataLike,
    data: Matrix,
    *,
    estimator_name: str,
    known: Array | None,
    known_columns: Sequence[Any],
    new_combinations: bool = False,
    sample_weight: DataLike = None,
    missing: str = "error",
    probabilities: bool = False,
) -> Groups:
    """Encode new rows' groups by the `known` ones: None, if the fit had no groups."""
    if known is None and features is None:
        return weigh(one_group(data), sample_weight, X, data)
    if known is None:
        raise ValueError(
            f"This {estimator_name} was fitted without sensitive_features, so it "
            "cannot be fair to the groups given now. Fit it again with them."
        )
    if features is None:
        raise ValueError(
            f"This {estimator_name} decides by group, so it needs "
            "sensitive_features=... with new rows too. After a search, call "
            "search.best_estimator_.predict(X, sensitive_features=...). To decide "
            "without the group, fit FairKMeans or FairKMedian with group_blind=True."
        )
    groups = backend_for(data).read_groups(
        features,
        X,
        data,
        known=known,
        known_columns=known_columns,
        new_combinations=new_combinations,
        missing=missing,
        probabilities=probabilities,
    )
    return weigh(groups, sample_weight, X, data)


def weigh(groups: Groups, sample_weight: DataLike, X: DataLike, data: Matrix) -> Groups:
    """Return `groups` with any `sample_weight` checked and attached."""
    if sample_weight is None:
        return groups
    return backend_for(data).weigh(groups, sample_weight, X, data)


def one_group(data: Matrix) -> Groups:
    """Put all rows in one group, without reading them."""
    return backend_for(data).one_group(data, count=False)


def make_rows(
    X: Matrix, groups: Array, n_groups: int, *, width: int, weights: Array | None = None
) -> Rows:
    """Return `Rows` in memory or on Dask, as the validated `X` is."""
    return backend_for(X).make_rows(X, groups, n_groups, width, weights)


def apply_to_rows(
    function: Callable[[Matrix], Array], data: Matrix, *, width: int
) -> Array:
    """Call a function that gives `width` values for each row on its own."""
    return backend_for(data).apply(function, data, width)


def drop_lazy(state: dict[str, Any]) -> dict[str, Any]:
    """Leave lazy results out of a pickle: they are recipes that refer to the data."""
    return {name: value for name, value in state.items() if not is_lazy(value)}
