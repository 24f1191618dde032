"""Approach the optimal prices by damped Newton steps on the smoothed dual.

With bounds ``A @ counts[:, j] <= b`` and multipliers m >= 0, the prices are
``A.T @ m`` and the dual to maximise is

    sum_i min_j (cost[i, j] + prices[group[i], j])  -  sum_j b . m[:, j].
"""

from typing import Any

import numpy as np
from scipy.optimize import nnls

from skfair._assignment._bounds import Bounds
from skfair._assignment._costs import Costs
from skfair._assignment._smooth import SmoothPass, Summary, smooth_pass
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

_COOLING = 4.0
_FEWEST_SWEEPS = 30
_SAMPLED_ROWS = 2000


class PriceSearch:
    """Multipliers that are improved step by step, and carried between problems.

    Each cluster has its own damping, learnt from how its counts answered the last
    step: a far cluster needs steps that are orders of magnitude longer than those
    of its neighbours, and has no close calls from which to measure curvature.
    """

    def __init__(self, bounds: Bounds, n_clusters: int) -> None:
        self.bounds = bounds
        self.matrix, self.limit = bounds.inequalities[:2]
        self.multipliers = np.zeros((len(self.limit), n_clusters))
        self.temperature = 0.0
        self._damping = np.ones(n_clusters)
        self._most_sweeps = _FEWEST_SWEEPS
        self._cell_size = np.maximum(bounds.totals, 1) / n_clusters

    @property
    def prices(self) -> Array:
        """The (n_groups, n_clusters) prices."""
        return self.matrix.T @ self.multipliers

    def reset(self) -> None:
        """Forget all that was learnt."""
        self.multipliers, self.temperature = np.zeros_like(self.multipliers), 0.0

    def restart(self, costs: Costs) -> float:
        """Start anew from a guess on a sample of rows; return a first temperature."""
        self.reset()
        stride = -(-len(costs.rows) // _SAMPLED_ROWS)
        sample = costs.rows.take(np.arange(0, len(costs.rows), stride))
        block = costs.measure(sample.X).T.astype(np.float64)
        if len(self.limit):
            self._guess(block, sample.groups)
        block = np.sort(block + self.prices[sample.groups], axis=1).T
        for leads in block[1:] - block[0]:
            if (leads > 0).any():
                return float(np.median(leads[leads > 0])) / 2
        return float(np.abs(block).max()) or 1.0

    def _guess(self, costs: Array, groups: Array) -> None:
        """Cancel what a cluster costs one group more than another, if that is better.

        It is when the groups lie apart, and then no prices are a very poor start.
        """
        totals = self.bounds.totals
        members = groups == np.arange(len(totals))[:, None]
        seen = members.sum(axis=1).clip(1)
        means = members @ (costs - costs.mean(axis=0)) / seen[:, None]
        self.adopt(totals @ means / totals.sum() - means)
        gains = (costs + self.prices[groups]).min(axis=1) - costs.min(axis=1)
        if self.dual(float(gains @ (totals / seen)[groups])) <= 0:
            self.reset()

    def adopt(self, prices: Array) -> None:
        """Start from the nearest to `prices` that these bounds can give."""
        if len(self.limit):
            found = [nnls(self.matrix.T, column)[0] for column in prices.T]
            self.multipliers = np.stack(found, axis=1)

    def penalty(self, counts: Array) -> float:
        """What `counts` add to the cost: nothing, since bounds are not traded off."""
        return 0.0

    def dual(self, priced_cost: float) -> float:
        """The dual's value, given the rows' priced cost."""
        return priced_cost - float(self.limit @ self.multipliers.sum(axis=1))

    def settle(
        self,
        costs: Costs,
        temperature: float,
        *,
        max_passes: int,
        summarize: Summary | None = None,
        fixed: Array | None = None,
        tolerance: float = 0.002,
        effort: int = 1,
    ) -> SmoothPass:
        """Step until the soft counts roughly meet the bounds; return the last pass.

        `fixed` counts the rows that are not in `costs`, and so stay where they are.
        """
        if not self.temperature:
            self._damping[:] = 0.1 / temperature
        self.temperature = temperature
        # A step may take about as long as `effort` passes.
        sweep = len(self._cell_size) * sum(self.multipliers.shape)
        self._most_sweeps = max(effort * len(costs.rows) // sweep, _FEWEST_SWEEPS)

        def evaluate() -> SmoothPass:
            prices = self.prices
            state = smooth_pass(costs, prices, temperature, summarize)
            if fixed is None:
                return state
            value = state.value + float((prices * fixed).sum())
            return state._replace(counts=state.counts + fixed, value=value)

        state = evaluate()
        for _ in range(max_passes - 1):
            if self.is_settled(state, tolerance):
                break
            before = vars(self).copy()
            change = self.step(state)
            trial = evaluate()
            gain = trial.value - state.value - self._charge(before)
            improved = gain >= -1e-14 * abs(state.value)
            _learn_damping(
                state.counts - trial.counts, state.curvature, change,
                self._cell_size, improved, self._damping,
            )  # fmt: skip
            if improved:
                state = trial
            else:
                vars(self).update(before)  # all but the damping, which is shared
        return state

    def cool(
        self,
        costs: Costs,
        temperature: float,
        n_split: int,
        fixed: Array | None = None,
        coldest: float = 0.0,
    ) -> bool:
        """Settle at falling temperatures, until about `n_split` rows are split.

        Return whether the counts ended anywhere near their bounds.
        """
        # Prices that are far off get there sooner when it is warm.
        for warmth in 1, _COOLING**2, _COOLING**4:
            state = self.settle(costs, warmth * temperature, max_passes=30, fixed=fixed)
            if self.is_settled(state, 0.2):
                break
        # Rows that stay split go to the exact solver, where they cost far more.
        stalls, effort = 0, 30 if n_split else 1
        # Tied rows stay split however cold it gets.
        while (
            state.n_split > n_split
            and stalls < 3
            and self.temperature > _COOLING * coldest
        ):
            before = vars(self).copy()
            self.step(state)
            self._damping = 2 * self._damping
            colder = self.temperature / _COOLING
            trial = self.settle(costs, colder, max_passes=12, fixed=fixed)
            if not self.is_settled(trial, 0.2):
                trial = self.settle(
                    costs, colder, max_passes=48, fixed=fixed, effort=effort
                )
            if not self.is_settled(trial, 0.2):
                vars(self).update(before)  # colder still would only be worse
                break
            stalls += trial.n_split > 0.8 * state.n_split
            state = trial
        return self.is_settled(state, 0.2)

    def step(self, state: SmoothPass) -> Array:
        """Take the Newton step from `state`; return the part of it that moves rows."""
        multipliers = self.multipliers.copy()
        change = np.zeros_like(state.counts)
        # A change that all clusters share moves no row, so it is hardly damped.
        shared = 0.999 * self._damping / self._damping.sum()
        damping = self._cell_size[:, None] * self._damping
        _maximize_model(
            self.matrix, self.limit, state.counts.copy(),
            state.curvature - damping[:, :, None] * shared,
            damping, self._most_sweeps, multipliers, change,
        )  # fmt: skip
        change -= (change @ shared)[:, None]
        # A multiplier that all clusters share moves no row and only lowers the dual.
        self.multipliers = multipliers - multipliers.min(axis=1, keepdims=True)
        return change

    def is_settled(self, state: SmoothPass, tolerance: float) -> bool:
        """Whether each bound's error is small beside the split rows that can fix it."""
        excess = self.bounds.excess(state.counts)
        error = np.where(self.multipliers > 0, np.abs(excess), excess)
        allowed = np.abs(self.matrix) @ self._slack(state, tolerance) + 0.05
        return bool((error <= allowed).all())

    def _slack(self, state: SmoothPass, tolerance: float) -> Array:
        split = self.temperature * state.curvature.diagonal(axis1=1, axis2=2)
        return 0.25 * split + tolerance * state.counts

    def _charge(self, before: dict[str, Any]) -> float:
        """By how much the dual's second term has grown since the state `before`."""
        return float((self.limit @ (self.multipliers - before["multipliers"])).sum())


@kernel
def _learn_damping(
    lost: Array,
    curvature: Array,
    change: Array,
    cell_size: Array,
    improved: bool,
    damping: Array,
) -> None:
    """Move each cluster's damping towards the curvature that the model missed."""
    n_groups, n_clusters = change.shape
    for j in range(n_clusters):
        missed = damped = 0.0
        for g in range(n_groups):
            surprise = lost[g, j]
            for other in range(n_clusters):
                surprise -= curvature[g, j, other] * change[g, other]
            missed += change[g, j] * surprise
            damped += damping[j] * cell_size[g] * change[g, j] ** 2
        if damped * damping[j] < 1e-16:
            continue  # its change is rounding noise, which would make the result vary
        if improved:
            damping[j] *= min(max(missed / damped, 0.25), 4.0)
        elif missed > damped / 2:
            damping[j] *= min(max(missed / damped / 2, 3.0), 30.0)


@kernel
def _maximize_model(
    matrix: Array,
    limit: Array,
    counts: Array,
    curvature: Array,
    damping: Array,
    most_sweeps: int,
    multipliers: Array,
    change: Array,
) -> None:
    """Maximise the dual's quadratic model over multipliers >= 0, in place.

    Coordinate ascent, one cluster at a time, uses the Hessian's blocks as they are:
    a sweep takes O(groups x clusters^2), and redundant bounds do it no harm.
    """
    n_groups, n_clusters = counts.shape
    moved, own, stiffness = np.empty(n_groups), np.empty(n_groups), np.empty(n_groups)
    first = 0.0
    for sweep in range(most_sweeps):
        largest = 0.0
        for j in range(n_clusters):
            for g in range(n_groups):
                moved[g], own[g] = 0.0, counts[g, j]
                stiffness[g] = curvature[g, j, j] + damping[g, j]
            for r in range(len(limit)):
                excess, resistance = -limit[r], 0.0
                for g in range(n_groups):
                    excess += matrix[r, g] * own[g]
                if excess <= 0 and multipliers[r, j] == 0:
                    continue
                for g in range(n_groups):
                    resistance += matrix[r, g] ** 2 * stiffness[g]
                if resistance == 0:
                    continue
                step = max(excess / resistance, -multipliers[r, j])
                multipliers[r, j] += step
                largest = max(largest, abs(step) * resistance)
                for g in range(n_groups):
                    moved[g] += matrix[r, g] * step
                    own[g] -= matrix[r, g] * step * stiffness[g]
            for g in range(n_groups):
                if moved[g] != 0:
                    change[g, j] += moved[g]
                    counts[g, j] -= damping[g, j] * moved[g]
                    for other in range(n_clusters):
                        counts[g, other] -= curvature[g, j, other] * moved[g]
        if sweep == 0:
            first = largest
        if largest <= 1e-3 * first + 1e-5:
            break
