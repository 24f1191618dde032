"""k-median under hard bounds on each cluster's groups."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from skfair._centers._alternation import (
    Clustering,
    PricedDescent,
    Solver,
    assign_exactly,
)
from skfair._centers._objectives import (
    CoordinateMedians,
    GeometricMedians,
    Objective,
    find_medoids,
)
from skfair._data._rows import Rows
from skfair._utils._public import public
from skfair._utils._sklearn import StrOptions
from skfair._utils._typing import Seed
from skfair.cluster._bounded import BoundedClusterer


@public("skfair.cluster")
class FairKMedian(BoundedClusterer):
    """k-median in which every cluster meets bounds on its groups.

    Minimises the sum of distances, not of their squares, so outliers weigh less than
    in :class:`FairKMeans`, whose bounds and promise it shares.

    Parameters
    ----------
    n_clusters : int, default=8
    metric : {"euclidean", "manhattan"}, default="euclidean"
        The distance. The centres are geometric or coordinate-wise medians. Manhattan
        ties are broken by adding 0.003 of the Euclidean distance.
    medoids : bool, default=False
        Whether each centre must be a row of `X`.
    delta, min_balance, bounds, size_min, size_max, intersectional
        The bounds, as in :class:`FairKMeans`.
    n_init, max_iter, tol, random_state, verbose
        The search, as in :class:`FairKMeans`.

    Attributes
    ----------
    inertia_ : float
        The sum of distances from the rows to their centres.
    medoid_indices_ : ndarray of shape (n_clusters,)
        The rows that are the centres, if `medoids`.
    labels_, cluster_centers_, groups_, prices_, max_violation_, n_iter_
        As in :class:`FairKMeans`.

    Examples
    --------
    >>> from skfair.cluster import FairKMedian
    >>> X = [[0], [1], [2], [3], [20], [21], [22], [99]]
    >>> model = FairKMedian(2, metric="manhattan", random_state=0)
    >>> model.fit(X, sensitive_features=list("abababab")).max_violation_
    0.0
    """

    _parameter_constraints: ClassVar = {
        **BoundedClusterer._parameter_constraints,
        "metric": [StrOptions({"euclidean", "manhattan"})],
        "medoids": ["boolean"],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str = "euclidean",
        medoids: bool = False,
        delta: float | str | None = "auto",
        min_balance: float | None = None,
        bounds: Mapping[Any, tuple[float, float]] | None = None,
        size_min: int | None = None,
        size_max: int | None = None,
        intersectional: bool = True,
        n_init: int = 12,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            n_clusters,
            delta=delta,
            min_balance=min_balance,
            bounds=bounds,
            size_min=size_min,
            size_max=size_max,
            intersectional=intersectional,
            n_init=n_init,
            max_iter=max_iter,
            tol=tol,
            random_state=random_state,
            verbose=verbose,
        )
        self.metric = metric
        self.medoids = medoids

    @property
    def _objective(self) -> Objective:
        return GeometricMedians() if self.metric == "euclidean" else CoordinateMedians()

    def _finish(self, rows: Rows, descent: PricedDescent, solver: Solver) -> Clustering:
        result = super()._finish(rows, descent, solver)
        if not self.medoids:
            return result
        least = np.inf
        for _ in range(self.max_iter):
            medoids = find_medoids(rows.X, result.labels, result.centers, self.metric)
            trial, *_ = assign_exactly(rows, rows.X[medoids], descent, solver)
            if trial.cost >= least * (1 - self.tol):
                break
            result, least, self.medoid_indices_ = trial, trial.cost, medoids
        return result
