"""k-means under hard bounds on each cluster's groups."""

from sklearn.utils import Tags

from skfair._utils._public import public
from skfair.cluster._bounded import BoundedClusterer


@public("skfair.cluster")
class FairKMeans(BoundedClusterer):
    """k-means in which every cluster meets bounds on its groups.

    Minimises the sum of squared distances to the centres, subject to the bounds of
    Bera et al. (2019), with the centres refitted under them. Each row takes the
    centre with the least ``squared distance + prices_[group]``; fitting is the search
    for the centres and that table of prices, and :meth:`predict` applies both.

    `labels_` has `n_clusters` non-empty clusters that meet all the bounds in whole
    rows. Only where whole rows leave no room (``delta=0``, or a very rare group under
    `delta`) may a count miss its bound, by less than one row for a single attribute;
    `max_violation_` then says so. Other bounds that cannot hold raise
    :class:`~skfair.exceptions.InfeasibleConstraintsError`.

    Parameters
    ----------
    n_clusters : int, default=8
    delta : float in [0, 1), "auto" or None, default="auto"
        A group with overall share r has a share in ``[r (1 - delta), r / (1 - delta)]``
        in every cluster. "auto" is 0.2 unless `min_balance` or `bounds` is given, and
        then off. None is off.
    min_balance : float in [0, 1], default=None
        The least ratio of a cluster's smallest group count to its largest.
    bounds : dict, default=None
        ``{group: (low, high)}`` shares, which replace `delta` for the groups named.
        The others are bounded only if `delta` is given as a number.
    size_min, size_max : int, default=None
        The fewest and the most rows in a cluster.
    intersectional : bool, default=True
        Whether several columns of `sensitive_features` are bounded through their
        intersections, or each on its own. In that case a key of `bounds` is a value,
        or ``(column, value)``.
    n_init : int, default=12
        The number of starts. They run on a sample, and only the best sees all rows.
    max_iter : int, default=300
        The most steps in each stage of the search.
    tol : float, default=1e-4
        The relative change of cost at which the search stops.
    random_state : int, RandomState instance or None, default=None
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    groups_ : ndarray of shape (n_groups,) or None
        The groups seen in `fit`; tuples for several columns.
    prices_ : ndarray of shape (n_groups, n_clusters)
        What each group pays to join each cluster. With ``intersectional=False`` it
        has a row for each value of each column, and a row of data pays their sum.
    inertia_ : float
        The sum of squared distances from the rows to their centres.
    max_violation_ : float
        The most rows by which a count misses its bound.
    n_iter_ : int
        The number of steps on all rows.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
