"""Hold a batch of new rows to the bounds."""

import numpy as np

from skfair._assignment._costs import Costs, count_table
from skfair._assignment._parameters import Request
from skfair._assignment._problem import solve_request
from skfair._assignment._rule import Rule
from skfair._utils._typing import Array, Seed


def assign_batch(
    costs: Costs, request: Request, rule: Rule, random_state: Seed
) -> Array:
    """Return the cheapest labels at which the batch meets the `request`.

    Unless two groups have a row for each cluster, the batch's own shares ask for next
    to nothing, and many such batches would add up to plain, unfair clusters. The fitted
    `rule` then leads: its labels stand if the bounds allow, and else its prices count.
    """
    rows, constraints = costs.rows, request.constraints()
    if len(rule.prices) > 1 and np.count_nonzero(request.totals >= rows.width) < 2:
        labels = rule.label(costs, random_state)
        misses = constraints.misses(count_table(rows.groups, labels, rule.prices.shape))
        if (misses.max(axis=1) < np.where(constraints.soft, 1, 1e-300)).all():
            return labels
        priced = costs.table() + rule.prices[rows.groups]
        costs = Costs.of_matrix(priced, rows.groups, rows.n_groups)
    return solve_request(costs, request).labels(costs)
