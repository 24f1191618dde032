"""The fast path: damped Newton steps on the smoothed Lagrangian dual.

Only a few constraints, or a penalty, tie the rows together, and both depend on the
table of counts alone. Their dual variables add up to a price for each group in each
cluster, and the dual to maximise is

    sum_i min_j (cost[i, j] + prices[group[i], j])  -  conjugate(dual variables),

with the minimum smoothed as in `_smooth`. One pass over the rows gives its gradient,
the counts, and its Hessian.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from skfair._assignment._costs import Costs
from skfair._assignment._smooth import SmoothPass, Summary, smooth_pass
from skfair._data._shares import group_means
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

# A temperature over the mean lead of its cluster's rows; about that share then splits.
# It rises until a cell has two split rows to measure its curvature by, but not so far
# that centres merge.
_WARMTH, _SPLIT_PER_CELL, _MOST_WARMTH = 0.2, 2, 0.5
# Unequal temperatures shift a border, so a cluster takes the median one if it lies
# between these multiples of its own.
_SHARED_TEMPERATURE = 1 / 6, 2.0
# Damping, as a share of the curvature of an average cell that is all split.
_FIRST_DAMPING = 0.1
# A new solve inherits at least the curvature of this many split rows, since the few
# rows that gave a cell its own may have left.
_LEAST_DAMPING_ROWS = 0.15
# A cluster's counts are far off beyond this many tolerances.
_FAR_OFF = 5.0
_COOLING = 4.0
# The most groups x clusters^3, which is the work of a step on the sure path.
_MOST_SURE_WORK = 3e7


class Dual(NamedTuple):
    """Dual variables, and the prices that they add up to."""

    prices: Array  # (n_groups, n_clusters)
    variables: Any


class Model(NamedTuple):
    """Counts as a linear function of the prices: the dual to second order."""

    counts: Array  # (n_groups, n_clusters)
    curvature: Array  # (n_groups, n_clusters, n_clusters)
    damping: Array  # (n_groups, n_clusters), added to the curvature's diagonal


class Coupling(Protocol):
    """What ties the rows together: hard bounds, or a penalty."""

    def adopt(self, prices: Array) -> Dual:
        """The dual variables that come nearest to these prices."""

    def maximize(self, dual: Dual, model: Model) -> tuple[Dual, Array]:
        """The model's optimum, from `dual`, and the counts that it expects there."""

    def favors(self, totals: Array) -> bool:
        """Whether clusters with the shares of these totals are as fair as any."""

    def of_counts(self, counts: Array) -> float:
        """What it adds to the cost of counts that it allows."""

    def conjugate(self, dual: Dual) -> float:
        """What the dual subtracts from the priced cost."""

    def charge(self, before: Dual, after: Dual) -> float:
        """By how much `conjugate` rises in a step, at most."""


class Primal(NamedTuple):
    """The state of the sure path; see `_primal`."""

    counts: Array
    residual: Array  # the flow's prices less the `cancelling_prices`, which leap
    step: float


class NewtonState(NamedTuple):
    """All that one solve hands on to the next.

    Each cluster learns its own damping from how its counts answered the last step.
    """

    dual: Dual
    temperatures: Array  # (n_clusters,)
    damping: Array  # (n_clusters,)
    primal: Primal | None = None  # once Newton steps have failed


class NewtonResult(NamedTuple):
    """The last pass, the state that it was made at, and the step that it points to."""

    state: NewtonState
    last_pass: SmoothPass
    next_dual: Dual
    expected: Array  # the counts there
    errors: Array  # of each cluster's counts, in tolerances

    @property
    def far_off(self) -> Array:
        return self.errors > _FAR_OFF

    @property
    def best_dual(self) -> Dual:
        """The next step is unchecked, so it is taken only when it is short."""
        return self.state.dual if self.far_off.any() else self.next_dual


def has_sure_path(costs: Costs) -> bool:
    """Whether the clusters are few enough for flows and the interior-point method."""
    return costs.rows.n_groups * costs.rows.width**3 <= _MOST_SURE_WORK


def cancelling_prices(costs: Costs) -> Array:
    """The prices that cancel what a cluster costs one group more than another.

    When groups lie apart, that is nearly all of the optimal prices.
    """
    means = group_means(costs.rows, costs.on_chunks(lambda _, block: block.T.copy()))
    totals = costs.rows.totals
    return (totals @ means / totals.sum() - means) * (totals > 0)[:, None]


def cold_start(sample: Costs, coupling: Coupling) -> NewtonState:
    """Start at no prices or, if the dual is higher there, at `cancelling_prices`."""
    guess = cancelling_prices(sample)
    return start_at(
        sample, coupling.conjugate, [coupling.adopt(p) for p in (0 * guess, guess)]
    )


def start_at(
    sample: Costs, conjugate: Callable[[Dual], float], duals: list[Dual]
) -> NewtonState:
    """Start at the best of `duals`, with temperatures that suit it."""
    each = np.ones(sample.rows.width)
    passes = [(smooth_pass(sample, dual.prices, 1e-100 * each), dual) for dual in duals]
    first, dual = max(passes, key=lambda at: at[0].hard_value - conjugate(at[1]))
    mean_cost = abs(first.hard_value) / first.counts.sum() or 1.0
    temperatures = suited_temperatures(first, len(sample.rows), mean_cost * each)
    return NewtonState(dual, temperatures, _FIRST_DAMPING * each)


def suited_temperatures(last_pass: SmoothPass, n_rows: int, otherwise: Array) -> Array:
    """The temperatures at which a fair part of each cluster's rows would split."""
    leads, weights = last_pass.leads
    known = (leads > 0) & (leads < np.inf)
    if not known.any():
        return otherwise
    warmth = _SPLIT_PER_CELL * last_pass.counts.size / n_rows
    suited = min(max(warmth, _WARMTH), _MOST_WARMTH) * leads[known] / weights[known]
    median = np.sort(suited)[len(suited) // 2]
    temperatures, (low, high) = np.full(len(leads), median), _SHARED_TEMPERATURE
    temperatures[known] = np.minimum(np.maximum(median, low * suited), high * suited)
    return temperatures


def newton(
    costs: Costs,
    coupling: Coupling,
    state: NewtonState,
    *,
    tolerance: float,
    most_passes: int,
    summarize: Summary | None = None,
) -> NewtonResult:
    """Step until each cluster's counts are near the model's optimum.

    Near is the share `tolerance` of its size, plus what is beyond measuring: half a row
    for a cell, and a quarter of the rows that the cluster splits with others.
    """
    dual, temperatures, damping, _ = state
    least = _LEAST_DAMPING_ROWS * dual.prices.size / len(costs.rows)
    damping, totals = np.maximum(damping, least), costs.rows.totals
    cell_sizes = np.maximum(totals, 1)[:, None] / len(damping)
    row = totals.sum() / len(costs.rows)
    current = smooth_pass(costs, dual.prices, temperatures, summarize)
    for n_passes in range(1, most_passes + 1):
        model = Model(
            current.counts, current.curvature, cell_sizes * (damping / temperatures)
        )
        proposal, expected = coupling.maximize(dual, model)
        errors = np.abs(expected - current.counts).sum(axis=0) / (
            tolerance * current.counts.sum(axis=0)
            + row * len(totals) ** 0.5 / 2
            + _split_weights(current, temperatures) / 4
        )
        if errors.max() <= 1 or n_passes == most_passes:
            break
        trial = smooth_pass(costs, proposal.prices, temperatures, summarize)
        gain = trial.value - current.value - coupling.charge(dual, proposal)
        improved = gain >= -1e-14 * abs(current.value)
        change = proposal.prices - dual.prices
        change -= (change @ model.damping[0] / model.damping[0].sum())[:, None]
        factors = _damping_factors(model, change, trial.counts, improved)
        # No cell is stiffer than one in which its whole group is split.
        damping = np.minimum(damping * factors, len(damping))
        if improved:
            dual, current = proposal, trial
    return NewtonResult(
        NewtonState(dual, temperatures, damping), current, proposal, expected, errors
    )


def anneal(
    costs: Costs,
    coupling: Coupling,
    state: NewtonState,
    n_split: float,
    *,
    tolerance: float,
    most_passes: int,
) -> tuple[NewtonResult, bool]:
    """Cool until about `n_split` rows are split; also tell whether that succeeded.

    If it did not, the result is the coldest that was not far off, or else the first.
    """
    result = trial = newton(
        costs, coupling, state, tolerance=tolerance, most_passes=most_passes
    )
    n_stalls = 0
    while not trial.far_off.any():
        # Identical rows that tie stay split however cold it gets.
        n_stalls += trial.last_pass.n_split > 0.8 * result.last_pass.n_split
        result, (_, temperatures, damping, _) = trial, trial.state
        if result.last_pass.n_split <= n_split or n_stalls > 3:
            return result, True
        is_warm = _split_weights(result.last_pass, temperatures) > n_split / 2 / len(
            damping
        )
        cooling = np.where(is_warm, _COOLING, 1.0)
        state = NewtonState(
            result.next_dual, temperatures / cooling, damping / cooling**0.5
        )
        trial = newton(
            costs, coupling, state, tolerance=tolerance, most_passes=most_passes
        )
    return result, False


def _split_weights(last_pass: SmoothPass, temperatures: Array) -> Array:
    """About how many rows each cluster shares with others."""
    return temperatures * last_pass.curvature.diagonal(axis1=1, axis2=2).sum(axis=0)


@kernel
def _damping_factors(
    model: Model, change: Array, new_counts: Array, improved: bool
) -> Array:
    """Move each cluster's damping towards the curvature that the model missed."""
    counts, curvature, damping = model
    n_groups, n_clusters = change.shape
    factors = np.ones(n_clusters)
    for j in range(n_clusters):
        missed = damped = moved = 0.0
        for g in range(n_groups):
            surprise = counts[g, j] - new_counts[g, j]
            for other in range(n_clusters):
                surprise -= curvature[g, j, other] * change[g, other]
            missed += change[g, j] * surprise
            damped += damping[g, j] * change[g, j] ** 2
            moved += damping[g, j] * abs(change[g, j])
        if moved < 1e-8:
            continue  # its change is rounding noise, which would make the result vary
        if improved:
            factors[j] = min(max(missed / damped, 0.25), 4.0)
        elif missed > damped / 2:
            factors[j] = min(max(missed / damped / 2, 3.0), 30.0)
    # In whole powers of two, since a smooth rule amplifies rounding from step to step.
    return 2.0 ** np.rint(np.log2(factors))
