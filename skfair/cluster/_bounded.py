"""What `FairKMeans` and `FairKMedian` share: the keywords of `fit`, and blindness."""

from typing import Any, ClassVar, Self

from skfair._assignment._links import Links
from skfair._assignment._parameters import BOUND_PARAMETERS
from skfair._centers._blind import fit_blind
from skfair._centers._objectives import Objective
from skfair._centers._proxy import fit_proxy
from skfair._centers._starts import SEARCH_PARAMETERS, Search
from skfair._data._groups import Groups
from skfair._data._rows import Rows, refuse_lazy
from skfair._utils._random import make_rng
from skfair._utils._sklearn import HasMethods, StrOptions
from skfair._utils._typing import Array, DataLike
from skfair.cluster._base import FairClusterer


class BoundedClusterer(FairClusterer):
    """An estimator that keeps every rule of the solver."""

    __metadata_request__fit: ClassVar = {
        "sensitive_features": True,
        "sample_weight": True,
    }
    __metadata_request__score: ClassVar = {"sample_weight": True}
    _parameter_constraints: ClassVar = {
        **FairClusterer._parameter_constraints,
        **BOUND_PARAMETERS,
        **SEARCH_PARAMETERS,
        "fixed_centers": ["array-like", None],
        "missing_groups": [StrOptions({"error", "ignore"})],
        "group_blind": ["boolean"],
        "proxy": [HasMethods(["fit", "predict_proba"]), None],
    }
    _takes_probabilities = True

    proxy: Any

    def fit(
        self,
        X: DataLike,
        y: Any = None,
        *,
        sensitive_features: DataLike = None,
        sample_weight: DataLike = None,
        must_link: DataLike = None,
        cannot_link: DataLike = None,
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
            The group of each row; several columns mean their intersections. A frame
            of floats whose rows sum to 1 holds probabilities, a column for each group,
            and the bounds then hold on expected counts. Without groups the clusters
            are not made fair, and a warning says so unless there is another rule.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as in the cost, the shares, the counts and
            the sizes. A row is never split.
        must_link : array-like of shape (n_pairs, 2), default=None
            Pairs of row positions that must share a cluster.
        cannot_link : array-like of shape (n_pairs, 2), default=None
            Pairs of row positions that must not share a cluster.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        return self._fit_or_keep(
            X, sensitive_features, sample_weight, must_link, cannot_link
        )

    def fit_predict(
        self,
        X: DataLike,
        y: Any = None,
        *,
        sensitive_features: DataLike = None,
        sample_weight: DataLike = None,
        must_link: DataLike = None,
        cannot_link: DataLike = None,
    ) -> Array:
        """Call :meth:`fit`, and return `labels_`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to cluster.
        y : Ignored
            Not used.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row, as in :meth:`fit`.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as.
        must_link : array-like of shape (n_pairs, 2), default=None
            Pairs of row positions that must share a cluster.
        cannot_link : array-like of shape (n_pairs, 2), default=None
            Pairs of row positions that must not share a cluster.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The cluster of each row.
        """
        self._fit_or_keep(X, sensitive_features, sample_weight, must_link, cannot_link)
        return self.labels_

    def fit_transform(
        self,
        X: DataLike,
        y: Any = None,
        *,
        sensitive_features: DataLike = None,
        sample_weight: DataLike = None,
        must_link: DataLike = None,
        cannot_link: DataLike = None,
    ) -> Array:
        """Call :meth:`fit`, and return ``transform(X)``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to cluster.
        y : Ignored
            Not used.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row, as in :meth:`fit`.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as.
        must_link : array-like of shape (n_pairs, 2), default=None
            Pairs of row positions that must share a cluster.
        cannot_link : array-like of shape (n_pairs, 2), default=None
            Pairs of row positions that must not share a cluster.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_outputs)
            What :meth:`transform` returns for the rows.
        """
        self._fit_or_keep(X, sensitive_features, sample_weight, must_link, cannot_link)
        return self.transform(X)

    def _fit_blind(
        self, rows: Rows, objective: Objective, groups: Groups, links: Links
    ) -> None:
        refuse_lazy(rows.X, "X, with group_blind=True,")
        request = self._request(groups, self.n_clusters)
        if links or request.min_if_present:
            raise ValueError(
                "A group-blind rule sees only X, so it cannot keep must_link, "
                "cannot_link or min_if_present."
            )
        proxy = fit_proxy(self.proxy, rows.X, groups, make_rng(self.random_state))
        centers, rule, labels, self.inertia_, counts, self.n_iter_ = fit_blind(
            rows, objective, groups, request, proxy, Search.of(self)
        )
        self._store(rule, centers, labels, objective.metric, uses_groups=False)
        self.proxy_, self.prices_ = proxy.classifier, rule.prices
        self.max_violation_ = request.violation(counts)
