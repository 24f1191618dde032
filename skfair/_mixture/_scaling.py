"""Bring rows to one scale, before float32 loses anything."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from skfair._utils._typing import Array, Matrix

# Outliers are pulled in to this many standard deviations.
_FARTHEST = 20
# Sparse rows with more columns are projected onto this many singular vectors.
MOST_DENSE_COLUMNS = 256


class Scaling(NamedTuple):
    """``(X @ basis - shift) / scale``, clipped to plus or minus `reach`."""

    shift: Array
    scale: Array
    reach: float
    basis: Array | None = None

    @classmethod
    def identity(cls) -> Scaling:
        """No change: a user's encoder gets the values that it was made for."""
        return cls(np.zeros(1), np.ones(1), np.inf)

    @classmethod
    def of_pixels(cls, X: Matrix) -> Scaling:
        """Map the darkest pixel to 0 and the brightest to 1."""
        low, high = float(X.min()), float(X.max())
        return cls(np.full(1, low), np.full(1, high - low or 1.0), _FARTHEST)

    @classmethod
    def of_columns(cls, X: Array) -> Scaling:
        """Centre the columns, and standardise them if their units plainly differ.

        Embeddings and spectra lose by standardising, so that is done only when one
        column would swamp the rest. A flag, which has two values or mostly one, gets a
        gap of at most one typical spread: standardised, a rare category or a capital
        loss would weigh as much as age, and take a cluster for itself.
        """
        least, most = X.min(axis=0), X.max(axis=0)
        low, usual, high = np.quantile(X, [0.001, 0.5, 0.999], axis=0, method="nearest")
        bulk = X.clip(*np.where(low < high, [low, high], [least, most]))
        shift = bulk.mean(axis=0, dtype=float)
        bulk -= shift.astype(X.dtype)
        spread = np.sqrt(np.einsum("ij,ij->j", bulk, bulk, dtype=float) / len(X))
        unusual = (usual != X).mean(axis=0)
        gap = np.hypot(spread, shift - usual) / np.sqrt(unusual.clip(1 / len(X)))
        gap[least == most] = 1

        graded = ~((least == X) | (most == X)).all(axis=0)
        if not graded.any():
            return cls(shift, gap, _FARTHEST)
        # Where most columns are mostly one value, as counts are, none stands out.
        if (varied := graded & (unusual > 0.25)).sum() > graded.sum() / 2:
            graded = varied
        spreads = spread[graded]
        typical = np.quantile(spreads, 0.5, method="lower")
        if spreads.max() > max(10 * typical, np.linalg.norm(spreads) / 2):
            return cls(shift, np.where(graded, spread, gap), _FARTHEST)
        unit = np.sqrt(np.square(spreads).mean())
        reach = _FARTHEST * spreads.max() / unit
        return cls(shift, np.where(graded, unit, gap.clip(unit)), float(reach))

    @classmethod
    def of_sparse(cls, X: Matrix) -> Scaling:
        """Project onto the leading singular vectors, and scale those together."""
        left, values, basis = randomized_svd(
            X.astype(np.float64), MOST_DENSE_COLUMNS, n_iter=3, random_state=0
        )
        unit = np.sqrt(np.mean(left.var(axis=0) * values**2)) or 1.0
        shift, basis = left.mean(axis=0) * values, basis.T.astype(np.float32, order="C")
        return cls(shift, np.full(1, unit), np.inf, basis)

    def apply(self, X: Matrix) -> Array:
        """Return the scaled rows, dense and as float32."""
        width = X.shape[1] if self.basis is None else self.basis.shape[1]
        scaled = np.empty((X.shape[0], width), np.float32)
        step = max(1, 2**20 // width)
        for start in range(0, len(scaled), step):
            block = X[start : start + step]
            if self.basis is not None:
                block = block @ self.basis
            elif sparse.issparse(block):
                block = block.toarray()
            block = (block - self.shift) / self.scale
            scaled[start : start + step] = block.clip(-self.reach, self.reach)
        return scaled

    def invert(self, scaled: Array) -> Array:
        """Return rows in the units of the data."""
        rows = scaled * self.scale + self.shift
        return rows if self.basis is None else rows @ self.basis.T
