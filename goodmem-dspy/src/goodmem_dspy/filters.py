"""Builds filter expressions in which your text stays text."""

from ._core import (
    GoodMemFilterError,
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
