"""Judge each group in each cluster, for each column and for their intersections."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skfair._assignment._parameters import FOUR_FIFTHS
from skfair._data._labels import are_complete, object_array, split_columns
from skfair._utils._typing import Array
from skfair.inspection._rates import TOLERANCE, effective_rows, ratio_interval
from skfair.inspection._significance import Significance, significance

NOISE = -1
#: Cochran's rule for a cell that is large enough to judge.
FEWEST_ROWS = 5


class Judgement(NamedTuple):
    """The fields of an `AuditReport` that decide its status."""

    cells: pd.DataFrame
    by_column: dict[Any, pd.DataFrame]
    overall_p_value: float


def judge(
    counts: Array,
    clusters: Array,
    groups: Array,
    columns: Sequence[Any],
    delta: float | str,
    alpha: float,
    squares: Array | None = None,
) -> Judgement:
    """Judge `counts`, of shape (n_clusters + 1, n_groups), whose last row is noise.

    If they are sums of weights, `squares` holds the sums of the squared weights.
    """
    outcomes = object_array([*clusters.tolist(), NOISE])
    sums = np.stack([counts, counts if squares is None else squares])
    complete = are_complete(groups)
    tables = [(sums[..., complete], groups[complete])]
    if len(columns) > 1:
        tables += [
            (sums @ holders.T, values)
            for values, holders in split_columns(groups, len(columns))
        ]
    frames, overall = [], []
    for sums, names in tables:
        has_rows, is_seen = sums[0].any(axis=1), sums[0].any(axis=0)
        counts, squares = sums[:, has_rows][..., is_seen]
        # The tables take equal parts of alpha, so a large one does not drown the rest.
        found = significance(counts, squares, delta).shared_by(len(tables))
        titles = outcomes[has_rows].tolist(), names[is_seen]
        frames.append(_describe(counts, squares, *titles, found, delta, alpha))
        overall.append(found.overall)
    return Judgement(
        frames[0], dict(zip(columns, frames[1:], strict=False)), min(overall)
    )


def _describe(
    counts: Array,
    squares: Array,
    outcomes: list[Any],
    groups: Array,
    found: Significance,
    delta: float | str,
    alpha: float,
) -> pd.DataFrame:
    totals, sizes = counts.sum(axis=0), counts.sum(axis=1, keepdims=True)
    rates, expected = counts / totals, sizes * totals / totals.sum()
    rows, out_of = effective_rows(counts, squares)
    unit = totals / out_of
    too_few = np.maximum(counts, expected) / unit < FEWEST_ROWS - TOLERANCE
    too_few &= found.involved >= alpha

    # One row of a rare group should not set the rate that all others are held to.
    is_preferred = ~too_few & (counts > 0)
    top = (rates + is_preferred).argmax(axis=1, keepdims=True)
    top_rate, top_rows, top_out_of = (
        np.take_along_axis(table, top, axis=1) for table in (rates, rows, out_of)
    )
    is_top = top == np.arange(len(groups))
    low, high = ratio_interval(rows, out_of, top_rows, top_out_of, alpha)

    if isinstance(delta, str):
        fewest = FOUR_FIFTHS * top_rate * totals
        ceiling = np.maximum(top_rate, rates.min(axis=1, keepdims=True) / FOUR_FIFTHS)
        most = np.minimum(ceiling, 1) * totals
    else:
        fewest, most = expected * (1 - delta), np.minimum(expected / (1 - delta), sizes)

    figures = {
        "rows": counts,
        "share": counts / sizes,
        "ratio": counts / expected,
        "p-value": found.cells,
        "beyond chance": found.cells < alpha,
        "out of bounds": np.maximum(fewest - counts, counts - most) > TOLERANCE * unit,
        "group rows": np.broadcast_to(totals, counts.shape),
        "overall share": np.broadcast_to(totals / totals.sum(), counts.shape),
        "selection rate": rates,
        "highest rate": is_top,
        "impact ratio": rates / top_rate,
        "impact ratio low": np.where(is_top, 1, low),
        "impact ratio high": np.where(is_top, 1, high),
        "fewest permitted": fewest,
        "most permitted": most,
        "too few": too_few,
        "effective rows": rows,
    }
    return pd.DataFrame(
        {
            "cluster": pd.Series(outcomes).to_numpy().repeat(len(groups)),
            "group": np.tile(groups, len(outcomes)),
            **{name: values.ravel() for name, values in figures.items()},
        }
    )
