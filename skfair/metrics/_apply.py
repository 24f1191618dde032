"""Call any measure, with weights and with rows of unknown group."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from skfair._data._groups import read_groups
from skfair._data._weights import read_weights
from skfair._utils._typing import DataLike
from skfair._utils._unwrap import takes


def apply_measure(
    metric: Callable[..., float],
    inputs: list[DataLike],
    features: DataLike,
    *,
    weights: DataLike = None,
    missing_groups: str = "error",
    **options: Any,
) -> float:
    """Call `metric` on `inputs`, of which the last is the labels, and on any groups."""
    if weights is not None and not takes(metric, "sample_weight"):
        name = getattr(metric, "__name__", repr(metric))
        raise TypeError(f"{name} takes no sample_weight.")
    if takes(metric, "missing_groups"):
        options["missing_groups"] = missing_groups
    elif features is not None and missing_groups != "error":
        groups = read_groups(
            features, inputs[-1], missing=missing_groups, probabilities=True
        )
        if not groups.are_complete.all():
            kept = np.flatnonzero(groups.are_complete[groups.codes])
            weights = read_weights(weights, inputs[-1], len(groups.codes))
            *inputs, features, weights = (
                _take(part, kept) for part in (*inputs, features, weights)
            )
    given = {"sensitive_features": features, "sample_weight": weights}
    options |= {name: value for name, value in given.items() if value is not None}
    return float(metric(*inputs, **options))


def _take(data: DataLike, rows: DataLike) -> DataLike:
    if isinstance(data, dict):
        return {name: _take(column, rows) for name, column in data.items()}
    return None if data is None else _safe_indexing(data, rows)
