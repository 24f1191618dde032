"""Teams that are alike."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from skfair._assignment._links import NO_LINKS, Links
from skfair._assignment._parameters import BOUND_PARAMETERS
from skfair._centers._teams import deal, make_alike, team_sums, unevenness
from skfair._data._groups import Groups
from skfair._utils._progress import progress_bar
from skfair._utils._public import public
from skfair._utils._random import make_rng
from skfair._utils._sklearn import Interval, StrOptions
from skfair._utils._typing import Array, DataLike, Matrix, Seed
from skfair.cluster._clusterer import BaseFairClusterer
from skfair.exceptions import InfeasibleConstraintsError

_RULES = "counts", "min_if_present", "size_min", "size_max", "intersectional"


@public("skfair.cluster")
class FairAnticlustering(BaseFairClusterer):
    """Split rows into teams that are alike, with each group spread evenly.

    This is the reverse of clustering, for teams, classes, batches and the arms of a
    trial. It minimises the between-team sum of squares, so that each team's means are
    near those of all rows. Columns count in their own units, so standardise them first.

    The teams' sizes differ by one row at most, and so do their counts of each group.
    With several columns of `sensitive_features`, that goes for each column's groups
    and for their intersections. Where whole rows or the other rules leave no room for
    it, the groups are spread as evenly as the search can, and `max_violation_` says
    how far that is. Sizes, counts and links always hold, or else `fit` raises
    :class:`~skfair.exceptions.InfeasibleConstraintsError`.

    There is no ``predict``, since a row's team depends on all the other rows.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of teams.
    match : {"means", "variances"}, default="means"
        With "variances", each column's spread within the teams is matched as well as
        its mean (Papenberg, 2024).
    size_min, size_max : int or array-like of shape (n_clusters,), default=None
        The fewest and the most rows in a team, in place of equal sizes. Within these
        limits the teams are still as equal as can be. Teams of different sizes get
        each group in proportion.
    counts : dict, default=None
        ``{group: (low, high)}`` rows in a team, in place of an even spread of the
        groups named. Each limit is one number, or one for each team.
    min_if_present : dict, default=None
        ``{group: m}``: a team has none of the group, or at least m, and the group is
        spread as evenly as that allows. With 2, nobody is alone of it in a team.
    intersectional : bool, default=True
        Whether the intersections of several columns of `sensitive_features` are spread
        evenly. Each column's own groups always are.
    missing_groups : {"error", "ignore"}, default="error"
        With "ignore", rows of unknown group take the seats that the groups leave.
    max_iter : int, default=1000
        The most rounds, in each of which every team swaps with one other. The search
        ends sooner if it stops gaining.
    random_state : int, RandomState instance or None, default=None
        Seeds the first deal and the swaps. Each seed gives other teams.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The team of each row.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The means of each team.
    between_sum_of_squares_ : float
        The sum over teams of the size times the squared distance from the team's means
        to those of all rows.
    groups_ : ndarray of shape (n_groups,) or None
        The groups seen in `fit`; tuples for several columns.
    max_violation_ : float
        The most rows by which a group misses its even spread. Groups that a rule names
        are left out, and so is a last one that must fill the seats that they leave.
    n_iter_ : int
        The number of rounds.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they are all strings.

    See Also
    --------
    FairKMeans : Clusters of similar rows, under the same rules.

    References
    ----------
    M. Papenberg and G. W. Klau, "Using anticlustering to partition data sets into
    equivalent parts", Psychological Methods, 2021.

    M. Papenberg, "K-plus anticlustering: an improved k-means criterion for maximizing
    between-group similarity", British Journal of Mathematical and Statistical
    Psychology, 2024.

    Examples
    --------
    Two teams with the same mean score, each with two people of each group:

    >>> from skfair.cluster import FairAnticlustering
    >>> scores = [[1], [2], [3], [4], [5], [6], [7], [8]]
    >>> groups = list("ffffmmmm")
    >>> model = FairAnticlustering(2, random_state=0)
    >>> model.fit(scores, sensitive_features=groups).cluster_centers_.tolist()
    [[4.5], [4.5]]

    Links are pairs of row positions:

    >>> teams = model.fit_predict(scores, must_link=[(0, 1)], cannot_link=[(6, 7)])
    >>> bool(teams[0] == teams[1]), bool(teams[6] == teams[7])
    (True, False)
    """

    _parameter_constraints: ClassVar = {
        **BaseFairClusterer._parameter_constraints,
        **{name: BOUND_PARAMETERS[name] for name in _RULES},
        "match": [StrOptions({"means", "variances"})],
        "missing_groups": [StrOptions({"error", "ignore"})],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        match: str = "means",
        size_min: DataLike = None,
        size_max: DataLike = None,
        counts: Mapping[Any, tuple[DataLike, DataLike]] | None = None,
        min_if_present: Mapping[Any, float] | None = None,
        intersectional: bool = True,
        missing_groups: str = "error",
        max_iter: int = 1000,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.match = match
        self.size_min = size_min
        self.size_max = size_max
        self.counts = counts
        self.min_if_present = min_if_present
        self.intersectional = intersectional
        self.missing_groups = missing_groups
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: DataLike,
        y: Any = None,
        *,
        sensitive_features: DataLike = None,
        must_link: DataLike = None,
        cannot_link: DataLike = None,
    ) -> Self:
        """Split the rows of `X` into teams.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The columns on which the teams should be alike.
        y : Ignored
            Not used.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row, if there are groups to spread evenly.
        must_link : array-like of shape (n_pairs, 2), default=None
            Pairs of row positions that must share a team.
        cannot_link : array-like of shape (n_pairs, 2), default=None
            Pairs of row positions that must not share a team.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        return self._fit_or_keep(X, sensitive_features, None, must_link, cannot_link)

    def fit_predict(
        self,
        X: DataLike,
        y: Any = None,
        *,
        sensitive_features: DataLike = None,
        must_link: DataLike = None,
        cannot_link: DataLike = None,
    ) -> Array:
        """Call :meth:`fit`, and return `labels_`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The columns on which the teams should be alike.
        y : Ignored
            Not used.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row, if there are groups to spread evenly.
        must_link : array-like of shape (n_pairs, 2), default=None
            Pairs of row positions that must share a team.
        cannot_link : array-like of shape (n_pairs, 2), default=None
            Pairs of row positions that must not share a team.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The team of each row.
        """
        self._fit_or_keep(X, sensitive_features, None, must_link, cannot_link)
        return self.labels_

    def _fit(self, X: Matrix, groups: Groups, links: Links = NO_LINKS) -> None:
        n_rows, n_teams, rng = len(X), self.n_clusters, make_rng(self.random_state)
        request = self._request(groups, n_teams)._replace(delta=None)
        request.check_whole_rows()
        if is_equal := self.size_min is None and self.size_max is None:
            request = request._replace(
                size_min=n_rows // n_teams, size_max=-(-n_rows // n_teams)
            )
        mean = X.mean(axis=0, dtype=np.float64)
        centered = X - mean
        points = _with_squares(centered) if self.match == "variances" else centered

        try:
            labels = deal(request, groups, links, rng)
        except InfeasibleConstraintsError as error:
            if is_equal and "size_m" in str(error):
                error.add_note(
                    f"Teams are equal by default: size_min={request.size_min} and "
                    f"size_max={request.size_max}. Set either to allow other sizes."
                )
            raise
        with progress_bar("Swapping", self.max_iter, self.verbose) as advance:
            self.labels_, self.n_iter_ = make_alike(
                points, labels, request, groups, links, self.max_iter, rng, advance
            )

        sizes = np.bincount(self.labels_)[:, None]
        offsets = team_sums(centered, self.labels_, n_teams) / sizes
        self.cluster_centers_ = mean + offsets
        self.between_sum_of_squares_ = float((sizes * offsets**2).sum())
        self.max_violation_ = unevenness(request, groups.tally(self.labels_, n_teams).T)

    def _has_other_rules(self) -> bool:
        return True  # equal sizes


def _with_squares(centered: Array) -> Array:
    """Add columns whose means differ as the teams' standard deviations do."""
    variances = centered.var(axis=0)
    squares = (centered**2 - variances) / np.where(variances, 2 * variances**0.5, 1)
    return np.hstack([centered, squares])
