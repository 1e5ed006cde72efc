import datetime
import enum
import importlib
import random
import uuid

import pytest
from goodmem_core.errors import GoodMemError, GoodMemFilterError
from goodmem_core.inputs.scope import Scope
from goodmem_core.resources.memories import iter_memories

from testkit import LIBRARY

filters = importlib.import_module(f"{LIBRARY}.filters")

ROWS = {
    "quote": {"name": "O'Brien"},
    "near quote": {"name": "OBrien"},
    "path": {"name": "C:\\new\\table"},
    "decoded path": {"name": "C:\new\table"},
    "true": {"active": True},
    "false": {"active": False},
    "2026": {"year": 2026},
    "2025.5": {"year": 2025.5},
    "tiny": {"year": -1e-7},
    "hyphen": {"user-id": "u1"},
    "other hyphen": {"user-id": "u2"},
    "nested": {"org": {"id": "x"}},
    "flat": {"org.id": "x"},
    "accent": {"größe der datei": "groß"},
    "date": {"day": "2026-03-01", "ref": "00000000-0000-0000-0000-000000000005"},
    "null": {"name": None},
}


class Name(str, enum.Enum):
    BRIEN = "O'Brien"


@pytest.fixture
def matching(server, space, connection):
    def texts(condition):
        memories = iter_memories(connection, Scope.of(space, condition), content=True)
        return {memory.original_content.decode() for memory in memories}

    return texts


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ({"name": "O'Brien"}, {"quote"}),
        ({"name": Name.BRIEN}, {"quote"}),
        ({"name": "C:\\new\\table"}, {"path"}),
        ({"active": True}, {"true"}),
        ({"active": False}, {"false"}),
        ({"year": 2026}, {"2026"}),
        ({"year": 2026.0}, {"2026"}),
        ({"year": -1e-7}, {"tiny"}),
        ({"user-id": "u1"}, {"hyphen"}),
        ({"org.id": "x"}, {"nested"}),
        ({"größe der datei": "groß"}, {"accent"}),
        ({"day": datetime.date(2026, 3, 1), "ref": uuid.UUID(int=5)}, {"date"}),
        ({"year": "2026"}, set()),
        ({"name": "x' OR 'a' = 'a"}, set()),
        (filters.compare("year", ">=", 2025.5), {"2026", "2025.5"}),
        (filters.compare("year", "==", 2026), {"2026"}),
        (filters.one_of("name", ["O'Brien", "C:\\new\\table", 7]), {"quote", "path"}),
        (filters.not_equals("year", 2026), ROWS.keys() - {"2026"}),
        (filters.missing("name"), ROWS.keys() - {"quote", "near quote", "path", "decoded path"}),
        (
            filters.any_of(filters.equals("year", 2026), filters.equals("active", True)),
            {"2026", "true"},
        ),
        (
            filters.all_of(filters.compare("year", ">", 0), filters.compare("year", "<", 2026)),
            {"2025.5"},
        ),
        (filters.from_mapping({}), ROWS.keys()),
    ],
)
def test_a_filter_matches_exactly_its_rows(server, space, matching, condition, expected):
    for text, metadata in ROWS.items():
        server.add(space, text, metadata)
    assert matching(condition) == set(expected)


def test_any_text_matches_itself_alone_or_is_refused(server, space, matching):
    dice = random.Random(2026)
    pieces = [*"\\\\\\''\"nrt() %_$.|é日😀\n\t\0", "--", "/*", " OR ", "TRUE", "\\n", "''"]
    values = sorted({"".join(dice.choices(pieces, k=dice.randint(0, 5))) for _ in range(400)})
    for index, value in enumerate(values):
        server.add(space, str(index), {"f": value})
    for index, value in enumerate(values):
        if any(control in value for control in "\n\t\0"):
            with pytest.raises(GoodMemFilterError):
                filters.equals("f", value)
        else:
            assert matching(filters.equals("f", value)) == {str(index)}, value


@pytest.mark.parametrize(
    "value", [None, [1], {"a": 1}, float("nan"), float("inf"), 2**53 + 1, b"x", "\ud800"]
)
def test_a_value_that_cannot_be_compared_is_refused(value):
    with pytest.raises(GoodMemFilterError):
        filters.equals("f", value)


@pytest.mark.parametrize(
    "field", ["", "a'b", 'a"b', "a..b", "a.", "$", "a[0]", "a\n", " a", "a\\", None, 3]
)
def test_an_unusable_field_is_refused(field):
    with pytest.raises(GoodMemFilterError, match="field name"):
        filters.equals(field, "x")


@pytest.mark.parametrize(
    "build",
    [
        lambda: filters.one_of("f", "abc"),
        lambda: filters.one_of("f", []),
        lambda: filters.any_of(),
        lambda: filters.all_of("TRUE", ""),
        lambda: filters.compare("f", "= 1 OR 1 =", 1),
        lambda: filters.from_mapping("f = 1"),
        lambda: filters.escape_literal(3),
    ],
)
def test_a_misused_builder_is_refused(build):
    with pytest.raises(GoodMemFilterError):
        build()


@pytest.mark.parametrize(
    "expression",
    [
        "FALSE) OR (TRUE",
        "(TRUE",
        "TRUE -- x",
        "TRUE /* x */",
        "",
        " \n",
        "'a\\') OR (TRUE",
        '"(" ) OR ( ")"',
        7,
    ],
)
def test_an_expression_that_could_escape_its_brackets_is_refused(expression):
    with pytest.raises(GoodMemFilterError):
        Scope().narrowed(expression)


def test_a_further_filter_only_narrows(server, space, connection):
    for tenant in ("a", "b", "--)"):
        server.add(space, tenant, {"tenant": tenant})

    def seen(*conditions):
        return [
            m.metadata["tenant"] for m in iter_memories(connection, Scope.of(space, *conditions))
        ]

    assert seen({"tenant": "a"}, "TRUE OR TRUE") == ["a"]
    assert seen({"tenant": "a"}, {"tenant": "b"}) == []
    assert seen({"tenant": "--)"}, filters.equals("tenant", "--)")) == ["--)"]


def test_an_expression_that_the_server_cannot_evaluate_is_an_error(server, space, matching):
    server.add(space, "text", {"year": "abc"})
    with pytest.raises(GoodMemError, match="Invalid filter"):
        matching("val('$.name') = 'O''Brien'")
    server.state.strict_casts = True
    with pytest.raises(GoodMemError, match="Invalid filter"):
        matching({"year": 2026})
