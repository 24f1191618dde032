"""An audit in sentences."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from skfair.inspection._cells import NOISE
from skfair.inspection._figures import Figures
from skfair.inspection._style import display_name


def rule(delta: float | str) -> str:
    """The bounds, for a reader who knows no statistics."""
    terms = (
        "A group's selection rate is the share of its rows that a cluster holds. Its "
        "impact ratio is that rate over the highest rate of any group in that cluster."
    )
    if isinstance(delta, str):
        return (
            "The four-fifths rule: every cluster must take each group at no less than "
            f"four-fifths (0.80) of the rate at which it takes any other. {terms}"
        )
    return (
        f"The rule (delta={delta:g}): each group's share of every cluster must be from "
        f"{1 - delta:.3g} to {1 / (1 - delta):.3g} times its share of all rows. This "
        f"is not the four-fifths rule, and impact ratios are for information. {terms}"
    )


def verdict(report: Figures) -> str:
    """The reason for the report's status."""
    name = (
        "the four-fifths rule" if report.delta == "auto" else f"delta={report.delta:g}"
    )
    bounds, cells = f"the bounds of {name}", report._all_cells
    if len(report.groups) == 1:
        return "There is only one group, so there is nothing to compare."
    if report.status == "pass":
        return f"Every group's share of every cluster is within {bounds}."
    if failed := set(cells["cluster"][cells["beyond chance"]]):
        n_clusters = len(failed - {NOISE})
        places = [f"{n_clusters:,} of {len(report.clusters):,} clusters"] * bool(
            n_clusters
        )
        places += ["the noise"] * (NOISE in failed)
        return (
            f"In {' and in '.join(places)} a group's share is outside {bounds}, by "
            "more than chance explains."
        )
    if report.status == "fail":
        return (
            f"Taken together, the clusters are outside {bounds} by more than chance "
            "explains, though no one cell shows it alone."
        )
    if cells["too few"][cells["out of bounds"]].all():
        return f"Only cells with too few rows to judge are outside {bounds}."
    if not report.weighted and report.summary["largest violation"] < 1:
        return f"Some shares are outside {bounds}, by less than one row in each cell."
    return f"Some shares are outside {bounds}, but chance could explain each."


def findings(cells: pd.DataFrame, delta: float | str) -> list[str]:
    """A sentence for each of `cells` that is beyond chance, worst first."""
    highest = cells[cells["highest rate"]].to_dict("records")
    top = {cell["cluster"]: cell for cell in highest}
    cells = cells[cells["beyond chance"]]
    ratios = cells["impact ratio" if delta == "auto" else "ratio"].to_numpy()
    order = np.argsort(-np.abs(np.log(ratios.clip(1e-9))), kind="stable")
    return [
        _rate_finding(cell, top[cell["cluster"]])
        if delta == "auto"
        else _share_finding(cell)
        for cell in cells.iloc[order].to_dict("records")
    ]


def titled_tables(report: Figures) -> list[tuple[str, pd.DataFrame]]:
    """Each column's cells, and then those of the intersections."""
    names = column_names(report.columns)
    tables = [*report.by_column.values(), report.cells]
    titles = [*names, " and ".join(names)] if report.by_column else names
    return [(f"By {title}", cells) for title, cells in zip(titles, tables, strict=True)]


def column_names(columns: tuple[Any, ...]) -> list[str]:
    """What to call each column, which may have only a position."""
    if columns == (0,):
        return ["group"]
    return [display_name(c) if isinstance(c, str) else f"column {c}" for c in columns]


def percent(share: float) -> str:
    """A percentage to three digits, so that a reader can check a ratio of two."""
    decimals = 1 - math.floor(math.log10(10 * share)) if 0 < share < 0.1 else 1
    return f"{share:.{decimals}%}"


def two_places(ratio: float, rounding: Callable[[float], int] = math.floor) -> str:
    """A ratio, by default rounded down so that one under 0.8 never reads as 0.80."""
    return f"{rounding(round(100 * ratio, 9)) / 100:.2f}"


def _rate_finding(cell: dict[Any, Any], top: dict[Any, Any]) -> str:
    low, high = (
        f"{percent(one['selection rate'])} of {_quote(one['group'])}"
        for one in (cell, top)
    )
    ratio = f"an impact ratio of {two_places(cell['impact ratio'])}"
    if cell["cluster"] == NOISE:  # the group that is left out is the one harmed
        return f"The noise holds {high} and {low}: {ratio}."
    return f"Cluster {_quote(cell['cluster'])} holds {low} and {high}: {ratio}."


def _share_finding(cell: dict[Any, Any]) -> str:
    is_noise = cell["cluster"] == NOISE
    return (
        f"{'The noise' if is_noise else 'Cluster ' + _quote(cell['cluster'])} "
        f"{'over' if cell['ratio'] > 1 else 'under'}-represents {_quote(cell['group'])}"
        f": {percent(cell['share'])} of its rows, against "
        f"{percent(cell['overall share'])} overall."
    )


def _quote(label: Any) -> str:
    name = display_name(label)
    return f"'{name}'" if isinstance(label, str | tuple) else name
