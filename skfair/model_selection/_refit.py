"""A rule for picking the winner of a multi-metric search."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from skfair._data._labels import name_some
from skfair._utils._public import public


@public("skfair.model_selection")
@dataclass(frozen=True)
class BestFairEnough:
    """A ``refit`` rule: the best quality among the candidates that are fair enough.

    If none is, the search raises an error rather than return an unfair model.

    Parameters
    ----------
    quality, fairness : str
        Two keys of the search's ``scoring``.
    at_least : float
        The least mean test score under `fairness`. Scorers of a loss are negative.

    See Also
    --------
    tradeoff_curve : Cost against fairness along one parameter, with no folds.

    Examples
    --------
    Pass it to a search as ``refit=rule``. Here the first candidate is the cheapest, but
    is not fair enough, so the second wins:

    >>> from skfair.model_selection import BestFairEnough
    >>> rule = BestFairEnough(quality="cost", fairness="balance", at_least=0.4)
    >>> rule({"mean_test_cost": [-1, -2, -3], "mean_test_balance": [0.1, 0.4, 0.5]})
    1
    """

    quality: str
    fairness: str
    at_least: float

    def __call__(self, results: Mapping[str, Any]) -> int:
        """Return the index of the winner in ``cv_results_``."""
        prefix = "mean_test_"
        names = [key.removeprefix(prefix) for key in results if key.startswith(prefix)]
        for name in self.quality, self.fairness:
            if name not in names:
                raise ValueError(f"scoring has no {name!r}; it has {name_some(names)}.")
        quality, fairness = (
            np.asarray(results[prefix + name], float)
            for name in (self.quality, self.fairness)
        )
        eligible = np.flatnonzero((fairness >= self.at_least) & np.isfinite(quality))
        if not len(eligible):
            raise ValueError(
                f"No candidate has {self.fairness} of at least {self.at_least:g} and a "
                f"finite {self.quality}; the fairest has {np.fmax.reduce(fairness):g}."
            )
        return int(eligible[quality[eligible].argmax()])
