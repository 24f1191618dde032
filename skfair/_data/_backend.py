"""Memory and Dask, as two back ends of one interface."""

from collections.abc import Callable
from typing import Any, Protocol

from sklearn.base import BaseEstimator

from skfair._data import _memory
from skfair._data._groups import Groups
from skfair._data._rows import Rows, is_lazy
from skfair._utils._typing import Array, DataLike, Matrix


class Backend(Protocol):
    """All that depends on where the data is.

    `X` is what the user passed, and `data` is what `validate` or `read_points` made
    of it. A result for each row is lazy when `data` is.
    """

    def validate(self, estimator: BaseEstimator, X: DataLike, reset: bool) -> Matrix:
        """Check `X`, and record its columns on `estimator` or compare them."""

    def read_points(self, X: DataLike, *, check_finite: bool = True) -> Matrix:
        """Check `X` for a caller that is not an estimator."""

    def read_groups(
        self, features: DataLike, X: DataLike, data: Matrix, **options: Any
    ) -> Groups:
        """Encode the groups; `options` holds the keywords of `_groups.read_groups`."""

    def weigh(
        self, groups: Groups, sample_weight: DataLike, X: DataLike, data: Matrix
    ) -> Groups:
        """Check the weights, and attach them to the groups."""

    def read_labels_and_groups(
        self,
        labels: DataLike,
        features: DataLike,
        X: DataLike,
        data: Matrix,
        **options: Any,
    ) -> tuple[Array, Array, Groups]:
        """Return the labels' codes, the clusters that they stand for, the groups."""

    def one_group(self, data: Matrix, count: bool) -> Groups:
        """Put all rows in one group, and learn their number if `count`."""

    def make_rows(
        self,
        data: Matrix,
        codes: Array,
        n_codes: int,
        width: int,
        weights: Array | None,
    ) -> Rows:
        """Return the rows for a solver's passes."""

    def apply(
        self, function: Callable[[Matrix], Array], data: Matrix, width: int
    ) -> Array:
        """Call a function that gives `width` values for each row on its own."""


def backend_for(*inputs: DataLike) -> Backend:
    """Return Dask's back end if any of `inputs` is lazy, and memory's otherwise."""
    if not any(map(is_lazy, inputs)):
        return _memory
    from skfair._data._dask import _backend  # Dask is optional, and slow to import

    return _backend
