"""Progress bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    title: str, total: int, verbose: int
) -> Iterator[Callable[..., object]]:
    """Yield a function that advances a bar by one step, or by so many."""
    if not verbose:
        # Even a disabled tqdm starts a thread, and warns in some notebooks.
        yield lambda *_: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, desc=title) as bar:
        yield bar.update
