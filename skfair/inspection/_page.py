"""What the audit's page says, in order, for both the browser and the terminal."""

import math
import textwrap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skfair import __version__
from skfair.inspection import _wording
from skfair.inspection._cells import FEWEST_ROWS, NOISE
from skfair.inspection._figures import Figures
from skfair.inspection._rates import TOLERANCE
from skfair.inspection._style import display_name
from skfair.inspection._wording import percent, two_places

_MOST_FINDINGS, _WIDTH = 3, 100
#: The coloured results of a cell; the other is "within".
KEY = {
    "fail": "outside the permitted rows, by more than chance explains",
    "unclear": "outside them, but chance could explain it",
    "too few": f"under {FEWEST_ROWS} rows found and expected: too small to judge",
}
_REPAIR = {
    "rows moved if fair": "the fewest that must change cluster, to a row in each cell",
    "extra cost if fair": "the rise in k-means cost when the cheapest rows move",
}
_RESEARCH = {
    "impact ratio": "lowest selection rate over highest, in the worst cluster",
    "balance": "smallest group count over largest, in the worst cluster",
    "best possible balance": "that of the data as a whole",
    "proportional balance": "1 when every cluster has the overall shares",
    "KL error": "0 when every cluster has the overall shares",
    "MNCE": "0 when a cluster holds one group, 1 at the overall shares",
    "largest violation": "rows by which a cluster misses its bounds",
    "normalised FFD": "1.41 for equal, identical groups; more if apart or unequal",
    "identifiability": "a probe's held-out AUC for the group; 0.5 is chance",
}
_SHARES = {"share", "noise", "moved", "rows moved if fair", "extra cost if fair"}
_ON_NOISE = "Noise, the rows left in no cluster, is judged like a cluster."
_ON_WEIGHTS = (
    "Rows are counted by their weights, but the tests, the intervals and the mark 'too "
    "few' rest on the rows that were sampled. Uneven weights make them less certain, "
    "and large weights make them no more so."
)
_ON_PROBABILITIES = (
    "The groups are probabilities, so rows are expected counts. These understate a gap "
    "between the true groups where the clusters follow the group more closely than the "
    "probabilities do, so a pass is not proof that the true groups keep the rule."
)


class Section(NamedTuple):
    """A heading, then paragraphs, then tables of strings."""

    title: str
    notes: list[str]
    tables: list[pd.DataFrame]


class Page(NamedTuple):
    """The opening lines, and the sections."""

    sizes: str
    rule: str
    status: str
    verdict: str
    sections: list[Section]

    def to_text(self) -> str:
        """The page for a terminal, with the middle of long tables left out."""
        key = "; ".join(f"{mark}: {meaning}" for mark, meaning in KEY.items())
        parts = [
            f"Fairness audit: {self.sizes}",
            textwrap.fill(self.rule, _WIDTH),
            f"{self.status.upper()}. {self.verdict}",
            textwrap.fill(f"Key. {key}.", _WIDTH),
        ]
        for title, notes, tables in self.sections:
            lines = [textwrap.fill(note, _WIDTH) for note in notes]
            parts.append("\n".join([title, "-" * len(title), *lines]))
            parts += [table.to_string(index=False, max_rows=60) for table in tables]
        return "\n\n".join(parts)


def lay_out(report: Figures) -> Page:
    """The rule and the verdict, the rates, the remedies, and research measures last."""
    sections = [
        Section(
            title, _top_findings(cells, report.delta), [_rates(cells, report.alpha)]
        )
        for title, cells in _wording.titled_tables(report)
    ]
    if "moved" in report.groups:
        sections.append(_who_was_moved(report))
    if "rows moved if fair" in report.summary:
        sections.append(Section("Meeting the rule", [], [_figures(report, _REPAIR)]))
    sections += [_method(report), _research(report)]
    rule = _wording.rule(report.delta)
    return Page(_sizes(report), rule, report.status, _wording.verdict(report), sections)


def _sizes(report: Figures) -> str:
    rows, cells = f"{report.n_samples:,} rows", report.cells
    if report.weighted:
        rows += f" that stand for {_count(cells['rows'].sum())}"
    if n_noise := cells["rows"][cells["cluster"] == NOISE].sum():
        rows += f" ({_count(n_noise)} of them noise)"
    sizes = f"{rows}, {len(report.clusters):,} clusters, {len(report.groups):,} groups"
    if report.n_unknown:
        sizes += f"; {report.n_unknown:,} rows of unknown group are left out"
        sizes += ", except from the columns that they have" if report.by_column else ""
    return sizes


def _count(rows: float) -> str:
    """Three digits, or the whole part: weighted and expected rows have fractions."""
    return f"{rows:,.0f}" if rows >= 100 else f"{rows:.3g}"


def _top_findings(cells: pd.DataFrame, delta: float | str) -> list[str]:
    findings = _wording.findings(cells, delta)
    n_more = len(findings) - _MOST_FINDINGS
    more = [f"The table marks {n_more:,} more."] if n_more > 0 else []
    return findings[:_MOST_FINDINGS] + more


def _rates(cells: pd.DataFrame, alpha: float) -> pd.DataFrame:
    header = [
        "cluster", "group", "rows", "out of", "selection rate", "impact ratio",
        f"{100 * (1 - alpha):g}% interval", "permitted rows", "result",
    ]  # fmt: skip
    return pd.DataFrame(map(_rate_row, cells.to_dict("records")), columns=header)


def _rate_row(cell: dict[Any, Any]) -> list[str]:
    ratio, low = two_places(cell["impact ratio"]), two_places(cell["impact ratio low"])
    high = two_places(cell["impact ratio high"], math.ceil)
    interval = "highest rate" if cell["highest rate"] else f"{low} to {high}"
    return [
        "noise" if cell["cluster"] == NOISE else display_name(cell["cluster"]),
        display_name(cell["group"]),
        _count(cell["rows"]),
        _count(cell["group rows"]),
        percent(cell["selection rate"]),
        *(["", ""] if cell["too few"] else [ratio, interval]),
        _permitted(cell),
        _mark(cell),
    ]


def _permitted(cell: dict[Any, Any]) -> str:
    fewest, most = cell["fewest permitted"], cell["most permitted"]
    if isinstance(cell["rows"], float):  # weighted or expected
        return f"{_count(fewest)} to {_count(most)}"
    low, high = math.ceil(fewest - TOLERANCE), math.floor(most + TOLERANCE)
    if low > high:  # no whole number lies between them
        return f"{fewest:,.2f} to {most:,.2f}"
    return f"{low:,} to {high:,}" if low < high else f"{low:,}"


def _mark(cell: dict[Any, Any]) -> str:
    if cell["beyond chance"]:
        return "fail"
    if cell["too few"]:
        return "too few"
    return "unclear" if cell["out of bounds"] else "within"


def _who_was_moved(report: Figures) -> Section:
    rows = report.groups["rows"]
    counts = pd.DataFrame({"rows": rows, "moved": report.groups["moved"] * rows})
    names, tables = _wording.column_names(report.columns), []
    for position, name in enumerate(names if report.by_column else []):
        values = np.array([group[position] for group in counts.index], object)
        tables.append((name, counts.groupby(values).sum()))
    tables.append((" and ".join(names), counts))
    n_moved = counts["moved"].sum()
    note = (
        f"{_count(n_moved)} rows ({percent(n_moved / rows.sum())}) are in another "
        "cluster than under the reference labels. Clusters are matched by the rows "
        "that they have in common, not by name."
    )
    return Section("Who was moved", [note], [_moves(*table) for table in tables])


def _moves(name: str, counts: pd.DataFrame) -> pd.DataFrame:
    rows = [
        [display_name(group), _count(n_moved), _count(n), percent(n_moved / n)]
        for group, n, n_moved in counts.itertuples()
    ]
    return pd.DataFrame(rows, columns=[name, "rows moved", "out of", "share moved"])


def _method(report: Figures) -> Section:
    p_value = report.overall_p_value
    notes = [
        "Each cell is tested against its bound, and all clusters are tested together "
        f"(p {'< 0.001' if p_value < 0.001 else f'= {p_value:.3f}'}). If the rows are "
        "a random sample from a population that keeps the rule, the chance that any "
        f"test fails is at most {100 * report.alpha:g}%. A miss of less than one row "
        "never fails. Inconclusive is not a pass: more rows may settle it.",
        "Each interval is for its cell alone, while the results allow for the number "
        "of tests, so a cell can be unclear although its interval is under the bound. "
        "Ratios are rounded down, and intervals outwards. The highest rate is taken "
        "among the cells that are large enough to judge, and the permitted rows of the "
        "four-fifths rule take it as given.",
        f"Made by skfair {__version__}. This is a statistical check, and not a legal "
        "finding.",
    ]
    notes[1:1] = [
        note
        for note, applies in [
            (_ON_NOISE, "noise" in report.groups),
            (_ON_WEIGHTS, report.weighted),
            (_ON_PROBABILITIES, report.expected),
        ]
        if applies
    ]
    return Section("Method", notes, [])


def _research(report: Figures) -> Section:
    note = (
        "These do not decide the result. They count every cell, however small, so one "
        "empty cell can make them 0 or undefined."
    )
    groups = report.groups.drop(columns="moved", errors="ignore")
    tables = [_figures(report, _RESEARCH), _as_text(report.clusters), _as_text(groups)]
    return Section("Research measures", [note], tables)


def _figures(report: Figures, meanings: dict[str, str]) -> pd.DataFrame:
    rows = [
        [name, _format(name, report.summary[name]), meaning]
        for name, meaning in meanings.items()
        if name in report.summary
    ]
    return pd.DataFrame(rows, columns=["measure", "value", "meaning"])


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    text = {table.index.name: list(map(display_name, table.index))}
    for name, column in table.items():
        text[name] = [_format(name, value) for value in column.tolist()]
    return pd.DataFrame(text)


def _format(name: Any, value: float) -> str:
    if name in _SHARES:
        return percent(value)
    if not math.isfinite(value):
        return "undefined"
    return _count(value)
