"""Reach the clusterer inside searches, pipelines and wrappers, and label rows by it."""

import inspect
from typing import Any, NamedTuple

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skfair.utils._typing import Array, DataLike


class Unwrapped(NamedTuple):
    """A fitted clusterer, with the rows and the groups as it receives them."""

    estimator: Any
    X: DataLike
    sensitive_features: DataLike

    def predict(self) -> Array:
        """Label the rows, passing the groups if the clusterer takes them."""
        predict = self.estimator.predict
        if getattr(self.estimator, "groups_", True) is not None and takes_groups(
            predict
        ):
            return predict(self.X, sensitive_features=self.sensitive_features)
        return predict(self.X)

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
                X = step.transform(X) if hasattr(step, "transform") else X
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
        return estimator.estimator_
    return getattr(estimator, "best_estimator_", None)


def takes_groups(method: Any) -> bool:
    """Whether `method` has a parameter named ``sensitive_features``."""
    return "sensitive_features" in inspect.signature(method).parameters
