"""Say why bounds cannot hold, and find the nearest ones that can."""

import math
from dataclasses import replace

import numpy as np

from skfair._assignment._bounds import NOISE, Bounds
from skfair._assignment._counts import round_table
from skfair._assignment._room import Room, find_room
from skfair.exceptions import InfeasibleConstraintsError

_DIGITS = 10**4


def require_room(bounds: Bounds, n_clusters: int) -> Room:
    """Return `find_room`'s answer, or raise the reason that there is none."""
    room = find_room(bounds, n_clusters)
    if room is None:
        raise explain(bounds, n_clusters)
    return room


def explain(
    bounds: Bounds, n_clusters: int, *, may_be_empty: bool = False
) -> InfeasibleConstraintsError:
    """Return the error for explicit bounds that cannot hold."""
    n_rows = int(bounds.totals.sum())
    if may_be_empty and not bounds.size_min:
        n_clusters = min(n_clusters, -(-n_rows // (bounds.size_max or n_rows)))
    causes = _causes(bounds, n_clusters) or [
        f"whole rows cannot be split into {n_clusters} clusters within these bounds; "
        f"the groups have {_group_sizes(bounds)} rows"
    ]
    nearest = _nearest(bounds, min(n_clusters, n_rows))
    changes = _changes(bounds, nearest)
    advice = f"The nearest setting that works is {changes}." if changes else ""
    return InfeasibleConstraintsError(
        f"The bounds cannot hold: {'; '.join(causes)}. "
        f"{advice or 'Loosen them or use fewer clusters.'}"
    )


def _group_sizes(bounds: Bounds) -> str:
    totals = bounds.classes.members @ bounds.totals
    labels = bounds.classes.labels.tolist()
    return ", ".join(f"{labels[c]!r}: {totals[c]:,.0f}" for c in np.argsort(totals)[:6])


def _causes(bounds: Bounds, n_clusters: int) -> list[str]:
    labels, column = bounds.classes.labels.tolist(), bounds.classes.column
    totals = (bounds.classes.members @ bounds.totals).astype(int)
    n_rows, causes = int(bounds.totals.sum()), []
    if bounds.size_min * n_clusters > n_rows:
        causes.append(
            f"size_min={bounds.size_min} needs {bounds.size_min * n_clusters:,} rows "
            f"for {n_clusters} clusters, and there are {n_rows:,}"
        )
    if bounds.size_max and bounds.size_max * n_clusters < n_rows:
        causes.append(
            f"size_max={bounds.size_max} fits {bounds.size_max * n_clusters:,} rows "
            f"in {n_clusters} clusters, and there are {n_rows:,}"
        )
    for position in range(column.max() + 1):
        classes = np.flatnonzero(column == position)
        small, large = classes[np.argsort(totals[classes])[[0, -1]]]
        if totals[small] < bounds.min_balance * totals[large] - NOISE:
            causes.append(
                f"min_balance={bounds.min_balance:g} is above the data's own balance "
                f"of {totals[small] / totals[large]:.4f} ({labels[small]!r} has "
                f"{totals[small]:,} rows and {labels[large]!r} has {totals[large]:,})"
            )
    for c, label in enumerate(labels):
        named = not bounds.from_delta[c]
        low, high = bounds.low[c], bounds.high[c]
        if named and not low * n_rows - NOISE <= totals[c] <= high * n_rows + NOISE:
            causes.append(
                f"{label!r} is {totals[c] / n_rows:.4f} of the data ({totals[c]:,} of "
                f"{n_rows:,} rows), outside its bounds ({low:g}, {high:g})"
            )
        if (bounds.min_balance or (named and low)) and 0 < totals[c] < n_clusters:
            causes.append(
                f"{label!r} must be in all {n_clusters} clusters but has only "
                f"{totals[c]} rows, enough for n_clusters={totals[c]}"
            )
    return causes


def _nearest(bounds: Bounds, n_clusters: int) -> Bounds:
    """Bisect between what the whole data and what an even split achieve."""
    n_rows = int(bounds.totals.sum())
    sized = replace(
        bounds,
        size_min=min(bounds.size_min, n_rows // n_clusters),
        size_max=bounds.size_max and max(bounds.size_max, -(-n_rows // n_clusters)),
    )
    whole = bounds.classes.members @ bounds.totals[:, None]
    even = np.repeat(bounds.totals[:, None] / n_clusters, n_clusters, axis=1)
    split = bounds.classes.members @ round_table(even)
    column, named = bounds.classes.column, ~bounds.from_delta

    def between(step: float) -> Bounds:
        counts = (1 - step) * whole / n_clusters + step * split
        shares = counts / counts[column == 0].sum(axis=0).clip(NOISE)
        balance = min(
            (part.min(axis=0) / part.max(axis=0).clip(NOISE)).min()
            for part in (counts[column == c] for c in range(column.max() + 1))
        )
        low = np.floor(shares.min(axis=1) * _DIGITS) / _DIGITS
        high = np.ceil(shares.max(axis=1) * _DIGITS) / _DIGITS
        return replace(
            sized,
            min_balance=min(
                bounds.min_balance, math.floor(balance * _DIGITS) / _DIGITS
            ),
            low=np.where(named, np.minimum(bounds.low, low), bounds.low),
            high=np.where(named, np.maximum(bounds.high, high), bounds.high),
        )

    fails, works, step = 0.0, 1.0, 0.0
    for _ in range(8):
        if find_room(between(step), n_clusters, quick=True):
            works = step
        else:
            fails = step
        if works == 0:
            break
        step = (fails + works) / 2
    return between(works)


def _changes(asked: Bounds, nearest: Bounds) -> str:
    changes = [
        f"{name}={getattr(nearest, name)}"
        for name in ("min_balance", "size_min", "size_max")
        if getattr(nearest, name) != getattr(asked, name)
    ]
    if (nearest.low != asked.low).any() or (nearest.high != asked.high).any():
        labels = asked.classes.labels.tolist()
        shares = {
            labels[c]: (float(nearest.low[c]), float(nearest.high[c]))
            for c in np.flatnonzero(~asked.from_delta)
        }
        changes.append(f"bounds={shares}")
    return ", ".join(changes)
