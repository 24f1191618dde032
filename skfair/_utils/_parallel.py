"""Serial numba kernels, and the threads that run them."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, cast

import numba
import numpy as np

from skfair._utils._sklearn import effective_n_threads

# Results wait for the end of a round, so this bounds their memory.
_ITEMS_PER_ROUND = 32
_IS_SHARING = ContextVar("is_sharing", default=False)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` on first use, to run without the GIL.

    Kernels are serial because numba's own thread pool kills the process when it is
    entered from two threads or after a fork. Sums are never reordered, so a row's
    result does not depend on its place in a chunk.
    """
    # For debugging. Compiled arithmetic never warns, so this must not either.
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return np.errstate(all="ignore")(function)
    compiled = numba.njit(
        nogil=True, error_model="numpy", fastmath={"contract", "nsz"}
    )(function)
    # With no writable cache folder numba raises; compiling each time still works.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(F, compiled)


def thread_map[T, R](function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Yield ``function(item)`` in order, on as many threads as scikit-learn would use.

    That count obeys ``threadpoolctl``, ``OMP_NUM_THREADS`` and joblib's workers. No
    pool outlives the call, so forking stays safe. A call within a call is serial.
    """
    n_threads = min(effective_n_threads(), len(items)) if len(items) > 1 else 1
    if n_threads == 1 or _IS_SHARING.get():
        yield from map(function, items)
        return
    size = _ITEMS_PER_ROUND * n_threads
    with ThreadPoolExecutor(n_threads - 1) as pool:
        for start in range(0, len(items), size):
            tasks = deque(enumerate(items[start : start + size]))
            done: dict[int, R] = {}
            # The caller works too: waking it for each result costs as much as a chunk.
            helpers = [
                pool.submit(_work, function, tasks, done) for _ in range(n_threads - 1)
            ]
            _work(function, tasks, done)
            for helper in helpers:
                helper.result()
            yield from map(done.pop, range(len(done)))


def _work[T, R](
    function: Callable[[T], R], tasks: deque[tuple[int, T]], done: dict[int, R]
) -> None:
    token = _IS_SHARING.set(True)
    try:
        while True:
            try:
                position, item = tasks.popleft()
            except IndexError:
                return
            done[position] = function(item)
    finally:
        tasks.clear()  # an error or Ctrl-C stops the other threads too
        _IS_SHARING.reset(token)
