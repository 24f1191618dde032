"""Fitted models as SQL or ONNX, so that serving them needs no Python."""

from skfair.export._formats import to_onnx, to_sql

__all__ = ["to_onnx", "to_sql"]
