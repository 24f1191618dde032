"""The only door for private scikit-learn names."""

from sklearn.base import _fit_context as fit_context
from sklearn.cluster._spectral import cluster_qr
from sklearn.utils._openmp_helpers import (
    _openmp_effective_n_threads as effective_n_threads,
)
from sklearn.utils._param_validation import (
    HasMethods,
    Interval,
    StrOptions,
    validate_params,
)
from sklearn.utils.validation import _check_sample_weight as check_sample_weight

__all__ = [
    "HasMethods",
    "Interval",
    "StrOptions",
    "check_sample_weight",
    "cluster_qr",
    "effective_n_threads",
    "fit_context",
    "validate_params",
]
