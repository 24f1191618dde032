"""Bring rows to the scale that the networks expect, before float32 loses anything."""

from typing import NamedTuple

import numpy as np

from skfair._utils._typing import Array

# Outliers are pulled in to this many standard deviations.
_FARTHEST = 20


class Scaling(NamedTuple):
    """``(X - shift) / scale``, clipped to plus or minus `reach`."""

    shift: Array
    scale: Array
    reach: float

    @classmethod
    def identity(cls) -> "Scaling":
        """No change: a user's encoder gets the values that it was made for."""
        return cls(np.zeros(1), np.ones(1), np.inf)

    @classmethod
    def of_pixels(cls, X: Array) -> "Scaling":
        """Map the darkest pixel to 0 and the brightest to 1."""
        low, high = float(X.min()), float(X.max())
        return cls(np.full(1, low), np.full(1, high - low or 1.0), _FARTHEST)

    @classmethod
    def of_columns(cls, X: Array) -> "Scaling":
        """Centre the columns, and standardise them if their units plainly differ.

        Embeddings and spectra lose by standardising, so that is done only when one
        column would swamp the rest. A column of two values gets a gap of at most one
        typical spread: standardised, a rare category would weigh as much as age.
        """
        least, most = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
        low, high = np.quantile(X, [0.001, 0.999], axis=0, method="nearest")
        low, high = np.where(low < high, [low, high], [least, most]).astype(X.dtype)
        bulk = X.clip(low, high)
        shift = bulk.mean(axis=0, dtype=float)
        bulk -= shift.astype(X.dtype)
        spread = np.sqrt(np.einsum("ij,ij->j", bulk, bulk, dtype=float) / len(X))
        graded = ~((least == X) | (most == X)).all(axis=0)
        gap, spreads = np.where(most > least, most - least, 1.0), spread[graded]
        if not graded.any():
            return cls(shift, gap, _FARTHEST)
        typical = np.quantile(spreads, 0.5, method="lower")
        if spreads.max() > max(10 * typical, np.linalg.norm(spreads) / 2):
            return cls(shift, np.where(graded, spread, gap), _FARTHEST)
        unit = np.sqrt(np.square(spreads).mean())
        reach = _FARTHEST * spreads.max() / unit
        return cls(shift, np.where(graded, unit, gap.clip(unit)), float(reach))

    def apply(self, X: Array) -> Array:
        """Return the scaled rows as float32."""
        scaled = np.empty(X.shape, np.float32)
        step = max(1, 2**20 // X.shape[1])
        for start in range(0, len(X), step):
            block = (X[start : start + step] - self.shift) / self.scale
            scaled[start : start + step] = block.clip(-self.reach, self.reach)
        return scaled

    def invert(self, scaled: Array) -> Array:
        """Return rows in the units of the data."""
        return scaled * self.scale + self.shift
