"""An audit's figures, in words, in a terminal and as a page."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skfair._utils._public import public
from skfair.inspection import _html
from skfair.inspection._style import display_name

_MOST_FINDINGS = 10
_MEANINGS = {
    "balance": "smallest group count over largest, in the worst cluster",
    "best possible balance": "that of the data as a whole",
    "proportional balance": "1 when every cluster has the overall shares",
    "KL error": "0 when every cluster has the overall shares",
    "MNCE": "0 when a cluster holds one group, 1 at the overall shares",
    "largest violation": "rows by which a cluster misses its bounds",
    "normalised FFD": "1.41 for equal, identical groups; more if apart or unequal",
    "identifiability": "a probe's held-out AUC for the group; 0.5 is chance",
    "extra cost if fair": "more k-means cost once rows move to meet the bounds",
    "rows moved if fair": "the rows that those moves take to another cluster",
}
_LEGEND = "High and low mark shares outside their bounds by more than chance."


@public("skfair.inspection")
@dataclass(frozen=True, eq=False, repr=False)
class AuditReport:
    """The result of :func:`audit`. Print it, show it in a notebook, or :meth:`save` it.

    Attributes
    ----------
    summary : dict
        The overall figures. The cost of fairness is among them when the bounds are
        missed, there is no noise, and clusters x groups is at most 1,000.
    clusters, groups : DataFrame
        One row for each.
    cells : DataFrame
        One row for each group in each cluster: its count, its share, the ratio to its
        overall share, the corrected p-value, and whether it is "beyond chance" and
        "out of bounds".
    delta, alpha : float
    """

    summary: dict[str, float]
    clusters: pd.DataFrame
    groups: pd.DataFrame
    cells: pd.DataFrame
    delta: float
    alpha: float

    @property
    def findings(self) -> list[str]:
        """A sentence for each cell out of bounds and beyond chance, worst first."""
        cells = self.cells[self._skewed]
        overall = np.tile(self.groups["share"], len(self.clusters))[cells.index]
        order = np.argsort(
            -np.abs(np.log(cells["ratio"].to_numpy().clip(1e-9))), kind="stable"
        )
        rows = zip(
            cells["cluster"], cells["group"], cells["share"], overall, strict=True
        )
        sentences = [
            f"Cluster {cluster!r} {'over' if share > usual else 'under'}-represents "
            f"{group!r}: {share:.1%} of its rows, against {usual:.1%} overall."
            for cluster, group, share, usual in rows
        ]
        return [sentences[position] for position in order]

    @property
    def verdict(self) -> str:
        """The answer in a sentence."""
        bounds = f"the bounds of delta={self.delta:g}"
        if len(self.groups) == 1:
            return "There is only one group, so there is nothing to compare."
        if self._skewed.any():
            n_skewed = self.cells[self._skewed]["cluster"].nunique()
            return (
                f"In {n_skewed} of {len(self.clusters)} clusters a group's share is "
                f"outside {bounds}, by more than chance explains."
            )
        if self.cells["out of bounds"].any():
            return f"Some shares are outside {bounds}, but chance could explain each."
        return f"Every group's share of every cluster is within {bounds}."

    def to_html(self) -> str:
        """Return the report as an HTML fragment, with its style and no script."""
        shares = _html.table(
            self._shares(), "shares", _LEGEND, self.cells["ratio"].to_numpy()
        )
        sections = {
            "Overall": _html.table(self._overall(), "meanings"),
            "Each group's share of each cluster": shares,
            "Clusters": _html.table(_as_text(self.clusters)),
            "Groups": _html.table(_as_text(self.groups)),
        }
        return _html.fragment(
            self._sizes(), self.verdict, self._top_findings(), sections
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one self-contained HTML page."""
        Path(path).write_text(_html.page(self.to_html()), encoding="utf-8")

    def __repr__(self) -> str:
        overall = "\n".join(
            f"{name:<22}{value:>8}  {meaning}"
            for name, value, meaning in self._overall().itertuples()
        )
        tables = self._shares(), _as_text(self.clusters), _as_text(self.groups)
        shares, clusters, groups = (
            table.to_string(line_width=100, max_rows=60) for table in tables
        )
        lines = [self.verdict, *(f"- {line}" for line in self._top_findings())]
        parts = [f"Fairness audit: {self._sizes()}", "\n".join(lines), overall]
        return "\n\n".join([*parts, f"{_LEGEND}\n{shares}", clusters, groups])

    def _repr_html_(self) -> str:
        return self.to_html()

    @property
    def _skewed(self) -> pd.Series:
        return self.cells["beyond chance"] & self.cells["out of bounds"]

    def _sizes(self) -> str:
        n_rows = self.groups["rows"].sum()
        n_noise = n_rows - self.clusters["rows"].sum()
        noise = f" ({n_noise:,} of them noise)" if n_noise else ""
        n_clusters, n_groups = len(self.clusters), len(self.groups)
        return f"{n_rows:,} rows{noise}, {n_clusters:,} clusters, {n_groups:,} groups"

    def _top_findings(self) -> list[str]:
        findings = self.findings
        n_more = len(findings) - _MOST_FINDINGS
        return findings[:_MOST_FINDINGS] + [
            f"{n_more:,} more are marked in the table."
        ] * (n_more > 0)

    def _overall(self) -> pd.DataFrame:
        rows = {
            name: (_format(value, name.endswith("if fair")), _MEANINGS[name])
            for name, value in self.summary.items()
        }
        return pd.DataFrame.from_dict(rows, "index", columns=["value", "meaning"])

    def _shares(self) -> pd.DataFrame:
        marks = np.where(
            self._skewed, np.where(self.cells["ratio"] > 1, "high ", "low "), ""
        )
        shares = marks + self.cells["share"].map("{:.1%}".format).to_numpy(str)
        rows = [
            *shares.reshape(len(self.clusters), -1),
            self.groups["share"].map("{:.1%}".format).to_numpy(),
        ]
        index = pd.Index(
            [*map(display_name, self.clusters.index), "all rows"], name="cluster"
        )
        return pd.DataFrame(rows, index, list(map(display_name, self.groups.index)))


def _format(value: Any, is_share: bool) -> str:
    if is_share:
        return f"{value:.1%}"
    return (
        f"{value:,.0f}"
        if abs(value) >= 100 or isinstance(value, int)
        else f"{value:.3g}"
    )


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    columns = {
        name: [_format(value, name in ("share", "noise")) for value in column.tolist()]
        for name, column in table.items()
    }
    return pd.DataFrame(
        columns, pd.Index(map(display_name, table.index), name=table.index.name)
    )
