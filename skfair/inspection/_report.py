"""The result of an audit: its figures, its status and its verdict."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from skfair._utils._public import public
from skfair.inspection import _html, _page, _wording
from skfair.inspection._cells import judge
from skfair.inspection._figures import Figures


@public("skfair.inspection")
class AuditReport(Figures):
    """The result of :func:`audit`.

    Print it, show it in a notebook, or :meth:`save` it as a page. With weights or
    probabilities, every number of "rows" is a weighted or an expected count.

    Attributes
    ----------
    status : {"pass", "fail", "inconclusive"}
        "pass" if every bound holds, "fail" if a miss is beyond chance in one cell or
        over all, and otherwise "inconclusive".
    summary : dict
        The overall figures. Where a bound is missed, "rows moved if fair" is the least
        share of the rows that must move. Given `X` and no noise, "extra cost if fair"
        is the rise in k-means cost when the cheapest rows move. Both come from a sample
        above 50,000 rows, and are left out above 100 clusters or 1,000 cells, and for
        probabilities.
    clusters : DataFrame
        The size and the metrics of each cluster.
    groups : DataFrame
        The size of each group and, with `reference`, the share of it that "moved".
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
        - "effective rows" is the number of unweighted rows that would give as much
          evidence. The tests and intervals use it.
        - It has "too few" rows to judge if under five are found and expected, and no
          test finds it beyond chance. The highest rate is taken among the others.
    by_column : dict of DataFrame
        With several columns, a table like `cells` for each on its own.
    overall_p_value : float
        The corrected p-value of all clusters together.
    delta : "auto" or float
        The rule that was checked.
    alpha : float
        The level of the tests.
    columns : tuple
        The names of the columns of `sensitive_features`, or their positions.
    n_samples : int
        The number of rows that were judged, whatever their weights.
    n_unknown : int
        The number of rows that were left out because their group is missing.
    weighted : bool
        Whether the audit had `sample_weight`.
    expected : bool
        Whether the groups were given as probabilities.

    See Also
    --------
    audit : Makes a report.

    Examples
    --------
    Cluster 0 takes 30 of the 50 rows of "a", but only 20 of the 50 of "b". That misses
    the four-fifths rule, but in so few rows it could be chance:

    >>> from skfair.inspection import audit
    >>> groups = ["a"] * 30 + ["b"] * 50 + ["a"] * 20
    >>> report = audit(None, [0] * 50 + [1] * 50, sensitive_features=groups)
    >>> report.status
    'inconclusive'
    >>> report.cells[["cluster", "group", "selection rate", "out of bounds"]].head(2)
       cluster group  selection rate  out of bounds
    0        0     a             0.6          False
    1        0     b             0.4           True
    """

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
        """Render the report for a web page.

        Returns
        -------
        str
            An HTML fragment, with its style and no script.
        """
        return _html.fragment(_page.lay_out(self))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one self-contained HTML page.

        Parameters
        ----------
        path : str or path-like
            The file to write.
        """
        Path(path).write_text(_html.document(self.to_html()), encoding="utf-8")

    def __repr__(self) -> str:
        return _page.lay_out(self).to_text()

    def _repr_html_(self) -> str:
        return self.to_html()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state if "by_column" in state else _from_0_1_0(state))


def _from_0_1_0(state: dict[str, Any]) -> dict[str, Any]:
    """Judge the stored counts anew, and drop the figures that were not a repair's."""
    clusters, groups = (state[key].index.to_numpy() for key in ("clusters", "groups"))
    counts = state["cells"]["rows"].to_numpy().reshape(len(clusters), -1)
    counts = np.vstack([counts, state["groups"]["rows"].to_numpy() - counts.sum(0)])
    columns = tuple(range(len(groups[0]) if isinstance(groups[0], tuple) else 1))
    found = judge(counts, clusters, groups, columns, state["delta"], state["alpha"])
    summary = {k: v for k, v in state["summary"].items() if not k.endswith("if fair")}
    added = {"columns": columns, "summary": summary, "n_samples": int(counts.sum())}
    return state | found._asdict() | added
