"""A loader's description, which is written once, in its docstring."""

import inspect


def describe(docstring: str | None) -> str:
    """Return the part of a loader's docstring that is about the data."""
    return inspect.cleandoc(docstring or "").split("\n\nParameters")[0]
