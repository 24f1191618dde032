"""One of Lloyd's steps under bounds or a penalty: prices and centres move together."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skfair._assignment._dual import (
    Coupling,
    Dual,
    NewtonState,
    cold_start,
    newton,
    start_at,
    suited_temperatures,
)
from skfair._assignment._interior import is_practical
from skfair._centers._objectives import Objective
from skfair._centers._sampling import group_means
from skfair._centers._starts import Descent, Step
from skfair._data._distances import distances
from skfair._data._rows import Chunk, Rows
from skfair._data._shares import Shares, weighted_sums
from skfair._utils._typing import Array

# The centres follow an assignment this near to the optimum: after Newton steps, as a
# share of each cluster's rows, and on the sure path, of the rows' leads.
_NEWTON_TOLERANCE, _SURE_TOLERANCE = 0.02, 0.1
# From warm, Newton steps converge within these passes where they converge soon at all.
_MOST_PASSES = 8


class Carried(NamedTuple):
    """What a step hands on to the next."""

    newton: NewtonState
    counts: Array  # fractional, and only near the bounds
    sample: Rows  # for the sure path
    group_means: Array


def priced_step(objective: Objective, coupling: Coupling) -> Step:
    """Return the step that assigns the rows fractionally, and moves the centres."""
    return partial(_step, objective, coupling)


def _step(
    objective: Objective, coupling: Coupling, rows: Rows, descent: Descent
) -> Descent:
    old, costs, credit = (
        descent.centers,
        objective.costs(rows, descent.centers),
        descent.credit,
    )
    if descent.state is None:
        few = costs.sample()
        state, sample = cold_start(few, coupling), few.rows
        means = group_means(sample)
    else:
        state, _, sample, means = descent.state
    result = newton(
        costs,
        coupling,
        state,
        tolerance=_NEWTON_TOLERANCE,
        most_passes=_MOST_PASSES,
        summarize=objective.summarize,
    )
    state, last_pass, stays = result.state, result.last_pass, result.far_off
    counts, summary = last_pass.counts, last_pass.summary

    # The dual is a lower bound, and would flatter a start whose prices are far off.
    has_no_sure_path = bool(stays.any()) and not is_practical(costs)
    bound = last_pass.hard_value - coupling.conjugate(state.dual)
    stalled = bool(stays.any() or bound < 0) and not has_no_sure_path
    if result.is_usable or has_no_sure_path:
        cost = descent.cost if stalled else bound
        # Where most rows tie, their leads fall with the temperature, so slow its fall.
        suited = (
            state.temperatures
            if stalled
            else suited_temperatures(last_pass, len(rows), state.temperatures)
        )
        state = NewtonState(
            result.best_dual, np.maximum(suited, state.temperatures / 4), state.damping
        )
    elif credit and coupling.has_sure_path(costs):
        few, credit, stays = (
            objective.costs(sample, old),
            credit - 1,
            np.zeros_like(stays),
        )
        dual, placed = coupling.solve_surely(few, _SURE_TOLERANCE)
        state, stalled = start_at(few, coupling, [dual]), False
        cost, counts, *rest = few.total(
            partial(_sum_placed, objective, placed, len(counts))
        )
        summary = tuple(rest)
    else:
        return descent._replace(
            state=Carried(state, counts, sample, means), stalled=True
        )

    stretch = objective.stretch if cost < descent.cost < np.inf else 1.0
    new = old + stretch * ~stays[:, None] * (objective.update(old, summary) - old)
    dual = _carry_far_prices(state, old, new, objective.metric)
    if (
        shift := _shift_of_far_groups(means, rows.totals, old, new, objective.metric)
    ) is not None:
        dual = coupling.adopt(state.dual.prices - shift)
    state = state._replace(dual=dual)
    return Descent(
        new, Carried(state, counts, sample, means), cost, credit=credit, stalled=stalled
    )


def _sum_placed(
    objective: Objective, placed: Array, n_groups: int, chunk: Chunk, costs: Array
) -> tuple[Any, ...]:
    """The cost, the counts and the summary of rows that are `placed` fractionally."""
    own = placed[chunk.start : chunk.start + len(chunk.groups)]
    counts, _ = weighted_sums(
        own, Shares.whole(chunk.groups, np.ones(len(own))), n_groups
    )
    rows, clusters = np.array(np.nonzero(own > 1e-3 * chunk.weights[:, None]), np.int32)
    shares = Shares(rows, clusters, own[rows, clusters])
    return (costs.T * own).sum(), counts, *objective.summarize(chunk, costs, shares)


def _shift_of_far_groups(
    means: Array, totals: Array, old: Array, new: Array, metric: str
) -> Array | None:
    """How the move shifts one group's costs beside another's, if the groups are far.

    That is farther from the centres than those are from each other. Prices then do
    little but cancel these differences, which dwarf the temperature.
    """
    shares, before = totals / totals.sum(), distances(means, old, metric).T
    if shares @ before.min(axis=1) <= distances(old[:1], old, metric).mean():
        return None
    change = distances(means, new, metric).T - before
    return change - shares @ change


def _carry_far_prices(state: NewtonState, old: Array, new: Array, metric: str) -> Dual:
    """Scale a far cluster's prices with its distance from the rest.

    Left behind, they would empty it or give it a whole group, for several passes.
    """
    dual, median = state.dual, np.sort(state.temperatures)[len(old) // 2]
    far = state.temperatures > median  # only where its rows lead by far more than usual
    if not far.any():
        return dual
    before, after = (distances(c[~far], c[far], metric).min(axis=1) for c in (old, new))
    growth = np.ones(len(old))
    growth[far] = (after / before.clip(1e-300)).clip(0.5, 2)
    return Dual(dual.prices * growth, dual.variables * growth)
