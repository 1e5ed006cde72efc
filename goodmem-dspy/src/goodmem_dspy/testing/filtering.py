"""Evaluates the filter language, with the quirks that live servers have shown."""

import functools
import operator
import re
from collections.abc import Callable
from typing import Any

import lark

_GRAMMAR = r"""
?either: both ("OR"i both)*
?both: maybe_not ("AND"i maybe_not)*
?maybe_not: "NOT"i maybe_not -> negation
    | joined
    | joined OP joined -> comparison
    | joined "IS"i "NULL"i -> is_null
    | joined "IS"i "NOT"i "NULL"i -> is_not_null
    | joined "IN"i "(" either ("," either)* ")" -> member
?joined: atom ("||" atom)*
?atom: STRING -> string
    | NUMBER -> number
    | BOOLEAN -> boolean
    | "val"i "(" STRING ")" -> val
    | "CAST"i "(" either "AS"i TYPE ")" -> cast
    | "(" either ")"
OP: "==" | "=" | "!=" | "<>" | "<=" | ">=" | "<" | ">"
TYPE: "TEXT"i | "NUMERIC"i | "BOOLEAN"i
BOOLEAN: "true"i | "false"i
NUMBER: /-?\d+(\.\d+)?/
STRING: /'([^'\\\n]|\\.)*'/
%ignore /\s+/
%ignore /--[^\n]*/
"""
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(("=", "=="), operator.eq),
    **dict.fromkeys(("!=", "<>"), operator.ne),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_STEP = r'\.(?:([A-Za-z_][A-Za-z0-9_]*)|"([^"]*)")'

Node = Callable[[dict[Any, Any]], Any]


class CastError(Exception):
    """What a live server does when a cast fails on one row is unknown."""


class _Constant:
    def __init__(self, value: object) -> None:
        self.value = value

    def __call__(self, row: dict[Any, Any]) -> object:
        return self.value


def _decoded(token: str) -> str:
    once = re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), token[1:-1])
    return re.sub(r"\\([nrt])", lambda m: _ESCAPES[m[1]], once)


def _cast(value: Any, kind: str) -> Any:
    if isinstance(value, bool):
        # A boolean cast to TEXT matches neither 'true' nor 'True'.
        return {"BOOLEAN": value, "TEXT": "t" if value else "f"}[kind]
    if kind == "TEXT":
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return float(value) if kind == "NUMERIC" else {"true": True, "false": False}[value]


def _three_valued(nodes: tuple[Node, ...], decisive: bool) -> Node:
    def evaluate(row: dict[Any, Any]) -> bool | None:
        values = [node(row) for node in nodes]
        return decisive if decisive in values else None if None in values else not decisive

    return evaluate


def _unless_null(function: Callable[..., Any], *nodes: Node) -> Node:
    def evaluate(row: dict[Any, Any]) -> Any:
        values = [node(row) for node in nodes]
        try:
            return None if None in values else function(*values)
        except (KeyError, TypeError, ValueError) as error:
            raise CastError(str(error)) from error

    return evaluate


@lark.v_args(inline=True)
class _Compiler(lark.Transformer[lark.Token, Node]):
    def either(self, *nodes: Node) -> Node:
        return _three_valued(nodes, True)

    def both(self, *nodes: Node) -> Node:
        return _three_valued(nodes, False)

    def negation(self, node: Node) -> Node:
        return _unless_null(operator.not_, node)

    def comparison(self, left: Node, op: str, right: Node) -> Node:
        return _unless_null(_OPERATORS[op], left, right)

    def is_null(self, node: Node) -> Node:
        return lambda row: node(row) is None

    def is_not_null(self, node: Node) -> Node:
        return lambda row: node(row) is not None

    def member(self, node: Node, *options: Node) -> Node:
        constants = {option.value for option in options if isinstance(option, _Constant)}
        others = [option for option in options if not isinstance(option, _Constant)]
        return _unless_null(lambda value, *rest: value in constants or value in rest, node, *others)

    def joined(self, *nodes: Node) -> Node:
        return _unless_null(lambda *parts: "".join(parts), *nodes)

    def string(self, token: str) -> Node:
        return _Constant(_decoded(token))

    def number(self, token: str) -> Node:
        return _Constant(float(token))

    def boolean(self, token: str) -> Node:
        return _Constant(token.lower() == "true")

    def val(self, token: str) -> Node:
        path = _decoded(token)
        # A path such as $.user-id is accepted and matches nothing.
        if not re.fullmatch(rf"\$({_STEP})+", path):
            return lambda row: None
        keys = [plain or quoted for plain, quoted in re.findall(_STEP, path)]

        def evaluate(row: dict[Any, Any]) -> Any:
            value: Any = row
            for key in keys:
                value = value.get(key) if isinstance(value, dict) else None
            # As with PostgreSQL's JSON_VALUE, a list or an object is NULL.
            return None if isinstance(value, list | dict) else value

        return evaluate

    def cast(self, node: Node, kind: str) -> Node:
        convert = _unless_null(lambda value: _cast(value, kind.upper()), node)

        def evaluate(row: dict[Any, Any]) -> Any:
            try:
                return convert(row)
            except CastError:
                if row.get(STRICT):
                    raise
                return None

        return evaluate


STRICT = object()
_PARSER = lark.Lark(_GRAMMAR, start="either", parser="lalr", transformer=_Compiler())


@functools.lru_cache(maxsize=256)
def predicate(expression: str | None, strict_casts: bool) -> Callable[[dict[str, Any]], bool]:
    """Raises ``lark.LarkError`` for an expression that does not parse."""
    if not expression:
        return lambda metadata: True
    node: Any = _PARSER.parse(expression)
    switch: dict[Any, Any] = {STRICT: strict_casts}
    return lambda metadata: node(switch | metadata) is True
