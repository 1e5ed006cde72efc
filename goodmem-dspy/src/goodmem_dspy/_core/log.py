"""The library's logger, and its warnings."""

import functools
import logging
import warnings

logger = logging.getLogger(__name__.partition(".")[0])


def warn(message: str) -> None:
    """Log as well as warn: Python shows a warning once, and frameworks often silence them."""
    logger.warning(message)
    warnings.warn(message, UserWarning, stacklevel=2)


@functools.cache
def warn_once(message: str | None) -> None:
    """For a setting that is read at every call. None is nothing to say."""
    if message:
        warn(message)
