"""The audit's page as HTML. All text is escaped here."""

from html import escape
from itertools import groupby

import pandas as pd

from skfair.inspection._page import KEY, Page

_STYLE = """
.skfair {font: 15px/1.45 system-ui, sans-serif; color: #1b1b1b; background: #fff;
  max-width: 60rem; margin: auto; padding: 1rem; overflow-wrap: anywhere;
  print-color-adjust: exact}
.skfair h1 {font-size: 1.7em; margin: 0}
.skfair h2 {font-size: 1.2em; margin: 1.6em 0 .4em; break-after: avoid}
.skfair p {margin: .5em 0}
.skfair h2 ~ p {margin: .25em 0}
.skfair h2 + p {break-after: avoid}
.skfair .verdict {font-size: 1.1em; padding: .7em 1em; border-left: 4px solid #1b1b1b}
.skfair .verdict strong {text-transform: uppercase}
.skfair .key {list-style: none; padding: 0; font-size: .9em}
.skfair .key span {display: inline-block; width: 5em; margin: 1px .5em 1px 0;
  text-align: center}
.skfair .scroll {overflow-x: auto; margin: .6em 0 1em}
.skfair table {border-collapse: collapse; font-variant-numeric: tabular-nums}
.skfair th, .skfair td {padding: .15em .6em; text-align: right; overflow-wrap: normal}
.skfair th {vertical-align: bottom; border-bottom: 2px solid #555}
.skfair td {white-space: nowrap; vertical-align: top}
.skfair .words {text-align: left}
.skfair td.words {white-space: normal}
.skfair tbody {border-bottom: 1px solid #bbb; break-inside: avoid}
.skfair .pass {background: #d5eee4}
.skfair .fail {background: #f7c6ae}
.skfair tr.fail {font-weight: 600}
.skfair .unclear, .skfair .inconclusive {background: #fdf3cd}
.skfair .too-few {background: #f0f0f0; color: #555}
@media print {
  .skfair {font-size: 9.5pt; max-width: none; padding: 0}
  .skfair .scroll {overflow: visible}
  .skfair table {font-size: 8pt}
  .skfair th, .skfair td {padding: .1em .4em}
  .skfair td.words {overflow-wrap: anywhere}
  .skfair td.words + td.words {min-width: 9em}
}
"""
_PAGE_STYLE = """
@page {margin: 16mm;
  @bottom-right {content: "Page " counter(page) " of " counter(pages);
    font: 8pt system-ui, sans-serif}}
"""
_TITLE = "Fairness audit"


def fragment(page: Page) -> str:
    """The report's body, with its style."""
    key = "".join(
        f'<li><span class="{_class(mark)}">{mark}</span> {meaning}</li>'
        for mark, meaning in KEY.items()
    )
    sections = "".join(
        f"<h2>{escape(title)}</h2>"
        + "".join(f"<p>{escape(note)}</p>" for note in notes)
        + "".join(map(_table, tables))
        for title, notes, tables in page.sections
    )
    return (
        f'<div class="skfair"><style>{_STYLE}</style><h1>{_TITLE}</h1>'
        f"<p>{escape(page.sizes)}</p><p>{escape(page.rule)}</p>"
        f'<p class="verdict {page.status}"><strong>{page.status}.</strong> '
        f'{escape(page.verdict)}</p><ul class="key">{key}</ul>{sections}</div>'
    )


def document(body: str) -> str:
    """A whole document around `body`."""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{_TITLE}</title><style>{_PAGE_STYLE}</style>{body}</html>"
    )


def _table(text: pd.DataFrame) -> str:
    """Rows with the same first value stay together; a last "result" colours a row."""
    kinds = [
        ' class="words"' if position == 0 or name in ("group", "meaning") else ""
        for position, name in enumerate(text.columns)
    ]

    def row(values: list[str], tag: str) -> str:
        is_marked = text.columns[-1] == "result" and values[-1] in KEY
        cells = "".join(
            f"<{tag}{kind}>{escape(value)}</{tag}>"
            for kind, value in zip(kinds, values, strict=True)
        )
        opening = f'<tr class="{_class(values[-1])}">' if is_marked else "<tr>"
        return f"{opening}{cells}</tr>"

    head = row([name[:1].upper() + name[1:] for name in text.columns], "th")
    bodies = "".join(
        f"<tbody>{''.join(row(values, 'td') for values in block)}</tbody>"
        for _, block in groupby(text.to_numpy().tolist(), lambda values: values[0])
    )
    return f'<div class="scroll"><table><thead>{head}</thead>{bodies}</table></div>'


def _class(mark: str) -> str:
    return mark.replace(" ", "-")
