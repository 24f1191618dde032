"""Fit a rule that does not see the group: ``argmin_j cost[j] + q(x) @ prices[:, j]``.

q(x) is a classifier's estimate of the group. It takes the group's place in the bounds,
and the centres descend under that rule. What is left is q's error within each cluster.
It is measured on the true counts, out of fold, and each bound is moved by as much.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from skfair._assignment._bounds import Bounds
from skfair._assignment._chance import Chance
from skfair._assignment._conflict import explain_conflict
from skfair._assignment._constraints import Constraints
from skfair._assignment._costs import Costs
from skfair._assignment._item_solver import relax_types
from skfair._assignment._items import Items
from skfair._assignment._parameters import Request
from skfair._assignment._problem import Problem
from skfair._assignment._rule import Rule
from skfair._assignment._rulebook import Rulebook, has_room
from skfair._centers._lloyd import priced_step
from skfair._centers._objectives import Objective
from skfair._centers._pairing import paired_with_limits
from skfair._centers._proxy import Proxy
from skfair._centers._starts import Search, best_of_starts
from skfair._data._groups import Groups
from skfair._data._rows import Chunk, Rows
from skfair._utils._typing import Array
from skfair.exceptions import InfeasibleConstraintsError

# A rule answers a correction only roughly as planned, so each one goes part way.
_FEWEST_ROUNDS, _MOST_ROUNDS, _DAMPING = 3, 8, 0.7


class BlindClustering(NamedTuple):
    """Centres and a blind rule, with what they give on the training rows."""

    centers: Array
    rule: Rule
    labels: Array
    cost: float
    counts: Array
    n_iter: int


def fit_blind(
    rows: Rows,
    objective: Objective,
    groups: Groups,
    request: Request,
    proxy: Proxy,
    search: Search,
) -> BlindClustering:
    """Return a rule that misses no bound by more than chance, or raise."""
    book = Rulebook(request, Items.of(groups), nonempty=True)
    if not book.has_room():
        raise explain_conflict(book)
    wanted, unit = book.constraints.select(book.is_relaxed), book.items.unit
    chance, n_clusters = Chance.of(wanted, book.items.weights), rows.width
    estimated = replace(groups, probabilities=proxy.seen @ proxy.calibration)

    items = Items.of(estimated)
    if has_room(larger := wanted.nonempty(chance.least_size()), items):
        wanted = larger
    step = priced_step(objective, Bounds(items.on_types(wanted)))
    step = paired_with_limits(step, objective, items.on_types(wanted), search)
    descent = best_of_starts(items.rows(rows), objective, step, search)

    planned = items.type_shares.T @ descent.state.counts
    items = items.refined(n_clusters)
    centers, state, error = descent.centers, descent.state.newton, 0 * planned
    fair = None
    for n_rounds in range(1, _MOST_ROUNDS + 1):
        stored = centers.astype(rows.X.dtype)
        costs = objective.costs(rows, stored.astype(float))
        aim = _aim(wanted, chance.margins(planned), error, items)
        relaxed = relax_types(items.on_types(aim), items.costs(costs), state)
        state = state._replace(dual=relaxed.dual)
        planned = items.type_shares.T @ relaxed.counts
        prices = proxy.calibration @ aim.prices(relaxed.dual.variables)
        rule = _keeping_sizes(
            Rule.of_prices(prices), costs, proxy.seen, request, groups
        )

        labels, unseen = (_label(rule, costs, q) for q in (proxy.seen, proxy.unseen))
        labelled = rows.regroup(labels, n_clusters)
        cost, centers = objective.refit(labelled, stored.astype(float))
        counts, expected, held_out = (
            known.tally(own, n_clusters).T / unit
            for known, own in [(groups, labels), (estimated, labels), (groups, unseen)]
        )
        sizes_hold = not chance.constraints.misses(counts)[0].any()
        if sizes_hold and chance.explains(counts) and chance.explains(held_out):
            fair = BlindClustering(
                stored, rule, labels, cost, counts * unit, descent.n_iter
            )
        if fair and n_rounds >= _FEWEST_ROUNDS:
            return fair
        found = expected - planned + chance.beyond(held_out - expected, expected)
        error += _DAMPING * (found - error)
    raise _out_of_reach(request, counts, held_out, sizes_hold)


def _aim(
    wanted: Constraints, margins: Array, error: Array, items: Items
) -> Constraints:
    """The bounds under which counts plus `error` are within `wanted` by the `margins`.

    Where X says too little to move the counts so far, they move part of the way. There
    must be room for twice the move, since prices grow without limit at the edge.
    """
    sums, on_size = wanted.sums(error), (wanted.level == 0)[:, None]
    rise = on_size * np.outer(wanted.low, sums[0]) - sums
    fall = sums - on_size * np.outer(wanted.high, sums[0])
    rise[0] = fall[0] = 0  # `_keeping_sizes` sees to the sizes

    def moved(part: float, reach: float = 1) -> Constraints:
        return replace(
            wanted,
            floor=wanted.floor + part * (margins + reach * rise),
            ceiling=wanted.ceiling - part * (margins + reach * fall),
        )

    for part in 1, 1 / 2, 1 / 4:
        if all(has_room(moved(part, reach), items) for reach in (2, 1)):
            return moved(part)
    return wanted


def _keeping_sizes(
    rule: Rule, costs: Costs, estimates: Array, request: Request, groups: Groups
) -> Rule:
    """Add a price that all groups pay alike, so that the sizes hold exactly."""
    if request.size_min is None and request.size_max is None:
        return rule
    one = replace(Groups.single(len(estimates)), weights=groups.weights)
    limits = {"size_min": request.size_min, "size_max": request.size_max}
    problem = Problem.of(Request.of(one, request.n_clusters, **limits), Items.of(one))
    priced = costs.table() + rule.paid(one.codes, estimates)
    solution = problem.solve(Costs.of_matrix(priced, one.codes, 1))
    return Rule.of_prices(rule.prices + solution.rule().prices)


def _label(rule: Rule, costs: Costs, estimates: Array) -> Array:
    return rule.label_blindly(costs, partial(_own_rows, estimates))


def _own_rows(table: Array, chunk: Chunk) -> Array:
    return table[chunk.start : chunk.start + len(chunk.groups)]


def _out_of_reach(
    request: Request, counts: Array, held_out: Array, sizes_hold: bool
) -> InfeasibleConstraintsError:
    def impact_ratio(table: Array) -> float:
        sums = (request.sets.members @ table)[request.set_totals > 0]
        rates = (sums / sums.sum(axis=1, keepdims=True))[:, sums.any(axis=0)]
        return float(np.floor(100 * rates.min(axis=0) / rates.max(axis=0)).min() / 100)

    n_used = np.count_nonzero(counts.any(axis=0))
    sizes = "" if sizes_hold else " It misses the sizes, since like rows stay together."
    return InfeasibleConstraintsError(
        "No group-blind rule was found that meets the bounds with every cluster in "
        f"use. The one found fills {n_used} of {request.n_clusters} clusters, and "
        f"reaches min_impact_ratio={impact_ratio(counts):g} on the training rows and "
        f"{impact_ratio(held_out):g} on rows that its proxy had not seen.{sizes} Ask "
        "for less, use fewer clusters or more columns, or set group_blind=False. If "
        "the two figures differ much, the proxy overfits: regularise it."
    )
