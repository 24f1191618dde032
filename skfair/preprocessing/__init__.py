"""Transformers that take the groups' effect out of the rows."""

from skfair.preprocessing._aligner import FrechetAligner

__all__ = ["FrechetAligner"]
