"""Match the groups' local means and covariances."""

import warnings
from collections.abc import Hashable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted, validate_data

from skfair._data._groups import read_groups
from skfair._mixture._additive import indicators, select_mixture
from skfair._mixture._cells import Cells, cell_means, rows_by_group, share_components
from skfair._mixture._scaling import Scaling
from skfair._mixture._transport import stretch, stretches
from skfair._pickles import migrate, stamp
from skfair._utils._public import public
from skfair._utils._random import even_sample, make_rng
from skfair._utils._sklearn import Interval, fit_context
from skfair._utils._typing import Array, DataLike, Seed
from skfair.exceptions import MissingSensitiveFeaturesWarning

_MOST_DIRECTIONS = 160
# The stretches are n_groups * n_components square matrices, with at most these entries.
_MOST_ENTRIES = 20_000_000
_SAMPLE_SIZE = 3000
_FEWEST_PER_COMPONENT = 10


@public("skfair.preprocessing")
class FrechetAligner(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Move each group's rows so that the groups look alike locally.

    This is batch correction, for when every row's group is at hand. The rows are
    covered by overlapping Gaussian components. In each, a group's mean and covariance
    are carried onto the component's by the map that moves rows least, and a row
    follows its components in proportion. The groups may differ in make-up: a class
    that only one group has stays where it is.

    Parameters
    ----------
    n_components : int, default=20
        The most Gaussians to cover the rows with; BIC chooses how many. Raise it if
        there may be more classes.
    reference : group label, default=None
        A group that stays as it is, and that the others are moved onto. With None the
        groups meet at their weighted mean.
    random_state : int, RandomState instance or None, default=None
        Seeds the search for the components. An int makes the result repeat.

    Attributes
    ----------
    groups_ : ndarray of shape (n_groups,) or None
        The groups seen in :meth:`fit`.
    n_components_ : int
        The components used.
    n_features_in_ : int
        The number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if `X` was a frame whose column names are all strings.

    See Also
    --------
    skfair.cluster.FairFrechetClustering : Hides the group without being told it for
        new rows.

    Notes
    -----
    Means are matched in all columns, and covariances in the leading 160 principal
    directions, or fewer if there are very many groups. Moments are matched on the rows
    of the fit, so judge the result on other rows.

    References
    ----------
    Dowson and Landau (1982). The Fréchet distance between multivariate normal
    distributions. Journal of Multivariate Analysis 12(3).

    Examples
    --------
    Two batches measure the same three classes, far apart:

    >>> from skfair.datasets import make_fair_blobs
    >>> from skfair.preprocessing import FrechetAligner
    >>> X, y, batch = make_fair_blobs(600, 5, group_shift=10, random_state=0)
    >>> def gap(X):
    ...     first, second = (X[(y == 0) & (batch == b)].mean(axis=0) for b in (0, 1))
    ...     return round(float(((first - second) ** 2).sum() ** 0.5))
    >>> gap(X)
    20

    Once aligned, a class lies in one place whatever its batch:

    >>> aligner = FrechetAligner(random_state=0).fit(X, sensitive_features=batch)
    >>> gap(aligner.transform(X, sensitive_features=batch))
    0
    """

    __metadata_request__fit: ClassVar = {"sensitive_features": True}
    __metadata_request__transform: ClassVar = {"sensitive_features": True}
    _parameter_constraints: ClassVar = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "reference": [Hashable],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_components: int = 20,
        *,
        reference: Any = None,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.reference = reference
        self.random_state = random_state

    @fit_context(prefer_skip_nested_validation=True)
    def fit(
        self, X: DataLike, y: Any = None, *, sensitive_features: DataLike = None
    ) -> Self:
        """Learn how to move each group's rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Dense rows.
        y : Ignored
            Not used.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row; several columns mean their intersections. Without
            it no row is moved, and a warning says so.

        Returns
        -------
        self : FrechetAligner
            The fitted aligner.
        """
        if sensitive_features is None:
            validate_data(self, X)
            warnings.warn(
                "FrechetAligner was fitted without sensitive_features, so it moves no "
                "row. Pass fit(X, sensitive_features=...), by name. In a Pipeline or a "
                "search, first call sklearn.set_config(enable_metadata_routing=True).",
                MissingSensitiveFeaturesWarning,
                stacklevel=3,
            )
            self.groups_: Array | None = None
            self.n_components_ = 0
            return self
        groups = read_groups(sensitive_features, X)
        reference = self._find_reference(groups.labels.tolist())
        X = validate_data(self, X, dtype=[np.float64, np.float32])
        codes, rng = groups.codes, make_rng(self.random_state)
        size = min(self.n_components, max(len(X) // _FEWEST_PER_COMPONENT, 1))

        scaling = Scaling.of_columns(X)
        scaled = scaling.apply(X).astype(np.float64)
        sample = even_sample(codes, max(_SAMPLE_SIZE, 50 * (size + len(groups))), rng)
        n_directions = int((_MOST_ENTRIES / (len(groups) * size)) ** 0.5) + 1
        basis = _leading_axes(scaled[sample], min(n_directions, _MOST_DIRECTIONS))
        points = scaled @ basis

        mixture = select_mixture(points[sample], codes[sample], size, rng)
        sample = even_sample(codes, 8 * len(sample), rng)
        cells = share_components(points[sample], codes[sample], mixture)
        responsibilities = cells.responsibilities(points, codes)
        shares = _shares(indicators(codes, len(groups)) @ responsibilities, reference)
        means = cell_means(scaled, codes, responsibilities)

        self._means = means @ basis
        self._shifts = np.einsum("gk,gkd->kd", shares, means) - means
        self._stretches = stretches(
            points, codes, responsibilities, self._means, shares
        )
        if reference is not None:
            self._shifts[reference] = self._stretches[reference] = 0
        self._scaling, self._cells = scaling._asdict(), cells._asdict()
        self._basis, self._group_columns = basis, groups.columns
        self.groups_, self.n_components_ = groups.labels, len(mixture.centers)
        return self

    def transform(self, X: DataLike, *, sensitive_features: DataLike = None) -> Array:
        """Move each row, by its own values and group alone.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with the columns seen in :meth:`fit`.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row, among those seen in :meth:`fit`.

        Returns
        -------
        X_aligned : ndarray of shape (n_samples, n_features)
            In the columns and the units of `X`.
        """
        check_is_fitted(self, "groups_")
        aligned = validate_data(
            self, X, dtype=[np.float64, np.float32], copy=True, reset=False
        )
        if self.groups_ is None:
            if sensitive_features is not None:
                raise ValueError(
                    "This FrechetAligner was fitted without sensitive_features, so it "
                    "cannot align the groups given now. Fit it again with them."
                )
            return aligned
        codes = read_groups(
            sensitive_features, X, known=self.groups_, known_columns=self._group_columns
        ).codes
        scaling = Scaling(**self._scaling)
        points = scaling.apply(aligned) @ self._basis
        responsibilities = Cells(**self._cells).responsibilities(points, codes)
        for group, rows in enumerate(rows_by_group(codes, len(self.groups_))):
            own = responsibilities[rows]
            moves = stretch(
                points[rows], own, self._means[group], self._stretches[group]
            )
            moves = moves @ self._basis.T + own @ self._shifts[group]
            aligned[rows] += moves * scaling.scale
        return aligned

    def fit_transform(
        self, X: DataLike, y: Any = None, *, sensitive_features: DataLike = None
    ) -> Array:
        """Fit, and return the aligned rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Dense rows.
        y : Ignored
            Not used.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row; several columns mean their intersections.

        Returns
        -------
        X_aligned : ndarray of shape (n_samples, n_features)
            In the columns and the units of `X`.
        """
        given = {"sensitive_features": sensitive_features}
        return self.fit(X, **given).transform(X, **given)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return stamp(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrate(type(self), state))

    def _find_reference(self, groups: list[Any]) -> int | None:
        if self.reference is None:
            return None
        if self.reference not in groups:
            raise ValueError(
                f"reference={self.reference!r} is not a group. The groups are "
                f"{groups[:10]}{' and others' if len(groups) > 10 else ''}."
            )
        return groups.index(self.reference)


def _leading_axes(rows: Array, n_axes: int) -> Array:
    """Orthonormal columns that span the leading principal directions."""
    if rows.shape[1] <= n_axes:
        return np.eye(rows.shape[1])
    return randomized_svd(rows - rows.mean(axis=0), n_axes, random_state=0)[2].T


def _shares(counts: Array, reference: int | None) -> Array:
    """Each group's say in each component's target."""
    shares = counts / counts.sum(axis=0)
    if reference is not None:
        # A few strays do not make a component one of the reference's.
        present = shares[reference] > counts[reference].sum() / counts.sum() / 10
        shares[:, present] = np.eye(len(counts))[:, [reference]]
    return shares
