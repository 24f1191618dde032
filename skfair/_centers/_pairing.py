"""Give each starting centre the cluster whose limits suit it."""

from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment

from skfair._assignment._constraints import Constraints
from skfair._assignment._costs import choose, count_table
from skfair._centers._objectives import Objective
from skfair._centers._starts import Descent, Search, Step
from skfair._data._rows import Chunk, Rows
from skfair._utils._typing import Array


def paired_with_limits(
    step: Step, objective: Objective, constraints: Constraints, search: Search
) -> Step:
    """Return `step`, which first reorders a start's centres if the limits differ.

    Lloyd's steps cannot swap two centres, so the large cluster must begin in the large
    crowd. Centres that the user gave keep their order.
    """
    sides = constraints.floor, constraints.ceiling
    if not isinstance(search.init, str) or all((s == s[:, :1]).all() for s in sides):
        return step
    return partial(_step, step, objective, constraints)


def _step(
    step: Step,
    objective: Objective,
    constraints: Constraints,
    rows: Rows,
    descent: Descent,
) -> Descent:
    if descent.state is not None:
        return step(rows, descent)
    free = np.zeros((rows.n_groups, constraints.n_clusters))

    def count_nearest(chunk: Chunk, block: Array) -> tuple[Array]:
        labels = choose(block, chunk.groups, free).labels
        return (count_table(chunk.groups, labels, free.shape, chunk.weights),)

    (counts,) = objective.costs(rows, descent.centers).total(count_nearest)
    moving, on_counts = slice(objective.n_fixed, None), constraints.high == 0
    misses = sum(
        np.square(loads - loads.clip(floor[:, None], ceiling[:, None]))
        for loads, floor, ceiling in zip(
            constraints.sums(counts)[on_counts, moving],
            constraints.floor[on_counts, moving],
            constraints.ceiling[on_counts, moving],
            strict=True,
        )
    )
    centers = descent.centers.copy()
    centers[moving] = centers[moving][linear_sum_assignment(misses)[1]]
    return step(rows, descent._replace(centers=centers))
