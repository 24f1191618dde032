"""What a fitted model does to a row, in terms that SQL and ONNX can both express.

A row's columns become numbers and codes. Its cost in cluster j is a weighted sum of
distances, plus a price that is its group's, or the mean under its probabilities.
A one-hot column is never expanded: its part in each sum is looked up by its code.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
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
from skfair._data._groups import Groups, values_by_column
from skfair._data._labels import _MISSING_TEXT, name_some
from skfair._data._probabilities import sum_tolerance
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


class Probabilities(NamedTuple):
    """A column for each group. No value is negative, and they sum to about 1.

    With `takes_unknown`, a row with a null is certain to be of one more, last, group.
    """

    columns: list[str]
    tolerance: float
    takes_unknown: bool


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
    ties : list of Tie
        The first that fits a row wins.
    proxy : Proxy or None
    probabilities : Probabilities or None
        In place of `groups`. A row has the ties of its likeliest group.
    """

    columns: list[str]
    numbers: list[Feature]
    distances: list[Distance]
    groups: dict[Encoding, int]
    prices: Array
    ties: list[Tie]
    proxy: Proxy | None = None
    probabilities: Probabilities | None = None

    @property
    def encodings(self) -> list[Encoding]:
        return [*self.distances[0].sums.tables, *self.groups]

    @property
    def reads_groups(self) -> bool:
        return bool(self.groups or self.probabilities)

    @property
    def inputs(self) -> list[str]:
        """The columns that are read."""
        read = [f.column for f in self.numbers] + [e.column for e in self.encodings]
        read += self.probabilities.columns if self.probabilities else []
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
    described = partial(Description, columns, numbers, distances)
    if getattr(clusterer, "proxy_", None) is not None:
        proxy, priced = _linear_proxy(clusterer.proxy_, features)
        return described({}, clusterer.prices_[priced], [], proxy)
    if clusterer.groups_ is None or not clusterer._uses_groups:
        rule = Rule(**clusterer._rule)
        return described({}, rule.prices, _ties(rule))
    if clusterer._had_probabilities:
        probabilities, rule = _priced_probabilities(clusterer, group_names)
        return described({}, rule.prices, _ties(rule), None, probabilities)
    return described(*_priced_groups(clusterer, group_names))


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


def _group_names(given: Sequence[str] | None, columns: Sequence[Any]) -> list[str]:
    fitted = [c if isinstance(c, str) else f"sensitive_feature_{c}" for c in columns]
    return _names(given, fitted, "group_names")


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
        raise refusal(
            classifier, "fit with proxy=LogisticRegression(), which is linear."
        )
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


def _priced_probabilities(
    clusterer: Any, group_names: Sequence[str] | None
) -> tuple[Probabilities, Rule]:
    known = [label for label in clusterer.groups_.tolist() if label is not None]
    names = _group_names(group_names, known)
    takes_unknown = clusterer._missing == "ignore"
    labels = object_array(known + [None] * takes_unknown)
    rule = clusterer._rule_for(Groups(np.empty(0, np.int32), labels))
    return Probabilities(names, sum_tolerance(len(known)), takes_unknown), rule


def _priced_groups(
    clusterer: Any, group_names: Sequence[str] | None
) -> tuple[dict[Encoding, int], Array, list[Tie]]:
    """Return the `groups`, `prices` and `ties` of a rule that reads the groups."""
    columns, takes_unknown = clusterer._group_columns, clusterer._missing == "ignore"
    names = _group_names(group_names, columns)
    known = [label for label in clusterer.groups_.tolist() if label is not None]
    rows = known if len(columns) > 1 else [(label,) for label in known]
    by_column = values_by_column(rows, gaps=takes_unknown)
    shape = list(map(len, by_column))
    if prod(shape) > _MAX_COMBINATIONS:
        raise refusal(
            clusterer,
            f"the groups' columns have {prod(shape):,} combinations of values, and "
            f"the limit is {_MAX_COMBINATIONS:,}.",
        )
    groups = {
        _encode_group(names[i], values): prod(shape[i + 1 :])
        for i, values in enumerate(by_column)
    }

    # The model lists the combinations that it saw first, and the unknown group last.
    numbers = {row: number for number, row in enumerate(product(*by_column))}
    new = sorted(numbers.keys() - rows, key=numbers.__getitem__)
    labels = object_array(known + [None if set(r) == {None} else r for r in new])
    rule = clusterer._rule_for(Groups(np.empty(0, np.int32), labels, columns))
    places = np.array([numbers[row] for row in rows + new])
    ties = [tie._replace(group=int(places[tie.group])) for tie in _ties(rule)]
    return groups, rule.prices[places.argsort()], ties


def _encode_group(column: str, values: list[Any]) -> Encoding:
    codes = {value: code for code, value in enumerate(values)}
    null = codes.pop(None, None)
    encoding = Encoding.of(column, codes, len(values), null=null)
    if null is None or not encoding.is_text:
        return encoding
    return replace(encoding, codes=dict.fromkeys(_MISSING_TEXT, null) | encoding.codes)


def _ties(rule: Rule) -> list[Tie]:
    entries = map(slice, rule.tie_starts[:-1], rule.tie_starts[1:], strict=True)
    return [
        Tie(group, width, rule.tie_clusters[own], rule.tie_shares[own].cumsum()[:-1])
        for group, width, own in zip(
            rule.tie_groups.tolist(), rule.tie_widths, entries, strict=True
        )
    ]
