"""k-means that minimises the worst group's mean cost."""

from typing import Any, ClassVar, Self

import numpy as np

from skfair._assignment._solve import solve_nearest
from skfair._centers._minimax import minimax_step
from skfair._centers._objectives import Means
from skfair._centers._starts import SEARCH_PARAMETERS, Search, best_of_starts
from skfair._data._groups import Groups
from skfair._data._rows import Chunk
from skfair._utils._public import public
from skfair._utils._typing import Array, DataLike, Matrix, Seed
from skfair.cluster._base import FairClusterer


@public("skfair.cluster")
class SociallyFairKMeans(FairClusterer):
    """K-means that serves the worst-off group best.

    Minimises the largest, over groups, of the mean squared distance to the nearest
    centre [1]_. That is fairness in how well the centres represent each group, and says
    nothing of balance. Rows take their nearest centre, so `predict` needs no groups.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : "k-means++" or array-like of shape (n_clusters, n_features)
        An array gives the centres of one start, in place of the `n_init` starts.
    n_init : int or "auto", default="auto"
        The number of starts. They run on a sample, and only the best sees all rows.
        "auto" is 12 up to 50 clusters, and falls to 1 beyond 300.
    max_iter : int, default=300
        The most steps in each stage of the search.
    tol : float, default=1e-4
        The relative change of cost at which the search stops.
    random_state : int, RandomState instance or None, default=None
        Seeds the starts.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres.
    groups_ : ndarray of shape (n_groups,) or None
        The groups seen in `fit`; tuples for several columns.
    group_costs_ : ndarray of shape (n_groups,)
        Each group's mean squared distance to its centres; NaN if it has no weight.
    inertia_ : float
        The sum of squared distances from the rows to their centres.
    n_iter_ : int
        The number of steps on all rows.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if all are strings.

    See Also
    --------
    FairKMeans : Balance, in place of equal cost.
    skfair.metrics.worst_group_cost : What this minimises, for any labels.

    References
    ----------
    .. [1] Ghadiri, Samadi and Vempala (2021). Socially fair k-means clustering. FAccT.

    Examples
    --------
    The mean, 1, would cost the lone row of "b" nine times as much as the others:

    >>> from skfair.cluster import SociallyFairKMeans
    >>> model = SociallyFairKMeans(1, random_state=0)
    >>> model.fit([[0], [0], [0], [4]], sensitive_features=list("aaab"))
    SociallyFairKMeans(n_clusters=1, random_state=0)
    >>> model.cluster_centers_.round(3).tolist(), model.group_costs_.round(3).tolist()
    ([[2.0]], [4.0, 4.0])
    """

    __metadata_request__fit: ClassVar = {
        "sensitive_features": True,
        "sample_weight": True,
    }
    _parameter_constraints: ClassVar = {
        **FairClusterer._parameter_constraints,
        **SEARCH_PARAMETERS,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: DataLike = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: DataLike,
        y: Any = None,
        *,
        sensitive_features: DataLike = None,
        sample_weight: DataLike = None,
    ) -> Self:
        """Cluster the rows of `X`.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to cluster.
        y : Ignored
            Not used.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row; several columns mean their intersections.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as, in its group's mean cost.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        return self._fit_or_keep(X, sensitive_features, sample_weight)

    def fit_predict(
        self,
        X: DataLike,
        y: Any = None,
        *,
        sensitive_features: DataLike = None,
        sample_weight: DataLike = None,
    ) -> Array:
        """Call :meth:`fit`, and return `labels_`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to cluster.
        y : Ignored
            Not used.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row; several columns mean their intersections.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as, in its group's mean cost.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The cluster of each row.
        """
        return self._fit_or_keep(X, sensitive_features, sample_weight).labels_

    def fit_transform(
        self,
        X: DataLike,
        y: Any = None,
        *,
        sensitive_features: DataLike = None,
        sample_weight: DataLike = None,
    ) -> Array:
        """Call :meth:`fit`, and return ``transform(X)``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to cluster.
        y : Ignored
            Not used.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row; several columns mean their intersections.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as, in its group's mean cost.

        Returns
        -------
        distances : ndarray of shape (n_samples, n_clusters)
            The distance from each row to each centre.
        """
        return self._fit_or_keep(X, sensitive_features, sample_weight).transform(X)

    def _fit(self, X: Matrix, groups: Groups) -> None:
        rows = self._rows(X, groups, self.n_clusters)
        descent = best_of_starts(rows, Means(), minimax_step, Search.of(self))
        centers = descent.centers.astype(X.dtype)
        # The nearest centre does not depend on a row's group or weight.
        plain = self._rows(X, Groups.single(len(X)), self.n_clusters)
        costs = Means().costs(plain, centers)
        solution = solve_nearest(costs)
        self._store(solution.rule(), centers, solution.labels(costs), uses_groups=False)
        self._store_iterations(descent.n_iter, descent.converged)

        def paid(chunk: Chunk, block: Array) -> tuple[Array]:
            labels = self.labels_[chunk.start : chunk.start + len(chunk.groups)]
            each = block[labels, np.arange(len(labels))] * chunk.weights
            return (np.bincount(chunk.groups, each, len(groups)),)

        (sums,) = Means().costs(rows, centers).total(paid)
        self.group_costs_ = sums / np.where(rows.totals > 0, rows.totals, np.nan)
        self.inertia_ = float(sums.sum())
