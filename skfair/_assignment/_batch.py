"""Hold a batch of new rows to the bounds."""

import numpy as np

from skfair._assignment._costs import Costs
from skfair._assignment._items import Items
from skfair._assignment._parameters import Request
from skfair._assignment._problem import solve_request
from skfair._assignment._rule import Rule
from skfair._data._groups import Groups
from skfair._utils._typing import Array, Seed


def assign_batch(
    costs: Costs, groups: Groups, request: Request, rule: Rule, random_state: Seed
) -> Array:
    """Return the cheapest labels at which the batch meets the `request`.

    Unless two groups have a row for each cluster, the batch's own shares ask for next
    to nothing, and many such batches would add up to plain, unfair clusters. The fitted
    `rule` then leads: its labels stand if the bounds allow, and else its prices count.
    """
    items, constraints, n_clusters = (
        Items.of(groups),
        request.constraints(),
        request.n_clusters,
    )
    n_rows = items.n_by_group
    if groups.probabilities is not None:
        n_rows = groups.probabilities.sum(axis=0)
    if len(rule.prices) > 1 and np.count_nonzero(n_rows >= n_clusters) < 2:
        labels = rule.label(costs, random_state, groups.probabilities)
        misses = constraints.misses(groups.tally(labels, n_clusters).T).max(axis=1)
        a_row = items.weight_range[1] * items.unit
        if (misses < np.where(constraints.soft, a_row, 1e-300)).all():
            return labels
        priced = costs.table() + rule.paid(groups.codes, groups.probabilities)
        costs = Costs.of_matrix(priced, groups.codes, len(groups))
    return solve_request(costs, request, items).labels(costs)
