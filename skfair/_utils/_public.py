"""Keep private module paths out of pickles."""

import copyreg
from collections.abc import Callable
from typing import Any


def public[T](module: str) -> Callable[[T], T]:
    """Declare the public module of a class or function: the path that pickle stores."""

    def declare(obj: T) -> T:
        if isinstance(obj, type):
            _pickle_through(obj, module)
        else:
            obj.__module__ = module
        return obj

    return declare


def _pickle_through(kind: Any, module: str) -> None:
    """Have pickles make their instance by ``module.Class.__blank__()``.

    The class keeps its true ``__module__``, by which ``inspect`` finds its source.
    """

    def blank() -> Any:
        return object.__new__(kind)

    blank.__module__, blank.__qualname__ = module, f"{kind.__name__}.__blank__"
    kind.__blank__ = staticmethod(blank)
    copyreg.pickle(kind, lambda instance: (blank, (), instance.__getstate__()))
