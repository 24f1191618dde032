"""Fit a rule that does not see the group: ``argmin_j cost[j] + q(x) @ prices[:, j]``.

q(x) is a classifier's estimate of the group. It takes the group's place in the bounds,
and the centres descend under that rule. What is left is q's error within each cluster.
It is measured on the true counts, and each bound is moved by as much.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from skfair._assignment._bounds import Bounds
from skfair._assignment._conflict import explain_conflict
from skfair._assignment._constraints import Constraints
from skfair._assignment._dual import Dual
from skfair._assignment._items import Items
from skfair._assignment._parameters import MAX_CELLS, Request
from skfair._assignment._rule import Rule
from skfair._assignment._rulebook import Rulebook, has_room
from skfair._assignment._solve import relax
from skfair._centers._lloyd import priced_step
from skfair._centers._objectives import Objective
from skfair._centers._pairing import paired_with_limits
from skfair._centers._proxy import Proxy
from skfair._centers._starts import Search, best_of_starts
from skfair._data._groups import Groups
from skfair._data._rows import Chunk, Rows
from skfair._utils._typing import Array

# A rule's answer to a correction is only roughly as planned, so each goes part way.
_ROUNDS, _DAMPING = 4, 0.7
# Blind prices are steep, so they are set on this many types and not on a few.
_FINE_TYPES = 128
# A miss within so many standard deviations of a count may be chance.
_CHANCE = 3.0


class BlindClustering(NamedTuple):
    """Centres and a blind rule, with what they give on the training rows."""

    centers: Array
    rule: Rule
    labels: Array
    cost: float
    counts: Array
    unseen_counts: Array  # as if the classifier had not seen the rows


def fit_blind(
    rows: Rows,
    objective: Objective,
    groups: Groups,
    request: Request,
    proxy: Proxy,
    search: Search,
) -> tuple[BlindClustering, int]:
    """Return the corrected rule, and the steps that its centres took."""
    book = Rulebook(request, Items.of(groups), nonempty=True)
    if not book.has_room():
        raise explain_conflict(book)
    aim = wanted = book.constraints.select(book.is_relaxed)
    estimated = replace(groups, probabilities=proxy.unseen @ proxy.calibration)

    items = Items.of(estimated)
    step = priced_step(objective, Bounds(items.on_types(wanted)))
    step = paired_with_limits(step, objective, items.on_types(wanted), search)
    descent = best_of_starts(items.rows(rows), objective, step, search)

    items = Items.of(estimated, n_types=min(_FINE_TYPES, MAX_CELLS // rows.width))
    centers, state = descent.centers, descent.state.newton
    for _ in range(_ROUNDS):
        centers, on_types = centers.astype(rows.X.dtype), items.on_types(aim)
        costs = items.costs(objective.costs(rows, centers.astype(float)))
        multipliers = state.dual.variables
        state = state._replace(dual=Dual(on_types.prices(multipliers), multipliers))
        relaxed, _ = relax(on_types, costs, state)
        state = state._replace(dual=relaxed.dual)
        rule = Rule.of_prices(proxy.calibration @ aim.prices(relaxed.dual.variables))
        result, centers = _try(rows, objective, groups, proxy, centers, rule)
        planned = items.type_shares.T @ relaxed.counts
        aim = _corrected(wanted, aim, result.unseen_counts / items.unit - planned)
        if not has_room(aim, items):
            break
    return result, descent.n_iter


def _try(
    rows: Rows,
    objective: Objective,
    groups: Groups,
    proxy: Proxy,
    centers: Array,
    rule: Rule,
) -> tuple[BlindClustering, Array]:
    """Apply the rule; also return better centres for its labels."""
    n_clusters, costs = len(centers), objective.costs(rows, centers.astype(float))
    labels, unseen = (
        rule.label_blindly(costs, partial(_own_rows, estimates))
        for estimates in (proxy.seen, proxy.unseen)
    )
    cost, better = objective.refit(
        rows.regroup(labels, n_clusters), centers.astype(float)
    )
    tables = (groups.tally(own, n_clusters).T * 1.0 for own in (labels, unseen))
    return BlindClustering(centers, rule, labels, cost, *tables), better


def _own_rows(table: Array, chunk: Chunk) -> Array:
    return table[chunk.start : chunk.start + len(chunk.groups)]


def _corrected(wanted: Constraints, aim: Constraints, error: Array) -> Constraints:
    """Move `aim` towards the bounds under which counts plus `error` meet `wanted`."""
    sums, on_size = wanted.sums(error), (wanted.level == 0)[:, None]
    floor = wanted.floor - sums + on_size * np.outer(wanted.low, sums[0])
    ceiling = wanted.ceiling - sums + on_size * np.outer(wanted.high, sums[0])
    return replace(
        wanted,
        floor=_DAMPING * floor + (1 - _DAMPING) * aim.floor,
        ceiling=_DAMPING * ceiling + (1 - _DAMPING) * aim.ceiling,
    )
