"""What a search shows and hides, where the server's filter alone would not be enough."""

import json
import pickle

import pytest
from goodmem_core import (
    GoodMemError,
    GoodMemFilterError,
    GoodMemStore,
    all_of,
    any_of,
    equals,
    from_mapping,
    missing,
    one_of,
)

from operations import SEARCHES
from testkit.server import retrieve


def texts(hits):
    return sorted(hit["text"] for hit in hits)


@pytest.mark.parametrize("interface", SEARCHES)
def test_crew_memory_and_agents_sources_take_no_place_in_a_search(server, space, interface):
    for number in range(6):
        server.add(
            space, f"cat {number}", {"goodmem_kind": "crewai_memory", "goodmem_private": True}
        )
    server.add(space, "cat", {"goodmem_kind": "crewai_memory", "goodmem_private": False})
    server.add(space, "cat", {"goodmem_sources": "an agent"})
    server.add(space, "a public note on a cat")
    hits, partial = SEARCHES[interface](space, "cat", k=3)
    assert (texts(hits), partial, len(server.requests)) == (["a public note on a cat"], False, 1)


@pytest.mark.parametrize("interface", SEARCHES)
def test_a_small_tenant_is_found_behind_many_nearer_passages(server, space, interface):
    for number in range(200):
        server.add(space, f"cat {number}", {"tenant": "large"})
    server.add(space, "a long note about a cat", {"tenant": "small"})
    hits, _ = SEARCHES[interface](space, "cat", k=3, metadata_filter={"tenant": "small"})
    assert texts(hits) == ["a long note about a cat"]


def test_a_tenant_that_the_server_takes_for_ours_takes_no_place(server, space, store):
    for number in range(6):
        server.add(space, f"cat {number}", {"tenant": "007"})
    server.add(space, "a long note about a cat", {"tenant": 7})
    assert [hit.text for hit in store.where({"tenant": 7}).search("cat", 3).hits] == [
        "a long note about a cat"
    ]


def test_a_hit_that_cannot_be_checked_is_dropped_and_flagged(server, space, store):
    server.add(space, "cat", {"tenant": "007"})
    body = {"message": "cat", "spaceKeys": [{"spaceId": space}], "fetchMemory": False}
    server.fail("".join(f"{json.dumps(e)}\n" for e in retrieve(server.state, body)).encode(), 2)
    with pytest.warns(UserWarning, match="left out unchecked"):
        outcome = store.where({"tenant": 7}).search("cat")
    assert (outcome.hits, outcome.partial) == ([], True)
    assert [hit.text for hit in store.search("cat").hits] == ["cat"]


@pytest.mark.parametrize("reply", [b"", b"{}\n", "drip"], ids=repr)
def test_a_reply_with_no_event_is_an_error(server, space, reply):
    server.fail(reply, 9)
    with pytest.raises(GoodMemError):
        GoodMemStore(space, timeout=0.2).search("cat")


def test_an_empty_mapping_never_widens(server, space, store):
    for tenant in "ab":
        server.add(space, tenant, {"tenant": tenant})
    nothing, b = from_mapping({}), equals("tenant", "b")
    for expression in (any_of(b, nothing), all_of(nothing, b, None), any_of(all_of(), b)):
        assert [hit.text for hit in store.where(expression).search("a").hits] == ["b"]
    with pytest.raises(GoodMemFilterError):
        any_of(nothing)
    assert len(GoodMemStore(space, filter=nothing).where("TRUE").search("a").hits) == 2
    assert "TRUE" not in str(server.sent("retrieve"))


def test_a_long_chain_of_any_of_stays_flat(server, space, store):
    server.add(space, "found", {"n": 1999})
    chain = None
    for number in range(2000):
        chain = any_of(chain, equals("n", number))
    assert not chain.startswith("((")
    assert type(pickle.loads(pickle.dumps(chain))) is str
    assert len(store.where(chain).search("found").hits) == 1


def test_source_means_a_files_name_unless_it_has_a_field_of_that_name(store, tmp_path):
    (tmp_path / "faqs.md").write_text("file")
    store.sync(tmp_path, collection="c")
    store.where({"source": "wiki"}).sync(tmp_path, collection="c")
    store.add([("note", {"source": "mail"}), "plain"])

    def found(condition):
        return sorted(
            (d.content, d.metadata.get("source")) for d in store.where(condition).documents()
        )

    assert found({"source": "faqs.md"}) == [("file", None)]
    assert found(one_of("source", ["wiki", "mail"])) == [("file", "wiki"), ("note", "mail")]
    assert found(missing("source")) == [("plain", None)]
