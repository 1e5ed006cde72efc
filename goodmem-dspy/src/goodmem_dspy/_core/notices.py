"""What we tell the developer on the side: log lines, warnings and a progress bar."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__.partition(".")[0])


def warn(message: str) -> None:
    """Log as well as warn: Python shows a warning once, and frameworks often silence them."""
    logger.warning(message)
    warnings.warn(message, UserWarning, stacklevel=2)


@contextmanager
def progress(total: int | None) -> Iterator[Callable[[int], object]]:
    """Yield a counter of finished documents, drawn on a terminal once the work proves long."""
    # Even a disabled tqdm starts a thread and makes a multiprocessing lock.
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda count: None
        return
    from tqdm import tqdm

    with tqdm(total=total, desc="GoodMem", unit=" docs", delay=1, leave=False, miniters=0) as bar:
        yield bar.update
