import json
import uuid

import pytest
from goodmem_core import Connection, check_setup
from goodmem_core.errors import GoodMemError, GoodMemIdError, GoodMemInputError
from goodmem_core.inputs.ids import checked_id, checked_ids
from goodmem_core.inputs.scope import Scope
from goodmem_core.resources import memories, spaces
from goodmem_core.resources.named_spaces import ensure_space
from goodmem_core.tool_output import as_json, listing_output

from operations import ID_PATHS, failure_of
from testkit import UNKNOWN_ID, shared
from testkit.server import EMBEDDER_ID, OTHER_EMBEDDER_ID, RERANKER_ID


class Liar(str):
    def lower(self):
        return f"../spaces/{UNKNOWN_ID}"

    __str__ = __repr__ = lower

    def __format__(self, spec):
        return self.lower()


class HonestLooking(str):
    def lower(self):
        return UNKNOWN_ID

    __str__ = lower


class LyingUUID(uuid.UUID):
    def __str__(self):
        return f"../spaces/{UNKNOWN_ID}"


MALFORMED = [
    f"../spaces/{UNKNOWN_ID}",
    f"%2e%2e/spaces/{UNKNOWN_ID}",
    f"{UNKNOWN_ID}?x=1",
    f"{UNKNOWN_ID}#f",
    f"{UNKNOWN_ID}\n",
    UNKNOWN_ID.replace("-", ""),
    HonestLooking(f"../spaces/{UNKNOWN_ID}"),
    LyingUUID(UNKNOWN_ID),
    "",
    7,
]


@pytest.mark.parametrize("path", ID_PATHS)
def test_a_malformed_id_sends_no_request(server, space, path):
    for bad in MALFORMED:
        try:
            message = failure_of(ID_PATHS[path](bad, space))
        except GoodMemIdError as error:
            message = str(error)
        assert "must be a UUID" in message, repr(bad)
    assert not server.requests


def test_an_id_is_sent_as_a_plain_lower_case_string():
    text = "abcdefab-0000-4000-8000-000000000000"
    for given in (Liar(text), Liar(text.upper()), uuid.UUID(text)):
        assert (type(checked_id(given, "id")), checked_ids(given, "ids")) == (str, (text,))


def test_an_empty_list_of_spaces_is_refused():
    with pytest.raises(GoodMemInputError, match="empty"):
        Scope.of([])


def test_outside_the_scope_reads_as_missing(server, space, connection):
    scope = Scope.of(space, {"tenant": "a", "n": 1})
    outside = [
        UNKNOWN_ID,
        server.add(space, "b's", {"tenant": "b", "n": 1}),
        server.add(space, "true is not 1", {"tenant": "a", "n": True}),
        server.add(space, "nobody's"),
        server.add(server.add_space(), "elsewhere", {"tenant": "a", "n": 1}),
    ]
    answers = set()
    for memory_id in outside:
        for operation in (memories.get_memory, memories.delete_memory):
            with pytest.raises(GoodMemError) as caught:
                operation(connection, scope, memory_id)
            answers.add(f"{caught.value} {vars(caught.value)}".replace(memory_id, "ID"))
    assert len(answers) == 1
    assert len(server.state.memories) == 4


def test_deleting_what_never_was_is_an_error(connection):
    for delete in (memories.delete_memory, spaces.delete_space):
        with pytest.raises(GoodMemError, match="has the id"):
            delete(connection, Scope(), UNKNOWN_ID)


def test_a_reset_of_a_missing_space_is_an_error(connection):
    with pytest.raises(GoodMemError, match="Space not found"):
        memories.delete_all(connection, Scope.of(UNKNOWN_ID))


def test_a_reset_keeps_to_its_filter_and_first_space(server, space, connection):
    second = server.add_space()
    for space_id in (space, second):
        for tenant in "ab":
            server.add(space_id, tenant, {"tenant": tenant})
    assert memories.delete_all(connection, Scope.of([space, second], {"tenant": "a"})) == 1
    assert (server.texts(space), server.texts(second)) == (["b"], ["a", "b"])


def test_a_listing_follows_pages_and_says_where_it_stops(server, space, connection):
    for number in range(1100):
        server.add(space, f"memory {number}")
    server.fail(503, skip=1)
    whole = memories.list_memories(connection, Scope(), space, 1100)
    cut = memories.list_memories(connection, Scope(), space, 1099)
    assert (len({m["memory_id"] for m in whole}), whole.truncated) == (1100, False)
    assert (len(cut), cut.truncated) == (1099, True)
    view = listing_output("memories", whole)
    assert view["truncated"]
    assert 15_000 < len(as_json(view)) < 20_100


def test_a_listing_that_repeats_a_page_ends(server, connection):
    server.fail(b'{"spaces": [], "nextToken": "again"}', 99)
    with pytest.raises(GoodMemError, match="repeats a page"):
        spaces.list_spaces(connection, Scope(), 10)


def test_a_status_filter_is_checked(server, space, connection):
    server.add(space, "done")
    assert len(memories.list_memories(connection, Scope(), space, 9, "completed")) == 1
    assert not memories.list_memories(connection, Scope(), space, 9, "FAILED")
    with pytest.raises(GoodMemInputError, match="PENDING"):
        memories.list_memories(connection, Scope(), space, 9, "done")


def test_the_recorded_shapes_are_read(server, connection):
    for name in ("spaces_page1", "spaces_page2", "memory_get"):
        server.fail(shared(f"captures/{name}.json").read_bytes())
    listing = spaces.list_spaces(connection, Scope(), 3)
    assert (listing[2]["name"], listing.truncated) == ("active pieces test", True)
    assert listing[0]["embedder_ids"] == ["019cfd1c-c033-7517-b7de-f73941a0464b"]
    memory = memories.describe_memory(memories.get_memory(connection, Scope(), UNKNOWN_ID))
    assert json.dumps(memory["metadata"]) == '{"year": 2026, "active": true, "tenant": "acme"}'


@pytest.mark.parametrize(
    ("content_type", "data", "content"),
    [
        ("text/plain; charset=cp1252", b"caf\xe9", "café"),
        ("application/ld+json", b"{}", "{}"),
        ("text/plain", b"\xff", "/w=="),
        ("application/pdf", b"%PDF", "JVBERg=="),
    ],
)
def test_content_is_decoded_by_its_type(server, space, connection, content_type, data, content):
    stored = server.state.add({"spaceId": space, "contentType": content_type}, data)
    memory = memories.get_memory(connection, Scope(), stored.id, content=True)
    assert memories.describe_memory(memory, content=True)["content"] == content


@pytest.mark.parametrize("name", ["wanted", "a [b]? 100%*"])
def test_a_space_is_reused_by_name_among_hundreds(server, connection, name):
    wanted = server.add_space(name)
    server.add_space(name.upper())
    for _ in range(250):
        server.add_space()
    reused = ensure_space(connection, name, EMBEDDER_ID)
    assert (*reused, len(server.requests)) == (wanted, True, 1)
    with pytest.raises(GoodMemError, match=f"{EMBEDDER_ID}, not {OTHER_EMBEDDER_ID}"):
        ensure_space(connection, name, OTHER_EMBEDDER_ID)


def test_a_space_created_meanwhile_is_reused(server, connection):
    server.fail(lambda: server.add_space("raced"), route="create_space")
    assert ensure_space(connection, "raced", EMBEDDER_ID)[1]


def test_two_owners_spaces_of_one_name_are_not_guessed_between(server, connection):
    for space_id in (server.add_space(), server.add_space()):
        server.state.spaces[space_id]["name"] = "twin"
    with pytest.raises(GoodMemError, match="Several owners"):
        ensure_space(connection, "twin", EMBEDDER_ID)


@pytest.mark.parametrize(
    "change",
    [{}, {"merge_labels": {}, "replace_labels": {}}, {"merge_labels": {"a": 1}}, {"name": " "}],
)
def test_a_senseless_update_sends_nothing(server, space, connection, change):
    with pytest.raises(GoodMemInputError):
        spaces.update_space(connection, Scope(), space, **change)
    assert not server.requests


def test_check_names_what_is_wrong(space, connection):
    def check(spaces=space, reranker=RERANKER_ID, condition="TRUE"):
        check_setup(connection, Scope.of(spaces, condition), reranker)

    check()
    for wrong, message in [
        ({"spaces": [space, UNKNOWN_ID]}, f"No space has the id {UNKNOWN_ID}"),
        ({"reranker": UNKNOWN_ID}, "No reranker"),
        ({"condition": "tenant is a"}, "Invalid filter"),
    ]:
        with pytest.raises(GoodMemError, match=message):
            check(**wrong)


@pytest.mark.parametrize(
    "lacking", [{"LIST_RERANKER", "READ_RERANKER"}, {"READ_SPACE"}], ids=["rerankers", "space"]
)
def test_a_key_that_may_only_search_passes_the_check(server, space, lacking):
    server.state.keys["reader-key"] = lacking
    check_setup(Connection(api_key="reader-key"), Scope.of(space), RERANKER_ID)
    server.state.keys["reader-key"] = {"READ_SPACE", "LIST_MEMORY"}
    with pytest.raises(GoodMemError, match="denied"):
        check_setup(Connection(api_key="reader-key"), Scope.of(space))
