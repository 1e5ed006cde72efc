"""Checks on plain arguments. A value of the wrong type is refused, with the remedy."""

import math
import numbers
import re
from collections.abc import Collection, Iterable, Mapping
from typing import TypeGuard

from ..errors import GoodMemInputError

_SURROGATE = re.compile("[\ud800-\udfff]")


def is_collection(value: object) -> TypeGuard[Iterable[object]]:
    """Whether iterating gives items, and not letters or a record's or a table's field names."""
    keyed = hasattr(value, "keys") and getattr(value, "ndim", None) != 1
    return isinstance(value, Iterable) and not (keyed or isinstance(value, str | bytes))


def check_flags(**flags: object) -> None:
    """The text "false", as read from the environment, would otherwise switch a flag on."""
    for name, value in flags.items():
        if value not in (True, False):
            raise GoodMemInputError(f"{name} must be True or False.")


def refuse_unknown(options: Mapping[str, object], known: Collection[str], of: str = "") -> None:
    """A misspelt filter must not mean none."""
    for name in options:
        if name not in known:
            raise GoodMemInputError(
                f"{name} is not an option{of and f' of {of}'}; use {', '.join(sorted(known))}."
            )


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
