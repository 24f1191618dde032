"""One of Lloyd's steps under bounds or a penalty: prices and centres move together."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skfair._assignment._dual import (
    Coupling,
    Dual,
    NewtonResult,
    NewtonState,
    cold_start,
    has_sure_path,
    newton,
    suited_temperatures,
)
from skfair._assignment._primal import first_primal, improve_counts
from skfair._centers._objectives import Objective
from skfair._centers._sampling import nested_samples
from skfair._centers._starts import Descent, Step
from skfair._data._distances import distances
from skfair._data._rows import Chunk, Rows
from skfair._data._shares import Shares
from skfair._utils._typing import Array

# The centres follow an assignment this near to the optimum, as a share of each
# cluster's rows.
_TOLERANCE = 0.02
# From warm, Newton steps converge within these passes where they converge soon at all.
_MOST_PASSES = 8
# Beyond twice this many costs, the sure path takes a sample with this many.
_MOST_FLOWING = 150_000


class Carried(NamedTuple):
    """What a step hands on to the next."""

    newton: NewtonState
    counts: Array | None = None  # fractional, and only near the bounds
    sample: Rows | None = None  # on which the sure path runs


def priced_step(objective: Objective, coupling: Coupling) -> Step:
    """Return the step that assigns the rows fractionally, and moves the centres."""
    return partial(_step, objective, coupling)


def _step(
    objective: Objective, coupling: Coupling, rows: Rows, descent: Descent
) -> Descent:
    """Take the fast path until it fails, and the sure path from then on."""
    costs = objective.costs(rows, descent.centers)
    carried = descent.state or Carried(cold_start(costs.sample(), coupling))
    if carried.newton.primal is None:
        result = newton(
            costs,
            coupling,
            carried.newton,
            tolerance=_TOLERANCE,
            most_passes=_MOST_PASSES,
            summarize=objective.summarize,
        )
        has_failed = result.far_off.any() and has_sure_path(costs)
        # Otherwise the data's shares are a saddle, which gradient steps do not leave.
        if not (has_failed and coupling.favors(rows.totals)):
            return _follow_prices(objective, coupling, len(rows), descent, result)
    return _follow_flow(objective, coupling, rows, descent.centers, carried)


def _follow_prices(
    objective: Objective,
    coupling: Coupling,
    n_rows: int,
    descent: Descent,
    result: NewtonResult,
) -> Descent:
    """Move the centres whose counts are near the optimum."""
    old, state, last_pass = descent.centers, result.state, result.last_pass
    cost = last_pass.hard_value - coupling.conjugate(state.dual)
    stretch = objective.stretch if cost < descent.cost < np.inf else 1.0
    move = objective.update(old, last_pass.summary) - old
    new = old + stretch * ~result.far_off[:, None] * move
    # Where most rows tie, their leads fall with the temperature, so slow its fall.
    suited = suited_temperatures(last_pass, n_rows, state.temperatures)
    temperatures = np.maximum(suited, state.temperatures / 4)
    state = NewtonState(result.best_dual, temperatures, state.damping)
    state = state._replace(dual=_carry_far_prices(state, old, new, objective.metric))
    return Descent(new, Carried(state, last_pass.counts), cost)


def _follow_flow(
    objective: Objective,
    coupling: Coupling,
    rows: Rows,
    centers: Array,
    carried: Carried,
) -> Descent:
    """Improve the counts, and move the centres to suit their cheapest flow."""
    (state, counts, sample), size = carried, _MOST_FLOWING // len(centers)
    if rows.in_memory and len(rows) <= 2 * size:
        sample = rows
    elif sample is None or 2 * len(sample) < size:
        (sample,) = nested_samples(rows, [size], objective, np.random.default_rng(0))
    costs = objective.costs(sample, centers)
    primal = state.primal or first_primal(costs, coupling, counts)
    flow, state = improve_counts(costs, coupling, state.dual, primal)
    # Counts that are a little out of bounds pay for it, lest they win the race.
    charged = (state.dual.prices * flow.counts).sum() - coupling.conjugate(state.dual)
    cost = flow.cost + max(coupling.of_counts(flow.counts), charged)
    summary = costs.total(partial(_summarize_placed, objective, flow.placed))
    centers = objective.update(centers, summary)
    return Descent(centers, Carried(state, flow.counts, sample), cost)


def _summarize_placed(
    objective: Objective, placed: Array, chunk: Chunk, costs: Array
) -> tuple[Any, ...]:
    own = placed[chunk.start : chunk.start + len(chunk.groups)]
    rows, clusters = np.array(np.nonzero(own), np.int32)
    shares = Shares(rows, clusters, own[rows, clusters])
    return objective.summarize(chunk, costs, shares)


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
