"""The solver's public face: a fair assignment for any matrix of costs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array

from skfair._assignment._costs import Costs
from skfair._assignment._parameters import BOUND_PARAMETERS, Request, check_size
from skfair._assignment._problem import solve_request
from skfair._data._groups import read_groups
from skfair._data._rows import refuse_lazy
from skfair._utils._public import public
from skfair._utils._sklearn import validate_params
from skfair._utils._typing import Array, DataLike


@public("skfair.cluster")
@dataclass(frozen=True, eq=False)
class FairAssignment:
    """The result of :func:`fair_assignment`.

    Attributes
    ----------
    labels : ndarray of shape (n_samples,)
        The cluster of each row.
    cost : float
        The total cost of `labels`.
    lower_bound : float
        The optimum when rows may split; no assignment within the bounds costs less.
    prices : ndarray of shape (n_groups, n_clusters)
        All but a few rows take ``argmin(costs[i] + prices[group])``. With
        ``intersectional=False`` a row pays the sum of its groups' prices.
    max_violation : float
        The most rows by which a count misses its bound.
    groups : ndarray of shape (n_groups,)
        The group of each row of `prices`; ``(column, value)`` pairs with
        ``intersectional=False``.
    gap : float
        The certified gap: no assignment of whole rows within the bounds costs less than
        ``cost - gap * abs(cost)``.
    """

    labels: Array
    cost: float
    lower_bound: float
    prices: Array
    max_violation: float
    groups: Array
    gap: float = np.nan


@validate_params(BOUND_PARAMETERS, prefer_skip_nested_validation=True)
def fair_assignment(
    costs: DataLike,
    *,
    sensitive_features: DataLike,
    delta: float | str | None = "auto",
    min_impact_ratio: float | None = None,
    min_balance: float | None = None,
    bounds: Mapping[Any, tuple[float, float]] | None = None,
    size_min: int | None = None,
    size_max: int | None = None,
    intersectional: bool = True,
) -> FairAssignment:
    """Assign rows to clusters at least cost, within bounds on each cluster's groups.

    Solves ``min sum_ij costs[i, j] x[i, j]`` over ``x >= 0`` whose rows sum to 1,
    such that each cluster's group counts meet the bounds (Bera et al., 2019), and
    then rounds to whole rows that still meet them. It makes any clusterer fair after
    the fact. A cluster may be left empty unless `size_min` is set.

    Parameters
    ----------
    costs : array-like of shape (n_samples, n_clusters)
        Finite costs, such as distances or negative log-probabilities.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row.
    delta, min_impact_ratio, min_balance, bounds, size_min, size_max, intersectional
        The bounds, as in :class:`FairKMeans`.

    Returns
    -------
    FairAssignment

    Raises
    ------
    skfair.exceptions.InfeasibleConstraintsError
        If `min_impact_ratio`, `min_balance`, `bounds` or a size limit cannot hold.

    Examples
    --------
    The cheapest clusters would sort these rows by group, so two of them swap:

    >>> from skfair.cluster import fair_assignment
    >>> costs = [[0, 9], [0, 1], [2, 0], [9, 0]]
    >>> result = fair_assignment(costs, sensitive_features=["a", "a", "b", "b"])
    >>> result.labels.tolist(), result.cost
    ([0, 1, 0, 1], 3.0)
    """
    refuse_lazy(costs, "costs")
    matrix = check_array(costs, dtype=[np.float64, np.float32], input_name="costs")
    groups = read_groups(sensitive_features, costs)
    check_size(matrix.shape[1], len(groups))
    request = Request.of(
        groups,
        matrix.shape[1],
        delta=delta,
        min_impact_ratio=min_impact_ratio,
        min_balance=min_balance,
        bounds=bounds,
        size_min=size_min,
        size_max=size_max,
        intersectional=intersectional,
    )
    source = Costs.of_matrix(matrix, groups.codes, len(groups))
    solution = solve_request(source, request)
    labels = solution.labels(source)
    cost = float(matrix[np.arange(len(labels)), labels].sum(dtype=np.float64))
    by_column = request.sets.family.all()
    return FairAssignment(
        labels=labels,
        cost=cost,
        lower_bound=solution.lower_bound,
        prices=request.sets.prices_of(solution.dual.prices),
        max_violation=request.constraints().violation(solution.counts),
        groups=request.sets.labels if by_column else groups.labels,
        gap=max(cost - solution.whole_bound, 0.0) / (abs(cost) or 1.0),
    )
