"""k-means under hard bounds on each cluster's groups."""

from collections.abc import Mapping
from typing import Any

from sklearn.utils import Tags

from skfair._assignment._items import Items
from skfair._assignment._links import NO_LINKS, Links
from skfair._assignment._problem import Problem
from skfair._centers._bounded import fit_bounded
from skfair._centers._objectives import Means
from skfair._centers._starts import Search
from skfair._data._groups import Groups
from skfair._utils._public import public
from skfair._utils._typing import DataLike, Matrix, Seed
from skfair.cluster._bounded import BoundedClusterer


@public("skfair.cluster")
class FairKMeans(BoundedClusterer):
    """K-means in which every cluster meets bounds on its groups.

    Minimises the sum of squared distances to the centres, subject to the bounds of
    Bera et al. [1]_, with the centres refitted under them. Each row takes the
    centre with the least ``squared distance + prices_[group]``; fitting is the search
    for the centres and that table of prices, and :meth:`predict` applies both.

    By default the clusters meet the four-fifths rule: each takes every group at 0.8
    times the rate of any other, or more. `labels_` has `n_clusters` non-empty clusters
    that meet all the bounds in whole rows. Only where whole rows leave no room for
    `delta` or the default rule, as with a very rare group, may a count miss its bound,
    by less than one row for a single attribute; `max_violation_` then says so. Other
    bounds that cannot hold raise
    :class:`~skfair.exceptions.InfeasibleConstraintsError`.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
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
        of X. That costs more, and small clusters can miss their bounds by chance.
    proxy : classifier with ``predict_proba``, default=None
        Estimates the group from X for `group_blind`. None is small boosted trees, or a
        logistic regression for sparse X.
    fixed_centers : array-like of shape (n_fixed, n_features), default=None
        Centres that do not move. They are the first of the `n_clusters`.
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
    prices_ : ndarray of shape (n_groups, n_clusters)
        What each group pays to join each cluster. With ``intersectional=False`` it
        has a row for each value of each column, and a row of data pays their sum.
    proxy_ : classifier
        The fitted `proxy`, if `group_blind`. Its classes are positions in `groups_`.
    inertia_ : float
        The sum of squared distances from the rows to their centres.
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
    FairKMedian : The same rules, for distances that are not squared.
    fair_assignment : The same rules, for clusters that are given.
    sklearn.cluster.KMeans : Plain k-means.

    References
    ----------
    .. [1] Bera, Chakrabarty, Flores and Negahbani (2019). Fair algorithms for
       clustering. NeurIPS.

    Examples
    --------
    Plain k-means would split these rows by group, along the first column:

    >>> from skfair.cluster import FairKMeans
    >>> X = [[0, 0], [0, 1], [9, 0], [9, 1]]
    >>> groups = ["a", "a", "b", "b"]
    >>> model = FairKMeans(2, random_state=0).fit(X, sensitive_features=groups)
    >>> sorted(model.cluster_centers_.round(6).tolist())
    [[4.5, 0.0], [4.5, 1.0]]
    >>> model.max_violation_
    0.0
    """

    _takes_dask = True

    def __init__(
        self,
        n_clusters: int = 8,
        *,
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
        objective = Means(len(search.fixed(X.shape[1])))
        if self.group_blind:
            return self._fit_blind(rows, objective, groups, links)

        # Before any cost is looked at, decide what whole rows can meet.
        request = self._request(groups, self.n_clusters)
        problem = Problem.of(request, Items.of(groups, links))
        result, n_iter = fit_bounded(rows, objective, problem, search)

        self._store_bounded(result, request, objective.metric)
        self._store_iterations(n_iter, result.converged)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
