"""Checks on plain arguments, which may come from a model and so be of any type."""

import math
import numbers
import re

from .errors import GoodMemInputError

_SURROGATE = re.compile("[\ud800-\udfff]")


def checked_text(value: object, name: str) -> str:
    if not isinstance(value, str) or not value or value.isspace():
        raise GoodMemInputError(f"{name} must be text that is not blank.")
    return encodable(value, name)


def encodable(text: str, name: str) -> str:
    """``text`` as a plain ``str`` that UTF-8 can carry."""
    if not text.isascii() and _SURROGATE.search(text):
        raise GoodMemInputError(f"{name} holds a lone surrogate; decode it as valid Unicode.")
    return str.__str__(text)


def checked_count(value: object, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise GoodMemInputError(f"{name} must be a whole number, {least} or more.")
    return int(value)


def checked_number(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise GoodMemInputError(f"{name} must be a finite number.")
    return float(value)


def checked_seconds(value: object, name: str) -> float:
    seconds = checked_number(value, name)
    if seconds <= 0:
        raise GoodMemInputError(f"{name} must be a number of seconds above 0.")
    return seconds
