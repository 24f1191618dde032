"""What an audit found, before it is put into words."""

from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Figures:
    """The fields of an `AuditReport`, which describes them, and its status."""

    summary: dict[str, float]
    clusters: pd.DataFrame
    groups: pd.DataFrame
    cells: pd.DataFrame
    delta: float | str
    alpha: float
    columns: tuple[Any, ...]
    by_column: dict[Any, pd.DataFrame]
    overall_p_value: float
    n_samples: int = 0
    n_unknown: int = 0
    weighted: bool = False
    expected: bool = False

    @property
    def status(self) -> Literal["pass", "fail", "inconclusive"]:
        """The answer in a word."""
        cells = self._all_cells
        if cells["beyond chance"].any() or self.overall_p_value < self.alpha:
            return "fail"
        return "inconclusive" if cells["out of bounds"].any() else "pass"

    @property
    def _all_cells(self) -> pd.DataFrame:
        return pd.concat([self.cells, *self.by_column.values()])
