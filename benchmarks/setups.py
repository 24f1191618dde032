"""The data set-ups that the benchmarks share with the fair clustering literature."""

from functools import cache

import numpy as np
from sklearn.preprocessing import StandardScaler, normalize

from skfair.datasets import fetch_adult, fetch_bank
from skfair.utils._typing import Array

ADULT_COLUMNS = ["age", "fnlwgt", "education-num", "capital-gain", "hours-per-week"]
BANK_COLUMNS = [
    "age", "duration", "euribor3m", "nr.employed", "cons.price.idx", "campaign",
]  # fmt: skip


@cache
def load(name: str) -> tuple[Array, Array]:
    """Return X and the groups of "Adult", "Bank", either with " L2", or "Adult full"."""
    if name.endswith(" L2"):
        X, groups = load(name.removesuffix(" L2"))
        return normalize(X), groups
    if name == "Adult full":
        bunch = fetch_adult()
        columns = bunch.feature_names
    elif name == "Adult":
        bunch, columns = fetch_adult(subset="train"), ADULT_COLUMNS
    else:
        bunch, columns = fetch_bank(), BANK_COLUMNS
    X = np.ascontiguousarray(StandardScaler().fit_transform(bunch.data[columns]))
    return X, bunch.sensitive_features.to_numpy()
