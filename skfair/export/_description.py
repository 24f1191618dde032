"""What a fitted model does to a row, in terms that SQL and ONNX can both express.

A row's columns become numbers and codes. Its cost in cluster j is a weighted sum of
distances, plus a price that is its group's, or the mean under a proxy's probabilities.
A one-hot column is never expanded: its part in each sum is looked up by its code.
"""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skfair._assignment._rule import Rule
from skfair._centers._objectives import _TIE_BREAK
from skfair._data._columns import object_array
from skfair._data._groups import Groups
from skfair._data._labels import name_some
from skfair._utils._typing import Array
from skfair._utils._unwrap import inner_estimator, last_estimator
from skfair.cluster import (
    FairKMeans,
    FairKMedian,
    FairletClustering,
    SociallyFairKMeans,
    VariationalFairClustering,
)
from skfair.export._features import Encoding, Feature, refusal, trace, transformers_of

Term = Literal["square", "absolute", "product"]

#: A value this large is read as null, as are NaN and infinity. Its square is finite.
LARGEST = 1e120
_MAX_COMBINATIONS = 10_000

_CLUSTERERS = (
    FairKMeans,
    FairKMedian,
    FairletClustering,
    SociallyFairKMeans,
    VariationalFairClustering,
)
_TERMS = {
    "square": lambda value, constant: (value - constant) ** 2,
    "absolute": lambda value, constant: abs(value - constant),
    "product": lambda value, constant: value * constant,
}
# Each metric's distances, as (term, whether the root is taken, weight).
_METRICS: dict[str, list[tuple[Term, bool, float]]] = {
    "sqeuclidean": [("square", False, 1.0)],
    "euclidean": [("square", True, 1.0)],
    "manhattan": [("absolute", False, 1.0), ("square", True, _TIE_BREAK)],
}


class Sums(NamedTuple):
    """Sum j is ``sum_f term(x[f], constants[j, f]) + sum_e tables[e][code, j]``."""

    term: Term
    constants: Array
    tables: dict[Encoding, Array]


class Distance(NamedTuple):
    """`weight` times the sums, or times their square roots."""

    sums: Sums
    root: bool
    weight: float


class Proxy(NamedTuple):
    """The groups' probabilities are the softmax of ``logits + intercepts``."""

    logits: Sums
    intercepts: Array


class Tie(NamedTuple):
    """A row of `group` ties if all `clusters` cost within `width` of its cheapest.

    It then takes the first cluster whose limit is above its draw, or else the last.
    """

    group: int
    width: float
    clusters: Array
    limits: Array


class Description(NamedTuple):
    """A fitted model with its preprocessing.

    Attributes
    ----------
    columns : list of str
        The columns of X, whether or not they are used.
    numbers : list of Feature
        The features that do not come from an encoding.
    distances : list of Distance
    groups : dict of Encoding to int
        A row's group is the sum of these columns' codes, each times its stride.
    prices : ndarray of shape (n_groups, n_clusters)
        NaN for a combination of values that the model cannot price.
    proxy : Proxy or None
    ties : list of Tie
        The first that fits a row wins.
    """

    columns: list[str]
    numbers: list[Feature]
    distances: list[Distance]
    groups: dict[Encoding, int]
    prices: Array
    proxy: Proxy | None
    ties: list[Tie]

    @property
    def encodings(self) -> list[Encoding]:
        return [*self.distances[0].sums.tables, *self.groups]

    @property
    def inputs(self) -> list[str]:
        """The columns that are read."""
        read = [f.column for f in self.numbers] + [e.column for e in self.encodings]
        return list(dict.fromkeys(read))


def describe(
    model: Any, feature_names: Sequence[str] | None, group_names: Sequence[str] | None
) -> Description:
    """Describe a fitted `model`, or refuse it by the name of the step at fault."""
    steps, clusterer = _open(model)
    columns = _names(feature_names, _fitted_columns(steps, clusterer), "feature_names")
    features = trace(steps, list(map(Feature, columns)))
    distances = [
        Distance(_sums(term, features, clusterer.cluster_centers_), root, weight)
        for term, root, weight in _METRICS[clusterer._metric]
    ]
    numbers = [feature for feature in features if feature.encoding is None]
    if getattr(clusterer, "proxy_", None) is not None:
        proxy, priced = _linear_proxy(clusterer.proxy_, features)
        prices = clusterer.prices_[priced]
        return Description(columns, numbers, distances, {}, prices, proxy, [])
    groups, rule, places = _priced_groups(clusterer, group_names)
    prices = np.full((prod(e.n_codes for e in groups), rule.prices.shape[1]), np.nan)
    prices[places] = rule.prices
    ties = _ties(rule, places)
    return Description(columns, numbers, distances, groups, prices, None, ties)


def has_feature_names(model: Any) -> bool:
    """Whether `model` was fitted on named columns."""
    steps, clusterer = _open(model)
    return hasattr([*steps, clusterer][0], "feature_names_in_")


def _open(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers of `model`, and the clusterer that they lead to."""
    check_is_fitted(model)
    clusterer = last_estimator(model)
    steps: list[Any] = []
    while model is not clusterer:
        if isinstance(model, Pipeline):
            steps += transformers_of(Pipeline(model.steps[:-1]))
        elif steps and hasattr(type(model), "split_groups"):
            raise refusal(model, "it must wrap the Pipeline, not be a step of it.")
        model = inner_estimator(model)
    if type(clusterer) not in _CLUSTERERS:
        known = ", ".join(kind.__name__ for kind in _CLUSTERERS)
        raise refusal(clusterer, f"the models that can be exported are {known}.")
    check_is_fitted(clusterer)
    if getattr(clusterer, "_field", None) is not None:
        raise refusal(clusterer, "objective='ncut' labels a row by its neighbours.")
    if clusterer._metric not in _METRICS:
        raise refusal(clusterer, f"metric={clusterer._metric!r} is not supported.")
    return steps, clusterer


def _fitted_columns(steps: list[Any], clusterer: Any) -> list[str]:
    first = [*steps, clusterer][0]
    if hasattr(first, "feature_names_in_"):
        return list(first.feature_names_in_)
    return [f"x{i}" for i in range(getattr(first, "n_features_in_", 0))]


def _names(given: Sequence[str] | None, fitted: list[str], title: str) -> list[str]:
    if given is None:
        return fitted
    names = [given] if isinstance(given, str) else list(given)
    if not len(names) == len(set(names)) == len(fitted):
        raise ValueError(
            f"{title} must hold {len(fitted)} distinct names, in place of "
            f"{name_some(fitted)}; got {name_some(names)}."
        )
    return list(map(str, names))


def _sums(term: Term, features: list[Feature], constants: Array) -> Sums:
    constants, measure = constants.astype(np.float64), _TERMS[term]
    tables: dict[Encoding, Array] = {}
    for feature, column in zip(features, constants.T, strict=True):
        if (encoding := feature.encoding) is not None:
            if encoding not in tables:
                tables[encoding] = np.zeros((encoding.n_codes, len(column)))
            table = tables[encoding]
            hot = table[feature.code] + measure(feature.at(1), column)
            table += measure(feature.at(0), column)
            table[feature.code] = hot
    return Sums(term, constants[:, [f.encoding is None for f in features]], tables)


def _linear_proxy(proxy: Any, features: list[Feature]) -> tuple[Proxy, Array]:
    """Return the proxy with its scalers folded in, and the groups that it predicts."""
    *steps, classifier = proxy if isinstance(proxy, Pipeline) else [proxy]
    if type(classifier) not in (LogisticRegression, LogisticRegressionCV):
        raise refusal(classifier, "a blind rule needs proxy=LogisticRegression().")
    scalers = [inner for step in steps for inner in transformers_of(step)]
    seen = trace(scalers, [Feature(str(i)) for i in range(len(features))])
    if not all(feature.is_affine for feature in seen):
        raise refusal(proxy, "a proxy must be linear, and this one clips or encodes.")
    # Two classes have one row of coefficients: the second's, against the first.
    padding = len(classifier.classes_) - len(classifier.coef_)
    coefficients = np.pad(classifier.coef_.astype(float), [(padding, 0), (0, 0)])
    intercepts = np.pad(classifier.intercept_.astype(float), (padding, 0))
    weights = np.zeros((len(coefficients), len(features)))
    for feature, column in zip(seen, coefficients.T, strict=True):
        weights[:, int(feature.column)] += column * feature.scale
        intercepts += column * feature.offset
    return Proxy(_sums("product", features, weights), intercepts), classifier.classes_


def _priced_groups(
    clusterer: Any, group_names: Sequence[str] | None
) -> tuple[dict[Encoding, int], Rule, Array]:
    """Return `Description.groups`, the rule, and the number of each group in it."""
    if clusterer.groups_ is None or not clusterer._uses_groups:
        return {}, Rule(**clusterer._rule), np.zeros(1, int)
    columns = clusterer._group_columns
    fitted = [c if isinstance(c, str) else f"sensitive_feature_{c}" for c in columns]
    names = _names(group_names, fitted, "group_names")
    known = clusterer.groups_.tolist()
    rows = known if len(columns) > 1 else [(label,) for label in known]
    by_column = [
        {value: code for code, value in enumerate(dict.fromkeys(values))}
        for values in zip(*rows, strict=True)
    ]
    shape = list(map(len, by_column))
    if prod(shape) > _MAX_COMBINATIONS:
        raise refusal(
            clusterer,
            f"the groups' columns have {prod(shape):,} combinations of values, and "
            f"the limit is {_MAX_COMBINATIONS:,}.",
        )
    new = sorted(set(product(*by_column)) - set(rows), key=str)
    groups = Groups(np.empty(0, np.int32), object_array(known + new), columns)
    strides = [prod(shape[i + 1 :]) for i in range(len(shape))]
    codes = [list(map(dict.get, by_column, row)) for row in rows + new]
    encodings = map(Encoding.of, names, by_column, shape)
    return (
        dict(zip(encodings, strides, strict=True)),
        clusterer._rule_for(groups),
        np.array(codes) @ strides,
    )


def _ties(rule: Rule, places: Array) -> list[Tie]:
    entries = map(slice, rule.tie_starts[:-1], rule.tie_starts[1:])
    return [
        Tie(group, width, rule.tie_clusters[own], rule.tie_shares[own].cumsum()[:-1])
        for group, width, own in zip(
            places[rule.tie_groups].tolist(), rule.tie_widths, entries, strict=True
        )
    ]
