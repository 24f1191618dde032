"""Serial numba kernels, and the threads that run them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

from skfair.utils._sklearn import effective_n_threads

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")


def kernel(function: F) -> F:
    """Compile `function` on first use, to run without the GIL.

    Kernels are serial because numba's own thread pool kills the process when it is
    entered from two threads or after a fork. Sums are never reordered, so a row's
    result does not depend on its place in a chunk.
    """
    compiled = numba.njit(
        nogil=True, error_model="numpy", fastmath={"contract", "nsz"}
    )(function)
    # With no writable cache folder numba raises; compiling each time still works.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(F, compiled)


def thread_map(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Yield ``function(item)`` in order, on as many threads as scikit-learn would use.

    That count obeys ``threadpoolctl``, ``OMP_NUM_THREADS`` and joblib's workers. No
    pool outlives the call, so forking stays safe.
    """
    n_threads = min(effective_n_threads(), len(items)) if len(items) > 1 else 1
    if n_threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(n_threads) as pool:
        yield from pool.map(function, items)
