"""Keep private module paths out of pickles."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def public(module: str) -> Callable[[T], T]:
    """Declare the public module of a class or function: the path that pickle stores."""

    def relocate(obj: T) -> T:
        obj.__module__ = module
        return obj

    return relocate
