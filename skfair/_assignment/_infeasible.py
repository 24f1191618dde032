"""Say why bounds cannot hold, and find the nearest ones that can."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import partial, reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from skfair._assignment._constraints import NOISE
from skfair._assignment._feasibility import Feasible, fewest_clusters, find_feasible
from skfair._assignment._parameters import Request
from skfair.exceptions import InfeasibleConstraintsError

_DIGITS = 4


def require_feasible(request: Request) -> Feasible:
    """Return `find_feasible`'s answer, or raise the reason that there is none."""
    feasible = find_feasible(request.constraints())
    if feasible is None:
        raise explain(request)
    return feasible


def explain(
    request: Request, *, may_be_empty: bool = False
) -> InfeasibleConstraintsError:
    """Return the error for explicit bounds that cannot hold."""

    def in_use(one: Request) -> Request:
        if not may_be_empty:
            return one
        return one._replace(n_clusters=fewest_clusters(one.constraints()))

    def works(one: Request) -> bool:
        return find_feasible(in_use(one).constraints()) is not None

    sentences = [f"The bounds cannot hold: {'; '.join(_causes(in_use(request)))}."]
    options = _looser_values(request)
    if may_be_empty:
        options.pop("n_clusters", None)
    changes = _nearest(request, options, works)
    if "min_balance" in changes and len(request.totals) > 2:
        sentences.append(
            "The rarest group sets min_balance, and a low one frees the others: the "
            "default rule, without min_balance, bounds each at its own share."
        )
    listed = ", ".join(f"{name}={value}" for name, value in changes.items())
    sentences.append(
        f"The nearest setting that works is {listed}." if changes else "Loosen them."
    )
    return InfeasibleConstraintsError(" ".join(sentences))


def _causes(request: Request) -> list[str]:
    labels, totals = request.sets.labels.tolist(), request.set_totals.astype(int)
    n_rows, n_clusters, causes = int(request.totals.sum()), request.n_clusters, []
    if (fewest := request.size_min or 0) * n_clusters > n_rows:
        causes.append(
            f"size_min={fewest} needs {fewest * n_clusters:,} rows for {n_clusters} "
            f"clusters, and there are {n_rows:,}"
        )
    if (most := request.size_max or n_rows) * n_clusters < n_rows:
        causes.append(
            f"size_max={most} fits {most * n_clusters:,} rows in {n_clusters} "
            f"clusters, and there are {n_rows:,}"
        )
    for own in request.sets.families(np.ones(len(totals), bool)):
        small, large = own[np.argsort(totals[own])[[0, -1]]]
        if totals[small] < (request.min_balance or 0) * totals[large] - NOISE:
            causes.append(
                f"min_balance={request.min_balance:g} is above the data's own balance "
                f"of {totals[small] / totals[large]:.4f} ({labels[small]!r} has "
                f"{totals[small]:,} rows and {labels[large]!r} has {totals[large]:,})"
            )
    named = request.named_shares()
    for s, (low, high) in named.items():
        if not low * n_rows - NOISE <= totals[s] <= high * n_rows + NOISE:
            causes.append(
                f"{labels[s]!r} is {totals[s] / n_rows:.4f} of the data ({totals[s]:,} "
                f"of {n_rows:,} rows), outside its bounds ({low:g}, {high:g})"
            )
    needed = bool(request.min_balance or request.min_impact_ratio)
    for s in np.argsort(totals, kind="stable"):
        if (needed or named.get(s, (0, 1))[0]) and 0 < totals[s] < n_clusters:
            causes.append(
                f"{labels[s]!r} must be in all {n_clusters} clusters but has only "
                f"{totals[s]} rows, enough for n_clusters={totals[s]}"
            )
            break
    rarest = ", ".join(f"{labels[s]!r}: {totals[s]:,}" for s in np.argsort(totals)[:6])
    return causes or [
        f"no way was found to split whole rows into {n_clusters} clusters within these "
        f"bounds; the groups have {rarest} rows"
    ]


class _Ladder(NamedTuple):
    """A parameter's ever looser values: ``value(step)``, from 1 to `n_steps`."""

    n_steps: int
    value: Callable[[int], Any]


def _looser_values(request: Request) -> dict[str, _Ladder]:
    """Each parameter that can be loosened. A ratio never reaches 0, which is off."""
    n_rows, options = int(request.totals.sum()), {}
    # More digits where a rare group leaves only small ratios.
    rarest = request.totals.clip(1).min() / n_rows
    scale = 10 ** (_DIGITS - min(math.floor(math.log10(rarest)) + 2, 0))
    for name in "min_balance", "min_impact_ratio":
        if ratio := getattr(request, name):
            below = range(math.ceil(ratio * scale - NOISE), 0, -1)
            options[name] = _Ladder(len(below) - 1, partial(_fraction, below, scale))
    if request.bounds:
        options["bounds"] = _Ladder(scale + 1, partial(_widened, request, scale))
    if fewest := request.size_min:
        options["size_min"] = _Ladder(fewest, lambda step: fewest - step)
    if most := request.size_max:
        options["size_max"] = _Ladder(n_rows - most, lambda step: most + step)
    n_clusters = request.n_clusters
    options["n_clusters"] = _Ladder(n_clusters - 1, lambda step: n_clusters - step)
    return {name: ladder for name, ladder in options.items() if ladder.n_steps > 0}


def _fraction(numerators: range, scale: int, step: int) -> float:
    return numerators[step] / scale


def _widened(request: Request, scale: int, step: int) -> dict[Any, tuple[float, float]]:
    """`bounds` that reach ``step - 1`` last digits beyond each group's own share."""
    shares = request.set_totals * scale / request.totals.sum()
    return {
        request.sets.labels.tolist()[s]: (
            min(low, max(math.floor(shares[s]) - step + 1, 0) / scale),
            max(high, min((math.ceil(shares[s]) + step - 1) / scale, 1.0)),
        )
        for s, (low, high) in request.named_shares().items()
    }


def _nearest(
    request: Request, options: dict[str, _Ladder], works: Callable[[Request], bool]
) -> dict[str, Any]:
    """Loosen as few parameters as will do, and each of those as little."""

    def tighten(trial: Request, name: str) -> Request:
        def at(step: int) -> Request:
            return trial._replace(**{name: options[name].value(step)})

        steps = range(options[name].n_steps)
        return at(bisect_left(steps, True, 1, key=lambda step: works(at(step))))

    for size in range(1, len(options) + 1):
        for names in combinations(options, size):
            loosest = {
                name: options[name].value(options[name].n_steps) for name in names
            }
            if works(trial := request._replace(**loosest)):
                nearest = reduce(tighten, reversed(names), trial)
                return {name: getattr(nearest, name) for name in names}
    return {}
