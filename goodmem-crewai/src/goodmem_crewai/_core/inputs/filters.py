"""Builds GoodMem filter expressions in which a caller's text stays text."""

import datetime
import re
import uuid
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import overload

from ..errors import GoodMemFilterError, GoodMemInputError
from .checks import is_collection
from .metadata import SOURCE, Scalar, scalar

Value = Scalar | Decimal | datetime.date | uuid.UUID

_OPERATORS = ("=", "==", "!=", "<>", "<", "<=", ">", ">=")
_PLAIN_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_QUOTED_KEY = re.compile(r"[\w-]+( [\w-]+)*")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_STRING = re.compile(r"'(?:[^'\\\n\r]|\\.)*'")
_STRAY = re.compile("""--|/\\*|['"\\\\;\x00-\x08\x0e-\x1f]""")


class _Joined(str):
    """An expression of checked parts. Joining it again neither checks nor nests it once more."""

    word = ""

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def equals(field: str, value: Value) -> str:
    """Match memories whose ``field`` is ``value``. A dot in ``field`` means nesting."""
    return compare(field, "=", value)


def not_equals(field: str, value: Value) -> str:
    """Match memories whose ``field`` is not ``value``, those without the field included."""
    return compare(field, "!=", value)


def compare(field: str, op: str, value: Value) -> str:
    """Compare ``field`` with ``value`` by ``=``, ``!=``, ``<``, ``<=``, ``>`` or ``>=``."""
    if op not in _OPERATORS:
        raise GoodMemFilterError(f"The operator must be one of {' '.join(_OPERATORS)}.")
    op = _OPERATORS[_OPERATORS.index(op)]
    kind, literal = _typed(field, value)

    def test(name: str) -> str:
        stored = _cast(name, kind)
        if op in ("!=", "<>"):
            # The server's logic is three-valued: != alone would leave out rows without the field.
            return f"({stored} IS NULL OR {stored} != {literal})"
        return f"{stored} {'=' if op == '==' else op} {literal}"

    return _on_field(field, test)


def one_of(field: str, values: Iterable[Value]) -> str:
    """Match memories whose ``field`` is any of ``values``."""
    if not is_collection(values):
        raise GoodMemFilterError("one_of takes a list of values; for one value use equals.")
    by_kind: dict[str, list[str]] = {}
    for value in values:
        kind, literal = _typed(field, value)
        by_kind.setdefault(kind, []).append(literal)
    if not by_kind:
        raise GoodMemFilterError("one_of needs at least one value.")

    def test(name: str) -> str:
        return any_of(*(f"{_cast(name, k)} IN ({', '.join(v)})" for k, v in by_kind.items()))

    return _on_field(field, test)


def missing(field: str) -> str:
    """Match memories in which ``field`` is absent or null. A list or an object counts as null."""
    return _on_field(field, lambda name: f"{_cast(name, 'TEXT')} IS NULL")


@overload
def all_of(first: str, /, *expressions: str | None) -> str: ...
@overload
def all_of(*expressions: str | None) -> str | None: ...
def all_of(*expressions: str | None) -> str | None:
    """Match memories that every expression matches. None is skipped; with none left, it is None."""
    return _joined(" AND ", expressions)


def any_of(*expressions: str | None) -> str:
    """Match memories that at least one expression matches. None is skipped."""
    if (joined := _joined(" OR ", expressions)) is None:
        raise GoodMemFilterError("any_of needs at least one expression.")
    return joined


def from_mapping(mapping: Mapping[str, Value]) -> str | None:
    """Match memories that hold every pair of ``mapping``. An empty one gives None: no filter."""
    if not isinstance(mapping, Mapping):
        raise GoodMemFilterError("from_mapping takes a mapping of field names to values.")
    return all_of(*(equals(field, value) for field, value in mapping.items()))


def escape_literal(text: str) -> str:
    """``text`` as an expression of the filter language, its quotes included."""
    if not isinstance(text, str):
        raise GoodMemFilterError(f"escape_literal takes text, not {type(text).__name__}.")
    if _CONTROL.search(text):
        raise GoodMemFilterError("A filter value cannot hold a control character; remove it.")
    # The server decodes twice, so an escaped backslash before n would become a newline.
    # Each backslash therefore stands in a literal of its own.
    pieces = [piece for piece in re.split(r"(\\)", str.__str__(text)) if piece] or [""]
    quoted = ["'" + re.sub(r"(['\\])", r"\\\1", piece) + "'" for piece in pieces]
    return quoted[0] if len(quoted) == 1 else f"({' || '.join(quoted)})"


def checked_expression(expression: object) -> str:
    """An expression that cannot reach outside the brackets that we put around it."""
    if isinstance(expression, _Joined):
        return expression
    if not isinstance(expression, str) or not str.strip(expression):
        raise GoodMemFilterError("A filter must be an expression that is not blank, or None.")
    text = str.strip(expression)
    code = _STRING.sub("0", text)
    if _STRAY.search(code):
        raise GoodMemFilterError(
            "The filter has a comment, a stray character or an unclosed quote; "
            "build it with the filters module."
        )
    depth = 0
    for bracket in re.findall("[()]", code):
        depth += 1 if bracket == "(" else -1
        if depth < 0:
            break
    if depth:
        raise GoodMemFilterError("The filter's brackets do not pair up; balance them.")
    # A server is not known to take a bare TRUE.
    return "1 = 1" if text.upper() == "TRUE" else text


def _joined(word: str, expressions: Iterable[str | None]) -> str | None:
    parts = [checked_expression(item) for item in expressions if item is not None]
    if len(parts) < 2:
        return parts[0] if parts else None
    flat = (p if isinstance(p, _Joined) and p.word == word else f"({p})" for p in parts)
    joined = _Joined(word.join(flat))
    joined.word = word
    return joined


def _on_field(field: str, test: Callable[[str], str]) -> str:
    """A file's name is its ``source``, unless it has a field of that name."""
    if field != "source":
        return test(field)
    own = _cast(field, "TEXT")
    return f"(({own} IS NOT NULL AND ({test(field)})) OR ({own} IS NULL AND ({test(SOURCE)})))"


def _cast(field: object, kind: str) -> str:
    keys = str.split(field, ".") if isinstance(field, str) else [""]
    if not all(map(_QUOTED_KEY.fullmatch, keys)):
        raise GoodMemFilterError(
            f"{field!r} is not a usable field name; use letters, digits, _, - and inner spaces, "
            "with a dot for nesting."
        )
    # Unquoted, a key such as user-id is accepted and matches nothing.
    path = ".".join(key if _PLAIN_KEY.fullmatch(key) else f'"{key}"' for key in keys)
    return f"CAST(val('$.{path}') AS {kind})"


def _typed(field: str, value: object) -> tuple[str, str]:
    try:
        stored = scalar(value, f"The filter value for {field!r}")
    except GoodMemInputError as error:
        raise GoodMemFilterError(str(error)) from None
    if isinstance(stored, str):
        return "TEXT", escape_literal(stored)
    if isinstance(stored, bool):
        return "BOOLEAN", str(stored).lower()
    return "NUMERIC", format(Decimal(repr(stored)), "f")
