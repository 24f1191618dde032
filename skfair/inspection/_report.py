"""The result of an audit: its figures, its status and its verdict."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from skfair._utils._public import public
from skfair.inspection import _html, _page, _wording
from skfair.inspection._cells import judge


@public("skfair.inspection")
@dataclass(frozen=True, eq=False, repr=False)
class AuditReport:
    """The result of :func:`audit`. Print it, show it in a notebook, or :meth:`save` it.

    Attributes
    ----------
    summary : dict
        The overall figures. Where a bound is missed, "rows moved if fair" is the least
        share of the rows that must move. Given `X` and no noise, "extra cost if fair"
        is the rise in k-means cost when the cheapest rows move. Both come from a sample
        above 50,000 rows, and are left out above 100 clusters or 1,000 cells.
    clusters, groups : DataFrame
        One row for each. With `reference`, "moved" is the share of a group that
        changed cluster.
    cells : DataFrame
        One row for each "group" in each "cluster", and in the noise (-1) if there is
        any. With several columns, the groups are their intersections.

        - "rows" of the "group rows" are there. That is the group's "selection rate",
          and a "share" of the cluster, whose "ratio" to its "overall share" follows.
        - "impact ratio" is the selection rate over that of the cell marked "highest
          rate". "impact ratio low" and "impact ratio high" are its interval, at the
          level ``1 - alpha`` for that cell alone.
        - It is "out of bounds" if its rows are not from "fewest permitted" to "most
          permitted", and "beyond chance" if its corrected "p-value" is under `alpha`.
        - It has "too few" rows to judge if under five are found and expected, and no
          test finds it beyond chance. The highest rate is taken among the others.
    delta : "auto" or float
    alpha : float
    columns : tuple
        The names of the columns of `sensitive_features`, or their positions.
    by_column : dict of DataFrame
        With several columns, a table like `cells` for each on its own.
    overall_p_value : float
        The corrected p-value of all clusters together.
    """

    summary: dict[str, float]
    clusters: pd.DataFrame
    groups: pd.DataFrame
    cells: pd.DataFrame
    delta: float | str
    alpha: float
    columns: tuple[Any, ...]
    by_column: dict[Any, pd.DataFrame]
    overall_p_value: float

    @property
    def status(self) -> Literal["pass", "fail", "inconclusive"]:
        """The answer in a word.

        "pass" if every bound holds, "fail" if a miss is beyond chance in one cell or
        over all, and otherwise "inconclusive".
        """
        cells = self._all_cells
        if cells["beyond chance"].any() or self.overall_p_value < self.alpha:
            return "fail"
        return "inconclusive" if cells["out of bounds"].any() else "pass"

    @property
    def verdict(self) -> str:
        """The answer in a sentence."""
        return _wording.verdict(self)

    @property
    def findings(self) -> list[str]:
        """A sentence for each cell that is out of bounds beyond chance, worst first.

        With several columns, each column's come first, and then the intersections'.
        """
        return [
            f"{title}: {sentence}" if self.by_column else sentence
            for title, cells in _wording.titled_tables(self)
            for sentence in _wording.findings(cells, self.delta)
        ]

    def to_html(self) -> str:
        """Return the report as an HTML fragment, with its style and no script."""
        return _html.fragment(_page.lay_out(self))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one self-contained HTML page."""
        Path(path).write_text(_html.document(self.to_html()), encoding="utf-8")

    def __repr__(self) -> str:
        return _page.lay_out(self).to_text()

    def _repr_html_(self) -> str:
        return self.to_html()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state if "by_column" in state else _from_0_1_0(state))

    @property
    def _all_cells(self) -> pd.DataFrame:
        return pd.concat([self.cells, *self.by_column.values()])


def _from_0_1_0(state: dict[str, Any]) -> dict[str, Any]:
    """Judge the stored counts anew, and drop the figures that were not a repair's."""
    clusters, groups = (state[key].index.to_numpy() for key in ("clusters", "groups"))
    counts = state["cells"]["rows"].to_numpy().reshape(len(clusters), -1)
    counts = np.vstack([counts, state["groups"]["rows"].to_numpy() - counts.sum(0)])
    columns = tuple(range(len(groups[0]) if isinstance(groups[0], tuple) else 1))
    found = judge(counts, clusters, groups, columns, state["delta"], state["alpha"])
    summary = {k: v for k, v in state["summary"].items() if not k.endswith("if fair")}
    return state | found._asdict() | {"columns": columns, "summary": summary}
