"""Reads arguments as a model or a settings file may write them: as text, or empty for unused."""

import json
import re

from ..errors import GoodMemInputError
from .checks import checked_count

_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def unless_empty(value: object) -> object:
    """None for an empty value. A strict schema makes a model fill in what it does not use."""
    blank = isinstance(value, str) and not value.strip()
    return None if blank or (isinstance(value, dict | list) and not value) else value


def read_flag(value: object, name: str, default: bool) -> bool:
    if unless_empty(value) is None:
        return default
    if (flag := _FLAGS.get(str(value).strip().lower())) is None:
        raise GoodMemInputError(f"{name} must be true or false.")
    return flag


def read_count(value: object, name: str, default: int) -> int:
    if unless_empty(value) is None:
        return default
    digits = re.fullmatch(r"\s*([0-9]{1,9})(\.0)?\s*", str(value))
    return checked_count(int(digits[1]) if digits else value, name)


def read_object(value: object, name: str) -> object:
    """A JSON object, which may be written as text. None if it is empty."""
    if isinstance(value, str) and value.strip():
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise GoodMemInputError(
                f'{name} must be a JSON object, such as {{"a": "b"}}.'
            ) from None
    return unless_empty(value)
