"""The progress bar of a long write."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(total: int | None) -> Iterator[Callable[[int], object]]:
    """Yield a counter of finished documents, drawn on a terminal once the work proves long."""
    # Even a disabled tqdm starts a thread and makes a multiprocessing lock.
    if total in (0, 1) or not (sys.stderr and sys.stderr.isatty()):
        yield lambda count: None
        return
    from tqdm import tqdm

    with tqdm(total=total, desc="GoodMem", unit=" docs", delay=1, leave=False, miniters=0) as bar:
        yield bar.update
