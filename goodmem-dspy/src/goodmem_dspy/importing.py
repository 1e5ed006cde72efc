"""Keeps Python's garbage collector from slowing our import."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """The SDK builds hundreds of models that last, and the collector would scan them many times.

    The collector's settings, and whatever the program has frozen, are left as they were.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if not gc.get_freeze_count():
                # Together, these move all that is new to the oldest generation without a scan.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
