"""Follow the input columns through fitted preprocessing, without any rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)

from skfair._utils._typing import Array


@dataclass(frozen=True, eq=False)
class Encoding:
    """The code of each label of a column, of a null, and of any other value.

    A row whose code is None gets no cluster. The labels are all text, all Booleans
    or all numbers.
    """

    column: str
    codes: dict[Any, int]
    n_codes: int
    null: int | None = None
    other: int | None = None

    @classmethod
    def of(
        cls, column: str, codes: dict[Any, int], n_codes: int, **rest: int | None
    ) -> Encoding:
        """Spell the labels as text, unless a double holds each of them exactly."""
        labels = [v.item() if isinstance(v, np.number | np.bool_) else v for v in codes]
        if not all(isinstance(v, int | float) and abs(v) < 2**53 for v in labels):
            labels = list(map(str, labels))
        codes = dict(zip(labels, codes.values(), strict=True))
        return cls(column, codes, n_codes, **rest)

    @property
    def is_text(self) -> bool:
        return any(isinstance(label, str) for label in self.codes)


class Feature(NamedTuple):
    """``clip(value * scale + offset, *limits)``, or `fill` where the value is null.

    The value is the column's or, with an `encoding`, whether its code is `code`.
    """

    column: str
    scale: float = 1.0
    offset: float = 0.0
    limits: tuple[float, ...] = ()
    fill: Any = None
    encoding: Encoding | None = None
    code: int = 0

    @property
    def is_affine(self) -> bool:
        return not self.limits and self.encoding is None

    def at(self, value: float) -> float:
        return _clip(value * self.scale + self.offset, self.limits)

    def rescaled(
        self, scale: float, offset: float = 0.0, limits: Sequence[float] = ()
    ) -> Feature:
        """This feature, scaled, shifted and then clipped."""

        def move(value: float) -> float:
            return _clip(float(value) * scale + offset, limits)

        return self._replace(
            scale=self.scale * scale,
            offset=self.offset * scale + offset,
            limits=tuple(sorted(map(move, self.limits)) or limits),
            fill=None if self.fill is None else move(self.fill),
        )


def _clip(value: float, limits: Sequence[float]) -> float:
    return min(max(value, limits[0]), limits[1]) if limits else value


def refusal(step: Any, reason: str) -> ValueError:
    """The error that names a step which cannot be exported."""
    return ValueError(f"Cannot export {type(step).__name__}: {reason}")


def transformers_of(step: Any) -> Iterator[Any]:
    """The transformers that new rows pass through, with nested Pipelines opened."""
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            yield from transformers_of(inner)
    elif isinstance(step, FrozenEstimator):
        yield from transformers_of(step.estimator)
    elif hasattr(step, "transform"):  # "passthrough" and samplers have none
        yield step


def trace(steps: Sequence[Any], features: list[Feature]) -> list[Feature]:
    """Return the features that these transformers make of `features`."""
    for step in steps:
        # By the exact type, since a subclass may transform in any way.
        if type(step) not in _TRACERS:
            known = ", ".join(kind.__name__ for kind in _TRACERS)
            raise refusal(step, f"the steps that can be exported are {known}.")
        features = _TRACERS[type(step)](step, features)
    return features


def _rescale(
    features: list[Feature],
    center: Array | float,
    spread: Array | float,
    limits: Sequence[float] = (),
) -> list[Feature]:
    center, spread, _ = np.broadcast_arrays(center, spread, np.empty(len(features)))
    return [
        feature.rescaled(1 / s, -c / s, limits)
        for feature, c, s in zip(
            features, center.tolist(), spread.tolist(), strict=True
        )
    ]


def _standard(step: StandardScaler, features: list[Feature]) -> list[Feature]:
    center = step.mean_ if step.with_mean else 0.0
    return _rescale(features, center, step.scale_ if step.with_std else 1.0)


def _robust(step: RobustScaler, features: list[Feature]) -> list[Feature]:
    center = step.center_ if step.with_centering else 0.0
    return _rescale(features, center, step.scale_ if step.with_scaling else 1.0)


def _min_max(step: MinMaxScaler, features: list[Feature]) -> list[Feature]:
    limits = step.feature_range if step.clip else ()
    return _rescale(features, -step.min_ / step.scale_, 1 / step.scale_, limits)


def _max_abs(step: MaxAbsScaler, features: list[Feature]) -> list[Feature]:
    return _rescale(features, 0.0, step.scale_, (-1, 1) if step.clip else ())


def _impute(step: SimpleImputer, features: list[Feature]) -> list[Feature]:
    if not pd.isna(step.missing_values):
        raise refusal(
            step,
            f"missing_values={step.missing_values!r} is not null. Replace it with NaN "
            "before fitting, and with null when serving.",
        )
    fills = step.statistics_
    if step.add_indicator and any(isinstance(fill, str) for fill in fills):
        raise refusal(
            step, "add_indicator needs numbers. Let OneHotEncoder flag nulls."
        )
    kept = np.flatnonzero(~pd.isna(fills) | step.keep_empty_features)
    filled = [
        features[i]._replace(fill=fill) if features[i].fill is None else features[i]
        for i, fill in zip(kept, fills[kept], strict=True)
    ]
    flagged = step.indicator_.features_ if step.add_indicator else []
    return filled + [Feature(features[i].column, 0.0, fill=1.0) for i in flagged]


def _one_hot(step: OneHotEncoder, features: list[Feature]) -> list[Feature]:
    indicators = []
    for i, feature in enumerate(features):
        if feature != Feature(feature.column, fill=feature.fill):
            raise refusal(step, f"an earlier step has changed {feature.column!r}.")
        encoding, kept = _encode_categories(step, i, feature)
        indicators += [Feature(feature.column, encoding=encoding, code=c) for c in kept]
    return indicators


def _encode_categories(
    step: OneHotEncoder, i: int, feature: Feature
) -> tuple[Encoding, list[int]]:
    """Return the encoding of the encoder's column `i`, and the codes with an output."""
    categories = pd.Index(step.categories_[i], dtype=object)
    rare = getattr(step, "infrequent_categories_", [None] * step.n_features_in_)[i]
    is_frequent = ~categories.isin([] if rare is None else rare.astype(object))
    # The frequent categories come first, then all the rare ones, then the ignored.
    n_frequent = int(is_frequent.sum())
    ignored = n_frequent + (rare is not None)
    codes = np.where(is_frequent, is_frequent.cumsum() - 1, n_frequent)
    others = {"error": None, "ignore": ignored}
    other = others.get(step.handle_unknown, n_frequent)

    is_null = categories.isna()
    by_label = dict(zip(categories[~is_null], codes[~is_null].tolist(), strict=True))
    null = (
        int(codes[is_null][0]) if is_null.any() else by_label.get(feature.fill, other)
    )
    encoding = Encoding.of(
        feature.column, by_label, ignored + 1, null=null, other=other
    )
    dropped = None if step.drop_idx_ is None else step.drop_idx_[i]
    return encoding, [
        c for c in range(ignored) if dropped is None or c != codes[dropped]
    ]


def _by_column(step: ColumnTransformer, features: list[Feature]) -> list[Feature]:
    weights, made = step.transformer_weights or {}, []
    for name, transformer, _ in step.transformers_:
        taken = [features[i] for i in step._transformer_to_input_indices[name]]
        if taken and transformer != "drop":
            outputs = trace(list(transformers_of(transformer)), taken)
            if name in weights:
                outputs = [feature.rescaled(weights[name]) for feature in outputs]
            made += outputs
    return made


def _identity(step: FunctionTransformer, features: list[Feature]) -> list[Feature]:
    if step.func is not None:
        raise refusal(step, "it runs Python. Compute its columns before the model.")
    return features


_TRACERS: dict[type, Callable[[Any, list[Feature]], list[Feature]]] = {
    StandardScaler: _standard,
    RobustScaler: _robust,
    MinMaxScaler: _min_max,
    MaxAbsScaler: _max_abs,
    SimpleImputer: _impute,
    OneHotEncoder: _one_hot,
    ColumnTransformer: _by_column,
    FunctionTransformer: _identity,
}
