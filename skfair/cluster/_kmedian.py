"""k-median under hard bounds on each cluster's groups."""

from collections.abc import Mapping
from typing import Any, ClassVar

from skfair._assignment._bounds import Bounds
from skfair._assignment._items import Items
from skfair._assignment._links import NO_LINKS, Links
from skfair._assignment._problem import Problem
from skfair._centers._finish import finish, make_room, move_to_medoids
from skfair._centers._lloyd import priced_step
from skfair._centers._objectives import OBJECTIVES
from skfair._centers._pairing import paired_with_limits
from skfair._centers._starts import Search, best_of_starts
from skfair._data._groups import Groups
from skfair._utils._public import public
from skfair._utils._sklearn import StrOptions
from skfair._utils._typing import DataLike, Matrix, Seed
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
    delta, min_impact_ratio, min_balance, bounds, size_min, size_max, intersectional
        The bounds, as in :class:`FairKMeans`.
    init, n_init, max_iter, tol, random_state, verbose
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
        min_impact_ratio: float | None = None,
        min_balance: float | None = None,
        bounds: Mapping[Any, tuple[float, float]] | None = None,
        counts: Mapping[Any, tuple[DataLike, DataLike]] | None = None,
        min_if_present: Mapping[Any, float] | None = None,
        size_min: DataLike = None,
        size_max: DataLike = None,
        intersectional: bool = True,
        missing_groups: str = "error",
        group_blind: bool = False,
        proxy: Any = None,
        fixed_centers: DataLike = None,
        init: DataLike = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.medoids = medoids
        self.delta = delta
        self.min_impact_ratio = min_impact_ratio
        self.min_balance = min_balance
        self.bounds = bounds
        self.counts = counts
        self.min_if_present = min_if_present
        self.size_min = size_min
        self.size_max = size_max
        self.intersectional = intersectional
        self.missing_groups = missing_groups
        self.group_blind = group_blind
        self.proxy = proxy
        self.fixed_centers = fixed_centers
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, X: Matrix, groups: Groups, links: Links = NO_LINKS) -> None:
        rows, search = self._rows(X, groups, self.n_clusters), Search.of(self)
        objective = OBJECTIVES[self.metric].fixing(len(search.fixed(X.shape[1])))
        if self.group_blind:
            return self._fit_blind(rows, objective, groups, links)
        request = self._request(groups, self.n_clusters)
        problem = Problem.of(request, Items.of(groups, links))

        step = priced_step(objective, Bounds(problem.relaxation))
        step = paired_with_limits(step, objective, problem.relaxation, search)
        descent = best_of_starts(problem.items.rows(rows), objective, step, search)
        descent, problem = make_room(rows, objective, descent, problem, search)
        result = finish(rows, objective, descent, problem.solve, search)
        if self.medoids:
            result, self.medoid_indices_ = move_to_medoids(
                rows, objective, result, problem.solve, search
            )

        self._store_bounded(result, request, self.metric)
        self._store_iterations(descent.n_iter, result.converged)
