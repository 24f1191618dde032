"""Say why bounds cannot hold, and find the nearest ones that can."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from functools import partial, reduce
from itertools import combinations
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from skfair._assignment._constraints import NOISE
from skfair._assignment._feasibility import Feasible, fewest_clusters, find_feasible
from skfair._assignment._parameters import FOUR_FIFTHS, Request
from skfair._data._labels import name_some
from skfair._utils._typing import Array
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

    used, totals = in_use(request), request.set_totals
    labels, rarest = request.sets.labels.tolist(), np.argsort(totals)[:6]
    causes = counting_causes(used, request.totals, nonempty=True) or [
        f"no way was found to split whole rows into {used.n_clusters} clusters within "
        "these bounds; the groups have "
        f"{', '.join(f'{labels[s]!r}: {totals[s]:,.0f}' for s in rarest)} rows"
    ]
    sentences = [f"The bounds cannot hold: {'; '.join(causes)}."]
    options = looser_values(request)
    if may_be_empty:
        options.pop("n_clusters", None)
    changes = nearest_setting(request, options, works)
    if "min_balance" in changes and len(request.totals) > 2:
        sentences.append(
            "The rarest group sets min_balance, and a low one frees the others: the "
            "default rule, without min_balance, bounds each at its own share."
        )
    sentences.append(
        f"The nearest setting that works is {changes}." if changes else "Loosen them."
    )
    return InfeasibleConstraintsError(" ".join(sentences))


def counting_causes(request: Request, n_by_group: Array, nonempty: bool) -> list[str]:
    """The conflicts that the groups' totals show; they have `n_by_group` rows."""
    labels, totals = request.sets.labels.tolist(), request.set_totals
    n_clusters, sizes = request.n_clusters, request.sizes()
    lower, upper = (
        f"{n}={_show(getattr(request, n))}" for n in ("size_min", "size_max")
    )
    causes = _capacity_causes(lower, upper, *sizes, request.totals.sum())
    for s, limits in request.named_counts().items():
        title = f"counts[{labels[s]!r}]"
        causes += _capacity_causes(title, title, *limits, totals[s])
    for s, least in request.named_presence().items():
        if 0 < totals[s] < least:
            causes.append(
                f"min_if_present[{labels[s]!r}] is {least:g}, and the group has only "
                f"{totals[s]:,.10g} rows"
            )
    for own in request.sets.families(np.ones(len(totals), bool)):
        small, large = own[np.argsort(totals[own])[[0, -1]]]
        if totals[small] < (request.min_balance or 0) * totals[large] - NOISE:
            causes.append(
                f"min_balance={request.min_balance:g} is above the data's own balance "
                f"of {totals[small] / totals[large]:.4f} ({labels[small]!r} has "
                f"{totals[small]:,.10g} rows and {labels[large]!r} has "
                f"{totals[large]:,.10g})"
            )
    shares = request.named_shares()
    for s, (low, high) in shares.items():
        n_known = request.sets.wholes[s] @ request.totals
        if not low * n_known - NOISE <= totals[s] <= high * n_known + NOISE:
            causes.append(
                f"{labels[s]!r} is {totals[s] / n_known:.4f} of the data "
                f"({totals[s]:,.10g} of {n_known:,.10g} rows), outside its bounds "
                f"({low:g}, {high:g})"
            )
    needed = bool(request.min_balance or request.min_impact_ratio)
    n_rows = (request.sets.members @ n_by_group).astype(int)
    for s in np.argsort(n_rows, kind="stable") if nonempty or sizes[0].all() else []:
        if (needed or shares.get(s, (0, 1))[0]) and 0 < n_rows[s] < n_clusters:
            causes.append(
                f"{labels[s]!r} must be in all {n_clusters} clusters but has only "
                f"{n_rows[s]} rows, enough for n_clusters={n_rows[s]}"
            )
            break
    return causes


def _capacity_causes(
    lower: str, upper: str, fewest: Array, most: Array, total: float
) -> list[str]:
    there = f"{len(most)} clusters, and there are {total:,.10g}"
    causes = []
    if fewest.sum() > total * (1 + 1e-12):
        causes.append(f"{lower} needs {fewest.sum():,.10g} rows for {there}")
    if most.sum() < total * (1 - 1e-12):
        causes.append(f"{upper} fits {most.sum():,.10g} rows in {there}")
    if not causes and len(crossed := np.flatnonzero(fewest > most)):
        causes.append(f"{lower} is above {upper} in clusters {name_some(crossed)}")
    return causes


def _show(value: Any) -> str:
    """A parameter as it would be typed, with no more digits than it needs."""
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{k!r}: {_show(v)}' for k, v in value.items())}}}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_show, value))})"
    if np.ndim(value):
        return f"[{', '.join(map(_show, np.asarray(value)))}]"
    return "None" if value is None or value == np.inf else f"{value:.12g}"


class _Ladder(NamedTuple):
    """A parameter's ever looser values: ``value(step)``, from 1 to `n_steps`."""

    n_steps: int
    value: Callable[[int], Any]


def looser_values(request: Request, *, with_soft: bool = False) -> dict[str, _Ladder]:
    """Each parameter that can be loosened. A ratio never reaches 0, which is off."""
    total, options = request.totals.sum(), {}
    # More digits where a rare group leaves only small ratios.
    rarest = request.totals[request.totals > 0].min() / total
    scale = 10 ** (_DIGITS - min(math.floor(math.log10(rarest)) + 2, 0))
    ratios = {n: getattr(request, n) for n in ("min_balance", "min_impact_ratio")}
    if with_soft and request.is_default:
        ratios["min_impact_ratio"] = FOUR_FIFTHS
    for name, ratio in ratios.items():
        below = range(math.ceil((ratio or 0) * scale - NOISE), 0, -1)
        options[name] = _Ladder(len(below) - 1, partial(_fraction, below, scale))
    if with_soft and isinstance(request.delta, Real):
        above = range(math.floor(float(request.delta) * scale + NOISE), scale)
        options["delta"] = _Ladder(len(above) - 1, partial(_fraction, above, scale))
    if request.bounds:
        options["bounds"] = _Ladder(scale + 1, partial(_widened, request, scale))

    # Limits on rows move by whole ones, unless they are weights.
    is_whole = (request.totals == np.round(request.totals)).all() and total > 1
    row = 1 if is_whole else 10.0 ** (math.floor(math.log10(total)) - _DIGITS)
    for name, sign in (
        ("size_min", -1),
        ("size_max", 1),
        ("min_if_present", -1),
        ("counts", 0),
    ):
        if (value := getattr(request, name)) is not None:
            shifted = partial(_shifted, value, sign, row)
            options[name] = _Ladder(math.ceil(total / row), shifted)
    n_clusters = request.n_clusters
    options["n_clusters"] = _Ladder(n_clusters - 1, lambda step: n_clusters - step)
    return {name: ladder for name, ladder in options.items() if ladder.n_steps > 0}


def _shifted(limits: Any, sign: int, row: float, step: int) -> Any:
    """Move `limits` by `step` rows in the direction `sign`; at 0 they are a pair."""
    if isinstance(limits, Mapping):
        return {key: _shifted(own, sign, row, step) for key, own in limits.items()}
    if not sign:
        return _shifted(limits[0], -1, row, step), _shifted(limits[1], 1, row, step)
    return (
        limits if limits is None else np.maximum(np.add(limits, sign * row * step), 0)
    )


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


def nearest_setting(
    request: Request, options: dict[str, _Ladder], works: Callable[[Request], bool]
) -> str:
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
                return ", ".join(f"{n}={_show(getattr(nearest, n))}" for n in names)
    return ""
