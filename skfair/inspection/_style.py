"""Colours, markers and labels that the plots and the report share."""

from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import Any

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLORS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#444444"]
_MARKERS = "o^sDvP"
_LONGEST_LABEL = 28
#: Text properties under which dollar signs and backslashes are not mathematics.
PLAIN_TEXT = {"parse_math": False, "usetex": False}


def look(position: int) -> dict[str, str]:
    """A colour and a marker; the first 42 pairs all differ."""
    return {"color": _COLORS[position % 7], "marker": _MARKERS[position % 6]}


def display_name(label: Any) -> str:
    """A group or cluster as one line of text, with control characters spelt out."""
    text = " / ".join(map(str, label)) if isinstance(label, tuple) else str(label)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def short_names(labels: Iterable[Any]) -> list[str]:
    """Names that fit beside an axis; a long one loses its middle."""
    half = _LONGEST_LABEL // 2
    names = map(display_name, labels)
    return [
        n if len(n) <= _LONGEST_LABEL else f"{n[:half]}…{n[1 - half :]}" for n in names
    ]


def add_legend(
    ax: Any, handles: Sequence[Any], names: Sequence[str], **options: Any
) -> None:
    """Put a legend beside `ax`, with `names` exactly as they are."""
    # Set afterwards, because matplotlib drops labels that start with an underscore.
    legend = ax.legend(
        handles, ["name"] * len(names), loc="upper left", bbox_to_anchor=(1, 1),
        frameon=False, ncols=1 + (len(names) - 1) // 20, **options,
    )  # fmt: skip
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN_TEXT)


def pyplot() -> ModuleType:
    """Import pyplot, or say how to get it."""
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "Plots need the 'plot' extra: pip install matplotlib."
        ) from error
    return pyplot


def make_axes(ax: Any, width: float, height: float, n_columns: int = 1) -> Any:
    """Return `ax`, or new axes of this size in inches."""
    if ax is not None:
        return ax
    return pyplot().subplots(
        1, n_columns, figsize=(width, height), layout="constrained"
    )[1]
