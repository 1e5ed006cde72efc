"""Builds filter expressions in which your text stays text. Each function returns a string."""

from ._core.errors import GoodMemFilterError
from ._core.filters import (
    all_of,
    any_of,
    compare,
    equals,
    escape_literal,
    from_mapping,
    missing,
    not_equals,
    one_of,
)

__all__ = [
    "GoodMemFilterError",
    "all_of",
    "any_of",
    "compare",
    "equals",
    "escape_literal",
    "from_mapping",
    "missing",
    "not_equals",
    "one_of",
]
