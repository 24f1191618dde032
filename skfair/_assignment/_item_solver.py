"""The solver for rules under which the rows of a group are not interchangeable.

1. Solve the relaxation, with the items' types for groups (`_solve`).
2. Round it, and gather the cheapest moves from there (`_candidates`).
3. Repair what is missed by local search (`_repair`).
4. On a small problem, branch to close the gap, or where the search failed (`_program`).

If that finds nothing, more moves are gathered; after that, soft bounds give way.
"""

from typing import Any, NamedTuple

import numpy as np

from skfair._assignment._candidates import Neighborhood, gather
from skfair._assignment._conflict import explain_conflict
from skfair._assignment._constraints import NOISE, Constraints
from skfair._assignment._costs import Costs
from skfair._assignment._dual import Dual, NewtonState
from skfair._assignment._program import solve_program
from skfair._assignment._repair import repair
from skfair._assignment._rule import Rule
from skfair._assignment._rulebook import Rulebook
from skfair._assignment._solve import Solution, relax
from skfair._assignment._ties import fit_rule
from skfair._data._rows import count_codes
from skfair._data._shares import Shares, weighted_sums
from skfair._utils._typing import Array
from skfair.exceptions import InfeasibleConstraintsError

# The moves gathered for each cell, beyond two for each row missed, and their growth.
_FIRST_QUOTA, _GROWTH, _MOST_ARCS = 16, 8, 300_000
# The search ends this near to the lower bound, as a share of the cost; branching there.
_SEARCH_GAP, _BRANCH_GAP = 2e-4, 2e-3
# The most arcs to branch on as a matter of course, and before giving up.
_SMALL, _MOST_AT_LAST = 2000, 20_000
# A lone item ties in `predict` if it is this share of an average cell.
_HEAVY = 0.05


class ItemSolution(NamedTuple):
    """An assignment of whole items, with the interface of a `Solution`."""

    book: Rulebook
    relaxed: Solution
    prices: Array  # of the groups
    row_labels: Any
    counts: Array
    lower_bound: float
    whole_bound: float
    penalty: float = 0.0

    @property
    def dual(self) -> Dual:
        return self.relaxed.dual

    @property
    def was_hard(self) -> bool:
        return self.relaxed.was_hard

    def labels(self, costs: Costs) -> Any:
        return self.row_labels

    def rule(self, *, additive: bool = False) -> Rule:
        """The relaxation's rule for new rows, whose prices are always additive."""
        items, (rows, placed, prices, *_) = self.book.items, self.relaxed
        cell = items.type_totals.sum() / self.prices.size
        rule = fit_rule(
            rows, placed, prices, np.clip(_HEAVY * cell, *items.weight_range)
        )
        return rule.regrouped(self.prices, items.type_shares.argmax(axis=1))


class ItemSolver:
    """Assigns items under the rules of a `book`, for one set of costs after another."""

    def __init__(self, book: Rulebook, *, branch: bool = False) -> None:
        self._book, self._branch = book, branch
        self._allowances = book.allowances()  # less those that have already failed
        if not book.has_room():
            raise explain_conflict(book)

    def __call__(self, costs: Costs, state: NewtonState | None = None) -> ItemSolution:
        book, items = self._book, self._book.items
        costs = items.costs(costs)
        try:
            relaxed = relax_types(book.relaxation, costs, state)
        except InfeasibleConstraintsError:
            raise explain_conflict(book, is_proven=True) from None
        multipliers = np.zeros(book.constraints.floor.shape)
        multipliers[book.is_relaxed] = relaxed.dual.variables
        prices, labels = book.constraints.prices(multipliers), relaxed.labels(costs)
        counts, bound = self._count(labels), relaxed.lower_bound
        if items.shares is not None:
            # Types only stand in for the items, whose own prices give a true bound.
            bound = items.least_priced(costs, prices) - book.constraints.support(
                multipliers
            )
        whole_bound = bound
        if (
            items.apart.size
            or book.constraints.violation(counts)
            or not _is_whole(relaxed)
        ):
            near, arcs, excess = self._round(costs, labels, counts, multipliers, bound)
            labels = costs.rows.relabel(
                labels, near.positions, near.candidates.clusters[arcs]
            )
            counts, whole_bound = near.candidates.counts(arcs), bound + excess
        labels, unit = items.label_rows(labels), items.unit
        return ItemSolution(
            book,
            relaxed,
            prices,
            labels,
            counts * unit,
            bound * unit,
            whole_bound * unit,
        )

    def _count(self, labels: Any) -> Array:
        items, shape = self._book.items, (-1, self._book.request.n_clusters)
        if items.shares is None:
            cells = items.types * np.int32(shape[1]) + labels
            n_cells = len(items.groups) * shape[1]
            return count_codes(cells, n_cells, items.weights).reshape(shape) * 1.0
        weights = np.ones(len(labels)) if items.weights is None else items.weights
        return weighted_sums(items.shares, Shares.whole(labels, weights), shape[1])[0].T

    def _round(
        self, costs: Costs, labels: Any, counts: Array, multipliers: Array, bound: float
    ) -> tuple[Neighborhood, Array, float]:
        """Return the candidates, their arcs, and how far branching raised `bound`."""
        book, constraints = self._book, self._book.constraints
        prices = constraints.prices(multipliers)
        missed = constraints.misses(counts)[book.is_relaxed].max() / book.items.unit
        n_placements = len(costs.rows) * constraints.n_clusters
        first = _FIRST_QUOTA + int(2 * missed)
        quota = first = n_placements if n_placements <= _SMALL else first
        while True:
            near = gather(book.items, costs, labels, counts, prices, quota)
            is_last = near.is_complete or len(near.true_costs) * _GROWTH > _MOST_ARCS
            aim = book.preferred if quota == first else constraints
            # More moves seldom help where whole items hardly fit between the bounds.
            is_last |= len(self._allowances) > 1 and book.is_cramped
            arcs = self._search(near, aim, multipliers, bound, is_last)
            if arcs is not None:
                return near, *self._improve(near, arcs, multipliers, bound)
            if not is_last:
                quota *= _GROWTH
            elif len(self._allowances) > 1 and book.is_feasible() is not False:
                self._allowances, quota = self._allowances[1:], first
            else:
                raise explain_conflict(book)

    def _search(
        self,
        near: Neighborhood,
        aim: Constraints,
        multipliers: Array,
        bound: float,
        is_last: bool,
    ) -> Array | None:
        """Any arcs that keep the rules, by local search or else by branching."""
        constraints, allowance = self._book.constraints, self._allowances[0]
        candidates, good_enough = near.candidates, _SEARCH_GAP * abs(bound)
        arcs = repair(candidates, near.homes, aim, allowance, multipliers, good_enough)
        most = _MOST_AT_LAST if is_last and len(self._allowances) == 1 else _SMALL
        if arcs is None and len(candidates.costs) <= most:
            x, _ = solve_program(candidates, constraints.loosened(allowance))
            arcs = None if x is None else np.flatnonzero(x > 0.5)
        return arcs

    def _improve(
        self, near: Neighborhood, arcs: Array, multipliers: Array, bound: float
    ) -> tuple[Array, float]:
        """Branch if asked; also return the least that any arcs cost over `bound`."""
        constraints, candidates = self._book.constraints, near.candidates
        if not (self._branch and near.is_complete) or self._allowances[0].any():
            return arcs, 0.0
        paid = (constraints.prices(multipliers) * candidates.counts(arcs)).sum()
        excess = candidates.costs[arcs].sum() + constraints.support(multipliers) - paid
        # No arc whose reduced cost is above that can be in a cheaper placement.
        kept = np.union1d(np.flatnonzero(candidates.costs <= excess), arcs)
        gap = _BRANCH_GAP * abs(bound + excess)
        if excess <= gap or len(kept) > _SMALL:
            return arcs, 0.0
        fewer = candidates._replace(
            starts=np.searchsorted(kept, candidates.starts),
            clusters=candidates.clusters[kept],
            costs=near.true_costs[kept],
        )
        x, least = solve_program(fewer, constraints, gap)
        cost = near.true_costs[arcs].sum()
        if x is not None and fewer.costs @ x < cost:
            arcs = kept[x > 0.5]
        return arcs, float(np.clip(excess - cost + least, 0, excess))


def relax_types(
    relaxation: Constraints, costs: Costs, state: NewtonState | None
) -> Solution:
    """Solve the relaxation, from a `state` whose prices may be those of other types."""
    if state is not None:
        multipliers = state.dual.variables
        state = state._replace(dual=Dual(relaxation.prices(multipliers), multipliers))
    return relax(relaxation, costs, state)[0]


def _is_whole(relaxed: Solution) -> bool:
    placed = relaxed.placed
    return bool((placed.max(axis=1) >= placed.sum(axis=1) - NOISE).all())
