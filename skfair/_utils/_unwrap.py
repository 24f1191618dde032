"""Reach the clusterer inside searches, pipelines and wrappers, and label rows by it."""

import inspect
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skfair._data._columns import check_same_index
from skfair._utils._typing import Array, DataLike, Seed


class Unwrapped(NamedTuple):
    """A fitted clusterer, with the rows and the groups as it receives them."""

    estimator: Any
    X: DataLike
    sensitive_features: DataLike

    def call(self, method: str, random_state: Seed = 0, **params: Any) -> Array:
        """Call a method on the rows, with the groups and a seed if it takes them."""
        function = getattr(self.estimator, method)
        taken = inspect.signature(function).parameters
        options = {
            "sensitive_features": self.sensitive_features,
            "random_state": random_state,
        }
        params |= {name: value for name, value in options.items() if name in taken}
        return function(self.X, **params)

    def points(self) -> DataLike:
        """The rows in the space where the clusters lie."""
        embeds = getattr(self.estimator, "_learns_embedding", False)
        return self.estimator.transform(self.X) if embeds else self.X


def unwrap(estimator: Any, X: DataLike, sensitive_features: DataLike) -> Unwrapped:
    """Follow a fitted `estimator` to its last step, transforming `X` on the way."""
    check_same_index(sensitive_features, X, "sensitive_features")
    while True:
        if hasattr(type(estimator), "split_groups"):
            X, own = estimator.split_groups(X)
            sensitive_features = sensitive_features if own is None else own
        elif isinstance(estimator, Pipeline):
            for _, step in estimator.steps[:-1]:
                # "passthrough" and imbalanced-learn's samplers have no transform.
                if hasattr(step, "transform"):
                    X = Unwrapped(step, X, sensitive_features).call("transform")
        inner = inner_estimator(estimator)
        if inner is None:
            return Unwrapped(estimator, X, sensitive_features)
        estimator = inner


def inner_estimator(estimator: Any) -> Any:
    """The fitted estimator one layer further in, or None."""
    if isinstance(estimator, Pipeline):
        return estimator[-1]
    if isinstance(estimator, FrozenEstimator):
        return estimator.estimator
    if hasattr(type(estimator), "split_groups"):
        return getattr(estimator, "estimator_", estimator.estimator)
    return getattr(estimator, "best_estimator_", None)


def last_estimator(estimator: Any) -> Any:
    """The clusterer at the end of all layers."""
    while (inner := inner_estimator(estimator)) is not None:
        estimator = inner
    return estimator


def missing_groups_of(estimator: Any) -> str:
    """What a clusterer does with rows of unknown group."""
    return getattr(estimator, "missing_groups", "error")


def fit_with_groups(
    estimator: Any, X: DataLike, y: Any, groups: DataLike, **params: Any
) -> Any:
    """Fit, with `groups` and `params` for every step that takes them.

    With routing on, the steps' requests decide. Groups that no step takes are left
    out, but any other parameter must be one that the clusterer takes.
    """
    params = {name: value for name, value in params.items() if value is not None}
    params.pop("sensitive_features", None)
    for name in params:
        if not _paths(last := last_estimator(estimator), name):
            raise TypeError(f"{type(last).__name__}.fit takes no {name}.")
    if _paths(estimator, "sensitive_features"):
        params["sensitive_features"] = groups
    for name, value in params.items():  # here, since a transformer drops the index
        check_same_index(value, X, name)
    if not get_config()["enable_metadata_routing"]:
        params = {
            path: value
            for name, value in params.items()
            for path in _paths(estimator, name)
        }
    return estimator.fit(X, y, **params)


def _paths(estimator: Any, name: str) -> list[str]:
    """The keywords by which `name` reaches each ``fit`` that takes it, unrouted."""
    if isinstance(estimator, Pipeline):
        return [
            f"{step}__{path}"
            for step, inner in estimator.steps
            for path in _paths(inner, name)
        ]
    if hasattr(estimator, "refit"):  # a search
        return _paths(estimator.estimator, name)
    return [name] if hasattr(estimator, "fit") and takes(estimator.fit, name) else []


def takes(function: Any, name: str) -> bool:
    """Whether `function` has a parameter of this name."""
    return name in inspect.signature(function).parameters
