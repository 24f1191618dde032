"""The `Backend` for data in memory."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, get_tags
from sklearn.utils.validation import validate_data

from skfair._data import _groups
from skfair._data._columns import check_same_index
from skfair._data._groups import Groups
from skfair._data._labels import read_labels
from skfair._data._rows import Rows, refuse_lazy
from skfair._data._values import check_values, naming_bad_columns
from skfair._data._weights import read_weights
from skfair._utils._typing import Array, DataLike, Matrix


def validate(estimator: BaseEstimator, X: DataLike, reset: bool) -> Matrix:
    accept_sparse = sparse.issparse(X) and get_tags(estimator).input_tags.sparse
    with naming_bad_columns(X):
        X = validate_data(
            estimator,
            X,
            reset=reset,
            accept_sparse="csr" if accept_sparse else False,
            dtype=[np.float64, np.float32],
            order="C",
            ensure_all_finite=False,
        )
    X = _without_duplicates(X)
    check_values(X, may_vanish=not reset)
    return X


def read_points(X: DataLike, *, check_finite: bool = True) -> Matrix:
    """Return `X` as floats, with no copy if it is a float array or CSR matrix."""
    refuse_lazy(X, "X")
    with naming_bad_columns(X):
        X = check_array(
            X,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_all_finite=check_finite,
            input_name="X",
        )
    return _without_duplicates(X)


def read_groups(
    features: DataLike, X: DataLike, data: Matrix, **options: Any
) -> Groups:
    return _groups.read_groups(features, X, **options)


def weigh(groups: Groups, sample_weight: DataLike, X: DataLike, data: Matrix) -> Groups:
    return replace(groups, weights=read_weights(sample_weight, X, len(groups.codes)))


def read_labels_and_groups(
    labels: DataLike, features: DataLike, X: DataLike, data: Matrix, **options: Any
) -> tuple[Array, Array, Groups]:
    codes, clusters = read_labels(labels, "labels", X)
    groups = _groups.read_groups(features, labels, **options)
    check_same_index(features, X, "sensitive_features")
    for indexed in X, features:
        check_same_index(options.get("sample_weight"), indexed, "sample_weight")
    return codes, clusters, groups


def one_group(data: Matrix, count: bool) -> Groups:
    return Groups.single(data.shape[0])


def make_rows(
    data: Matrix, codes: Array, n_codes: int, width: int, weights: Array | None
) -> Rows:
    return Rows(data, codes, n_codes, weights, width=width)


def apply(function: Callable[[Matrix], Array], data: Matrix, width: int) -> Array:
    return function(data)


def _without_duplicates(X: Matrix) -> Matrix:
    """Sum a sparse matrix's entries for one place, since the kernels square each."""
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X
