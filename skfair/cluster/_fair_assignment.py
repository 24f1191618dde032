"""The solver's public face: a fair assignment for any matrix of costs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from skfair._assignment._forbidden import costs_of_matrix, read_costs
from skfair._assignment._item_solver import ItemSolution
from skfair._assignment._items import Items
from skfair._assignment._links import Links, warn_if_labels
from skfair._assignment._parameters import BOUND_PARAMETERS, Request, check_size
from skfair._assignment._parts import check_same_certainty, extend_rule
from skfair._assignment._problem import solve_request
from skfair._assignment._rule import Rule
from skfair._data._columns import check_same_order, names_of
from skfair._data._input import read_fit_groups, read_new_groups
from skfair._utils._public import public
from skfair._utils._sklearn import StrOptions, validate_params
from skfair._utils._typing import Array, DataLike, Seed


@public("skfair.cluster")
@dataclass(frozen=True, eq=False)
class FairAssignment:
    """The result of :func:`fair_assignment`.

    Attributes
    ----------
    labels : ndarray of shape (n_samples,)
        The cluster of each row.
    cost : float
        The total cost of `labels`, weighted if the rows are.
    lower_bound : float
        The optimum when rows may split; no assignment within the bounds costs less.
        It ignores `cannot_link` and `min_if_present`, and for probabilities it can be
        slightly below that optimum.
    prices : ndarray of shape (n_groups, n_clusters)
        All but a few rows take ``argmin(costs[i] + prices[group])``. With
        ``intersectional=False`` a row pays the sum of its groups' prices.
    max_violation : float
        The most rows by which a count misses its bound.
    groups : ndarray of shape (n_groups,) or None
        The group of each row of `prices`; ``(column, value)`` pairs with
        ``intersectional=False``, and None if no groups were given.
    gap : float
        The certified gap: no assignment of whole rows within the bounds costs less than
        ``cost - gap * abs(cost)``.

    See Also
    --------
    fair_assignment : The function that returns this.

    Examples
    --------
    The first cluster is the cheaper for everyone, but has room for two. Its price
    keeps out a newcomer who would gain little there:

    >>> from skfair.cluster import fair_assignment
    >>> result = fair_assignment([[0, 9], [0, 8], [0, 2], [0, 1]], size_max=2)
    >>> result.labels.tolist()
    [0, 0, 1, 1]
    >>> result.predict([[0, 1], [0, 20]]).tolist()
    [1, 0]
    """

    labels: Array
    cost: float
    lower_bound: float
    prices: Array
    max_violation: float
    groups: Array | None
    gap: float = np.nan
    _fitted: dict[str, Any] | None = field(default=None, repr=False)

    def predict(
        self,
        costs: DataLike,
        *,
        sensitive_features: DataLike = None,
        random_state: Seed = None,
    ) -> Array:
        """Label new rows by the prices, each row on its own.

        Rows like those that were assigned meet the bounds on average. A forbidden
        placement is never chosen, but links and `min_if_present` have no price.
        Places are not counted, so a row may be sent to a cluster that is full.

        Parameters
        ----------
        costs : {array-like, sparse matrix} of shape (n_samples, n_clusters)
            The new rows' costs, as in :func:`fair_assignment`.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row. Required if the assignment had groups.
        random_state : int, RandomState instance or None, default=None
            Seeds the draw for rows like those that the assignment had to split
            between clusters although their costs were identical.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The cluster of each row.
        """
        matrix = read_costs(costs)
        if matrix.shape[1] != self.prices.shape[1]:
            raise ValueError(
                f"costs has {matrix.shape[1]} columns, but the assignment has "
                f"{self.prices.shape[1]} clusters."
            )
        if (fitted := self._fitted) is None:
            raise ValueError(
                "This FairAssignment was pickled by skfair 0.1.0, which stored no rule "
                "for new rows. Call fair_assignment again."
            )
        check_same_order(costs, fitted["clusters"], "costs", "the assignment")
        groups = read_new_groups(
            sensitive_features,
            costs,
            matrix,
            estimator_name="FairAssignment",
            known=fitted["groups"],
            known_columns=fitted["columns"],
            missing=fitted["missing"],
            probabilities=True,
            new_combinations=True,
        )
        check_same_certainty(fitted["had_probabilities"], groups)
        rule = Rule(**fitted["rule"])
        if self.groups is not None:
            rule = extend_rule(rule, fitted["groups"], fitted["totals"], groups)
        source = costs_of_matrix(matrix, groups.codes, len(groups))
        return rule.label(source, random_state, groups.probabilities)


@validate_params(
    BOUND_PARAMETERS | {"missing_groups": [StrOptions({"error", "ignore"})]},
    prefer_skip_nested_validation=True,
)
def fair_assignment(
    costs: DataLike,
    *,
    sensitive_features: DataLike = None,
    sample_weight: DataLike = None,
    delta: float | str | None = "auto",
    min_impact_ratio: float | None = None,
    min_balance: float | None = None,
    bounds: Mapping[Any, tuple[float, float]] | None = None,
    counts: Mapping[Any, tuple[DataLike, DataLike]] | None = None,
    min_if_present: Mapping[Any, float] | None = None,
    size_min: DataLike = None,
    size_max: DataLike = None,
    must_link: DataLike = None,
    cannot_link: DataLike = None,
    intersectional: bool = True,
    missing_groups: str = "error",
) -> FairAssignment:
    """Assign rows to clusters at least cost, within bounds on each cluster's groups.

    Solves ``min sum_ij costs[i, j] x[i, j]`` over ``x >= 0`` whose rows sum to 1,
    such that each cluster's group counts meet the bounds [1]_, and then rounds to whole
    rows that still meet them. It fills places that are given, such as schools, and
    makes any clusterer fair after the fact. A cluster may be left empty unless a rule
    forbids it.

    Parameters
    ----------
    costs : {array-like, sparse matrix} of shape (n_samples, n_clusters)
        Costs, such as distances or negative log-probabilities. ``np.inf`` forbids a
        placement. So does an absent entry of a sparse matrix, in which a cost of zero
        must therefore be stored.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row, or a frame of probabilities with a column for each
        group. Optional if there is another rule to keep.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row counts as in the cost, the shares, the counts and the
        sizes. A row is never split.
    delta : float in [0, 1), "auto" or None, default="auto"
        A group with overall share r has a share in ``[r (1 - delta), r / (1 - delta)]``
        in every cluster. "auto" is the four-fifths rule, unless `min_impact_ratio` or
        `min_balance` is given. None is off.
    min_impact_ratio : float in [0, 1], default=None
        The least ratio of a cluster's lowest selection rate to its highest.
    min_balance : float in [0, 1], default=None
        The least ratio of a cluster's smallest group count to its largest.
    bounds : dict, default=None
        ``{group: (low, high)}``, the group's share of each cluster.
    counts : dict, default=None
        ``{group: (low, high)}``, the group's rows in each cluster. Each limit is one
        number, one for each cluster, or None.
    min_if_present : dict, default=None
        ``{group: m}``: a cluster has none of the group, or at least m. Like `bounds`
        and `counts`, it replaces `delta` or the default rule for the groups named.
    size_min : float or array-like of shape (n_clusters,), default=None
        The fewest rows in a cluster.
    size_max : float or array-like of shape (n_clusters,), default=None
        The most rows in a cluster.
    must_link : array-like of shape (n_pairs, 2), default=None
        Pairs of row positions that must share a cluster.
    cannot_link : array-like of shape (n_pairs, 2), default=None
        Pairs of row positions that must not share a cluster.
    intersectional : bool, default=True
        Whether the intersections of several columns of `sensitive_features` are
        bounded. Each column's own groups always are.
    missing_groups : {"error", "ignore"}, default="error"
        With "ignore", rows of unknown group count for the sizes but not for shares.

    Returns
    -------
    FairAssignment
        The labels, their cost, how far that can be from the least, and the prices.

    Raises
    ------
    skfair.exceptions.InfeasibleConstraintsError
        If the rules cannot hold together, or no way was found to keep them. Only
        `delta` and the default rule ever give way, by what whole rows force.

    See Also
    --------
    FairKMeans : Also moves the centres.

    References
    ----------
    .. [1] Bera, Chakrabarty, Flores and Negahbani (2019). Fair algorithms for
       clustering. NeurIPS.

    Examples
    --------
    The cheapest clusters would sort these rows by group, so two of them swap:

    >>> from skfair.cluster import fair_assignment
    >>> costs = [[0, 9], [0, 1], [2, 0], [9, 0]]
    >>> result = fair_assignment(costs, sensitive_features=["a", "a", "b", "b"])
    >>> result.labels.tolist(), result.cost
    ([0, 1, 0, 1], 3.0)
    """
    matrix = read_costs(costs)
    (n_rows, n_clusters), has_groups = matrix.shape, sensitive_features is not None
    groups = read_fit_groups(
        sensitive_features,
        costs,
        matrix,
        sample_weight=sample_weight,
        missing=missing_groups,
        probabilities=True,
    )
    check_size(n_clusters, len(groups))
    links = Links.read(must_link, cannot_link, n_rows)
    warn_if_labels(links, costs)
    request = Request.of(
        groups,
        n_clusters,
        delta=delta,
        min_impact_ratio=min_impact_ratio,
        min_balance=min_balance,
        bounds=bounds,
        counts=counts,
        min_if_present=min_if_present,
        size_min=size_min,
        size_max=size_max,
        intersectional=intersectional,
    )
    clusters = names_of(costs)
    _check_order_of_limits(request, clusters)
    has_other_rules = size_min is not None or size_max is not None or links
    has_other_rules = has_other_rules or sparse.issparse(matrix)
    if not has_groups and (request.names_fairness or not has_other_rules):
        raise ValueError("sensitive_features is required: pass each row's group.")

    source = costs_of_matrix(matrix, groups.codes, len(groups))
    solution = solve_request(source, request, Items.of(groups, links))
    labels = solution.labels(source)
    paid = matrix[np.arange(n_rows), labels].astype(float)
    cost = float(paid.sum() if groups.weights is None else paid @ groups.weights)
    prices = (solution if isinstance(solution, ItemSolution) else solution.dual).prices
    by_column = bool(request.sets.family.all())
    known = groups.labels if has_groups else None
    return FairAssignment(
        labels=labels,
        cost=cost,
        lower_bound=solution.lower_bound,
        prices=request.sets.prices_of(prices),
        max_violation=request.violation(solution.counts),
        groups=request.sets.labels if by_column else known,
        gap=max(cost - solution.whole_bound, 0.0) / (abs(cost) or 1.0),
        _fitted={
            "rule": solution.rule(additive=by_column)._asdict(),
            "clusters": clusters,
            "groups": known,
            "columns": groups.columns,
            "totals": groups.totals,
            "missing": missing_groups,
            "had_probabilities": groups.probabilities is not None,
        },
    )


def _check_order_of_limits(request: Request, clusters: list[str]) -> None:
    """Refuse limits that are labelled by cluster, but not in the order of the costs."""
    check_same_order(request.size_min, clusters, "size_min", "costs")
    check_same_order(request.size_max, clusters, "size_max", "costs")
    for group, pair in (request.counts or {}).items():
        for limit in pair if isinstance(pair, tuple | list) else ():
            check_same_order(limit, clusters, f"counts[{group!r}]", "costs")
