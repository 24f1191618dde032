"""The audit's page. All text is escaped here."""

from html import escape

import numpy as np
import pandas as pd

from skfair._utils._typing import Array

_STYLE = """
.skfair {font: 15px/1.45 system-ui, sans-serif; color: #1b1b1b; background: #fff;
  max-width: 70rem; margin: auto; padding: 1rem; overflow-wrap: anywhere}
.skfair h2 {font-size: 1.15rem; margin: 1.6rem 0 .4rem}
.skfair .verdict {font-size: 1.1rem; padding: .7rem 1rem; background: #f1f3f5;
  border-left: 4px solid #0072b2}
.skfair .scroll {overflow-x: auto}
.skfair table {border-collapse: collapse; font-variant-numeric: tabular-nums}
.skfair th, .skfair td {padding: .25rem .6rem; border-bottom: 1px solid #ddd;
  text-align: right; overflow-wrap: normal}
.skfair th:first-child, .skfair .meanings tr > :last-child {text-align: left}
.skfair .shares td {white-space: nowrap}
"""


def fragment(
    sizes: str, verdict: str, findings: list[str], sections: dict[str, str]
) -> str:
    """The report's body, from its text and the HTML of each section."""
    items = "".join(f"<li>{escape(line)}</li>" for line in findings)
    body = "".join(
        f"<h2>{escape(title)}</h2>{html}" for title, html in sections.items()
    )
    return (
        f'<div class="skfair"><style>{_STYLE}</style><h1>Fairness audit</h1>'
        f'<p>{escape(sizes)}</p><p class="verdict">{escape(verdict)}</p>'
        f"<ul>{items}</ul>{body}</div>"
    )


def page(body: str) -> str:
    """A whole document around `body`."""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Fairness audit</title>{body}</html>"
    )


def table(
    text: pd.DataFrame, kind: str = "", note: str = "", ratios: Array | None = None
) -> str:
    """A table of strings, whose cells are tinted by `ratios` to the overall share."""
    tints = np.zeros(text.shape)
    if ratios is not None:
        tints.flat[: len(ratios)] = np.log2(ratios.clip(0.25, 4)) / 2
    rows = [
        "".join(f"<th>{escape(name or '')}</th>" for name in [text.index.name, *text])
    ]
    for (name, *cells), row in zip(text.itertuples(), tints, strict=True):
        rows.append(f"<th>{escape(name)}</th>{''.join(map(_cell, cells, row))}")
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    intro = f"<p>{escape(note)}</p>" if note else ""
    return f'{intro}<div class="scroll"><table class="{kind}">{body}</table></div>'


def _cell(text: str, tint: float) -> str:
    color = "230,159,0" if tint > 0 else "86,180,233"
    style = f' style="background: rgba({color},{abs(tint):.2f})"' if tint else ""
    return f"<td{style}>{escape(text)}</td>"
