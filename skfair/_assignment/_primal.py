"""The sure path of a fit: projected gradient steps on the table of counts.

    minimise  cost(counts) + coupling(counts),   where cost is that of the cheapest flow

Where groups lie apart, prices are a thousand times the temperature, and they leap when
a centre moves, so Newton steps cannot follow. Here the counts are the variable. The
flow gives their exact cost, and its prices are minus the gradient.
"""

import numpy as np

from skfair._assignment._costs import Costs
from skfair._assignment._dual import (
    Coupling,
    Dual,
    Model,
    NewtonState,
    Primal,
    cancelling_prices,
    start_at,
)
from skfair._assignment._flow import Flow, cheapest_flow
from skfair._assignment._smooth import smooth_pass
from skfair._utils._typing import Array

# Prices of a cluster's usual scale change its counts by at most this many sizes.
_LONGEST_STEP = 2.0
# An empty cluster steps like one of this share of the average size, so it can fill.
_LEAST_SIZE = 0.02
# A projection ends at this share of a cluster's size. Any more would flatter the cost.
_PRECISION, _MOST_ROUNDS = 1e-4, 30


def first_primal(sample: Costs, coupling: Coupling, counts: Array | None) -> Primal:
    """Start as near to `counts` as `coupling` allows; else with the data's shares."""
    if counts is None:
        guess, totals = cancelling_prices(sample), sample.rows.totals
        hard = smooth_pass(sample, guess, np.full(guess.shape[1], 1e-100))
        counts = np.outer(totals / totals.sum(), hard.counts.sum(axis=0))
    zero = 0 * counts
    # So short that a penalty's own slope plays no part.
    steps = 1e-12 * _step_lengths(counts)
    _, counts = _project(coupling, coupling.adopt(zero), counts, zero, steps)
    return Primal(counts, zero, _LONGEST_STEP)


def flow_at(sample: Costs, primal: Primal) -> Flow:
    """Place the rows with the counts of `primal`."""
    return cheapest_flow(
        sample, primal.counts, cancelling_prices(sample) + primal.residual
    )


def improve_counts(
    sample: Costs, coupling: Coupling, dual: Dual, primal: Primal
) -> tuple[Flow, NewtonState]:
    """Try one step, and keep it if it pays; the next is longer or shorter for that."""
    flow = flow_at(sample, primal)
    counts, sizes = flow.counts, flow.counts.sum(axis=0)
    state = start_at(sample, lambda _: 0.0, [Dual(flow.prices, None)])
    prices = flow.prices - (flow.prices @ sizes / sizes.sum())[:, None]
    scales = np.sqrt(counts.sum(axis=1) @ prices**2 / sizes.sum()) + state.temperatures
    steps = primal.step * _step_lengths(counts) / scales
    dual, wanted = _project(coupling, dual, counts, flow.prices, steps)
    trial = cheapest_flow(sample, wanted, flow.prices)

    pays = trial.cost + (dual.prices * (wanted - counts)).sum() <= flow.cost
    flow = trial if pays else flow
    step = min(2 * primal.step, _LONGEST_STEP) if pays else primal.step / 4
    primal = Primal(flow.counts, flow.prices - cancelling_prices(sample), step)
    return flow, state._replace(dual=dual, primal=primal)


def _step_lengths(counts: Array) -> Array:
    """Each count steps in proportion to its group's share and its cluster's size."""
    sizes, shares = counts.sum(axis=0), counts.sum(axis=1) / counts.sum()
    return np.outer(shares.clip(1e-9), sizes + _LEAST_SIZE * sizes.mean())


def _project(
    coupling: Coupling, dual: Dual, counts: Array, prices: Array, steps: Array
) -> tuple[Dual, Array]:
    """Return the coupling's proximal point of ``counts + steps * prices``."""
    flat = np.zeros((*steps.shape, steps.shape[1]))
    precision = _PRECISION * (counts.sum(axis=0) + _LEAST_SIZE * counts.mean())
    for _ in range(_MOST_ROUNDS):
        # Less its mean, so that each group keeps its total.
        pull = prices - dual.prices
        wanted = counts + steps * (pull - (pull @ steps[0] / steps[0].sum())[:, None])
        dual, expected = coupling.maximize(dual, Model(wanted, flat, steps))
        if (np.abs(expected - wanted).sum(axis=0) <= precision).all():
            break
    wanted = wanted.clip(1e-9)
    return dual, wanted * (counts.sum(axis=1) / wanted.sum(axis=1))[:, None]
