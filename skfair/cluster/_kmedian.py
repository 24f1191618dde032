"""k-median under hard bounds on each cluster's groups."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags, check_array

from skfair._assignment._items import Items
from skfair._assignment._links import NO_LINKS, Links
from skfair._assignment._problem import Problem
from skfair._centers._bounded import fit_bounded
from skfair._centers._embedding import embedding_of
from skfair._centers._finish import Clustering
from skfair._centers._medoids import MedoidProblem, fit_medoids
from skfair._centers._objectives import OBJECTIVES, GeometricMedians, Objective
from skfair._centers._quotas import Quotas
from skfair._centers._starts import Search
from skfair._data._groups import Groups
from skfair._data._rows import Rows, refuse_lazy
from skfair._utils._public import public
from skfair._utils._random import make_rng
from skfair._utils._sklearn import StrOptions
from skfair._utils._typing import Array, DataLike, Matrix, Seed
from skfair.cluster._bounded import BoundedClusterer


@public("skfair.cluster")
class FairKMedian(BoundedClusterer):
    """K-median in which every cluster meets bounds on its groups.

    Minimises the sum of distances, not of their squares, so outliers weigh less than
    in :class:`FairKMeans`, whose bounds and promise it shares. The centres can be
    medoids, which are rows of `X`. Then any distance will do, and the medoids' own
    groups can have quotas [1]_.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    metric : {"euclidean", "manhattan", "haversine", "precomputed"}, default="euclidean"
        The distance. Manhattan ties are broken by adding 0.003 of the Euclidean
        distance. "haversine" takes latitude and longitude in degrees, and gives
        great-circle kilometres. With "precomputed", ``X[i, j]`` is the distance from
        row i to training row j, and need not be symmetric.
    medoids : bool, default=False
        Whether each centre must be a row of `X`, and not a geometric or coordinate-wise
        median. It must always with "haversine", "precomputed" or `center_counts`.
    center_counts : dict, default=None
        ``{group: (low, high)}``, the fewest and the most medoids from the group. Either
        may be None. The bounds on the clusters still hold, unless ``delta=None``.
    delta : float in [0, 1), "auto" or None, default="auto"
        A group with overall share r has a share in ``[r (1 - delta), r / (1 - delta)]``
        in every cluster. "auto" is the four-fifths rule, which implies ``delta=0.2``,
        unless `min_impact_ratio` or `min_balance` is given. None is off.
    min_impact_ratio : float in [0, 1], default=None
        The least ratio of a cluster's lowest selection rate to its highest. A group's
        selection rate is the share of its rows that the cluster holds.
    min_balance : float in [0, 1], default=None
        The least ratio of a cluster's smallest group count to its largest.
    bounds : dict, default=None
        ``{group: (low, high)}`` shares, which replace `delta` or the default rule for
        the groups named. It still holds among the others.
    counts : dict, default=None
        ``{group: (low, high)}`` rows of the group in each cluster, in place of `delta`
        or the default rule for it. Each limit is one number, one for each cluster, or
        None.
    min_if_present : dict, default=None
        ``{group: m}``: a cluster has none of the group, or at least m. This too
        replaces `delta` or the default rule for the group.
    size_min : float or array-like of shape (n_clusters,), default=None
        The fewest rows in a cluster; with `sample_weight`, the least weight.
    size_max : float or array-like of shape (n_clusters,), default=None
        The most rows in a cluster; with `sample_weight`, the most weight.
    intersectional : bool, default=True
        Whether the intersections of several columns of `sensitive_features` are
        bounded. Each column's own groups always are. A key of `bounds` names one of
        those by its value, or as ``(column, value)``.
    missing_groups : {"error", "ignore"}, default="error"
        With "ignore", rows of unknown group are clustered. They count for the sizes,
        but not for the shares.
    group_blind : bool, default=False
        Whether the groups are used in `fit` alone. A row then pays the prices of an
        estimate of its group from X, so `labels_` and :meth:`predict` are one function
        of X. That costs more, and small clusters can miss their bounds by chance. It
        cannot be combined with medoids.
    proxy : classifier with ``predict_proba``, default=None
        Estimates the group from X for `group_blind`. None is small boosted trees, or a
        logistic regression for sparse X.
    fixed_centers : array-like of shape (n_fixed, n_features), default=None
        Centres that do not move. They are the first of the `n_clusters`, and count
        for no quota. With "precomputed" they are rows of `X`, such as ``X[[3, 7]]``.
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
    medoid_indices_ : ndarray of shape (n_clusters,)
        The rows that are the centres, if those are medoids. It is -1 for a fixed centre
        that was given by its coordinates.
    groups_ : ndarray of shape (n_groups,) or None
        The groups seen in `fit`; tuples for several columns.
    prices_ : ndarray of shape (n_groups, n_clusters)
        What each group pays to join each cluster. With ``intersectional=False`` it
        has a row for each value of each column, and a row of data pays their sum.
    proxy_ : classifier
        The fitted `proxy`, if `group_blind`. Its classes are positions in `groups_`.
    inertia_ : float
        The sum of distances from the rows to their centres.
    max_violation_ : float
        The most rows by which a count misses its bound.
    n_iter_ : int
        The number of steps on all rows.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if all are strings.

    See Also
    --------
    FairKMeans : The same rules, for squared distances.
    fair_assignment : The same rules, for clusters that are given.

    References
    ----------
    .. [1] Hajiaghayi, Khandekar and Kortsarz (2010). Budgeted red-blue median and its
       generalizations. ESA.

    Examples
    --------
    The outlier at 99 does not drag its centre along:

    >>> from skfair.cluster import FairKMedian
    >>> X = [[0], [1], [2], [3], [20], [21], [22], [23], [24], [99]]
    >>> model = FairKMedian(1, metric="manhattan", random_state=0)
    >>> model.fit(X, sensitive_features=list("ababababab")).cluster_centers_.tolist()
    [[20.0]]

    Choose two of six cities, of which one must be inland:

    >>> cities = {
    ...     "Porto": (41.15, -8.61), "Lisbon": (38.72, -9.14), "Evora": (38.57, -7.91),
    ...     "Genoa": (44.41, 8.93), "Nice": (43.70, 7.27), "Turin": (45.07, 7.69),
    ... }
    >>> kinds = ["coast", "coast", "inland", "coast", "coast", "inland"]
    >>> model = FairKMedian(2, metric="haversine", center_counts={"inland": (1, 1)})
    >>> _ = model.fit(list(cities.values()), sensitive_features=kinds)
    >>> sorted(list(cities)[row] for row in model.medoid_indices_)
    ['Lisbon', 'Turin']
    """

    _parameter_constraints: ClassVar = {
        **BoundedClusterer._parameter_constraints,
        "metric": [StrOptions({"euclidean", "manhattan", "haversine", "precomputed"})],
        "medoids": ["boolean"],
        "center_counts": [Mapping, None],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str = "euclidean",
        medoids: bool = False,
        center_counts: Mapping[Any, tuple[int | None, int | None]] | None = None,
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
        self.center_counts = center_counts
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
        has_medoids = (
            self.medoids or self.center_counts or self.metric not in OBJECTIVES
        )
        objective = OBJECTIVES.get(self.metric, GeometricMedians())
        objective = objective.fixing(len(search.fixed(X.shape[1])))
        if self.group_blind and has_medoids:
            raise ValueError(
                "group_blind=True needs free centres, so it cannot be combined with "
                "medoids, center_counts, or metric='haversine' or 'precomputed'."
            )
        if self.group_blind:
            return self._fit_blind(rows, objective, groups, links)

        request = self._request(groups, self.n_clusters)
        problem = Problem.of(request, Items.of(groups, links))
        fit = self._fit_medoids if has_medoids else fit_bounded
        result, n_iter = fit(rows, objective, problem, search)

        self._store_bounded(result, request, self.metric)
        self._store_iterations(n_iter, result.converged)

    def _fit_medoids(
        self, rows: Rows, objective: Objective, problem: Problem, search: Search
    ) -> tuple[Clustering, int]:
        """Find free centres in a vector space, and move them to the best rows."""
        X, groups, rng = rows.X, problem.items.groups, make_rng(self.random_state)
        fixed, given = search.fixed(X.shape[1]), search.given_centers(X.shape[1])
        quotas = Quotas.of(self.center_counts, groups, self.n_clusters - len(fixed))
        is_matrix = self.metric == "precomputed"
        fixed_rows = _find_rows(fixed, X) if is_matrix else np.full(len(fixed), -1)

        embed = embedding_of(X, self.metric, rng)
        points = self._rows(embed(X), groups, self.n_clusters)
        init = search.init if given is None else embed(given)
        search = search._replace(init=init, fixed_centers=embed(fixed))
        start, n_iter = fit_bounded(points, objective, problem, search)

        first = fixed_rows[:, None] if is_matrix else fixed.astype(X.dtype)
        task = MedoidProblem(
            rows, self.metric, points, objective, first, problem, quotas
        )
        result, medoids = fit_medoids(task, start, search, rng)
        self.medoid_indices_ = np.r_[fixed_rows, medoids]
        centers = np.vstack([fixed, X[medoids]], dtype=X.dtype)
        return result._replace(centers=centers), n_iter

    @property
    def _centers(self) -> Array:
        if self._metric == "precomputed":
            return self.medoid_indices_[:, None]
        return self.cluster_centers_

    def _validate(self, X: DataLike, *, reset: bool) -> Matrix:
        if (self.metric if reset else self._metric) == "precomputed":
            refuse_lazy(X, "X")
            shape = check_array(X, ensure_non_negative=True, input_name="X").shape
            if reset and shape[0] != shape[1]:
                raise ValueError(
                    "With metric='precomputed', X must be the square matrix of "
                    f"distances between the rows; got shape {shape}. For distances "
                    "to places that are given, use fair_assignment."
                )
        return super()._validate(X, reset=reset)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


def _find_rows(centers: Array, X: Array) -> Array:
    """The position in `X` of each of the fixed `centers`."""
    matches = [(center == X).all(axis=1) for center in centers]
    if not all(match.any() for match in matches):
        raise ValueError(
            "With metric='precomputed', fixed_centers must be rows of X, such as "
            "X[[3, 7]]."
        )
    return np.array([match.argmax() for match in matches], np.intp)
