"""Reach the clusterer inside searches, pipelines and wrappers, and label rows by it."""

import inspect
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skfair._utils._typing import Array, DataLike, Seed


class Unwrapped(NamedTuple):
    """A fitted clusterer, with the rows and the groups as it receives them."""

    estimator: Any
    X: DataLike
    sensitive_features: DataLike

    def call(self, method: str, random_state: Seed = 0) -> Array:
        """Call a method on the rows, with the groups and a seed if it takes them."""
        function = getattr(self.estimator, method)
        taken = inspect.signature(function).parameters
        options = {
            "sensitive_features": self.sensitive_features,
            "random_state": random_state,
        }
        return function(self.X, **{k: v for k, v in options.items() if k in taken})

    def points(self) -> DataLike:
        """The rows in the space where the clusters lie."""
        embeds = getattr(self.estimator, "_learns_embedding", False)
        return self.estimator.transform(self.X) if embeds else self.X


def unwrap(estimator: Any, X: DataLike, sensitive_features: DataLike) -> Unwrapped:
    """Follow a fitted `estimator` to its last step, transforming `X` on the way."""
    while True:
        if hasattr(type(estimator), "split_groups"):
            X, sensitive_features = estimator.split_groups(X)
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


def fit_with_groups(estimator: Any, X: DataLike, y: Any, groups: DataLike) -> Any:
    """Fit, passing `groups` to every step that takes them, with routing on or off."""
    names = _group_parameters(estimator)
    if names and get_config()["enable_metadata_routing"]:
        names = ["sensitive_features"]
    return estimator.fit(X, y, **dict.fromkeys(names, groups))


def _group_parameters(estimator: Any) -> list[str]:
    if isinstance(estimator, Pipeline):
        return [
            f"{step}__{name}"
            for step, inner in estimator.steps
            for name in _group_parameters(inner)
        ]
    if hasattr(estimator, "refit"):  # a search
        return _group_parameters(estimator.estimator)
    takes = hasattr(estimator, "fit") and takes_groups(estimator.fit)
    return ["sensitive_features"] * takes


def takes_groups(method: Any) -> bool:
    """Whether `method` has a parameter named ``sensitive_features``."""
    return "sensitive_features" in inspect.signature(method).parameters
