"""No ordinary wiring shows or deletes someone else's data."""

import json
import pickle

import pytest
from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource

from goodmem_crewai import (
    GoodMemInputError,
    GoodMemKnowledge,
    GoodMemKnowledgeStorage,
    GoodMemMemory,
    GoodMemSearchTool,
    GoodMemStore,
    make_goodmem_tools,
    use_goodmem_knowledge,
)
from operations import recalled, tool
from scripted import agent, llm, prompt_of
from testkit import TESTS


def contents(results):
    return sorted(result["content"] for result in results)


def test_one_store_stamps_knowledge_memory_and_tools_and_erases_just_those(
    server, space, store, handbook
):
    for name in ("north", "south"):
        tenant, memory = store.where({"tenant": name}), GoodMemMemory(store.where({"tenant": name}))
        model = llm(("good_mem_create_memory", {"text_content": f"A note of {name}."}), answer=name)
        knowledge = GoodMemKnowledge(tenant, handbook, "handbook")
        worker = agent(knowledge=knowledge, tools=make_goodmem_tools(tenant), llm=model)
        assert "north" not in prompt_of(worker, memory=memory) or name == "north"
        memory.close()
    assert store.where({"tenant": "north"}).erase() == 3
    assert [m.metadata["tenant"] for m in server.memories(space)] == ["south"] * 3


def test_building_for_each_web_request_asks_the_server_only_the_first_time(server, store):
    for name in "abc":
        server.requests.clear()
        tenant = GoodMemStore(store.space_id).where({"tenant": name})
        GoodMemKnowledge(tenant), GoodMemMemory(tenant), make_goodmem_tools(tenant)
        assert server.routes() == (["get_space"] if name == "a" else [])


def test_a_handbook_beside_tenants_tools_shows_no_tenants_note(space, handbook):
    make_goodmem_tools(space, metadata_filter={"tenant": "north"})[1].run("North's refund deal.")
    prompt = prompt_of(agent(knowledge=GoodMemKnowledge(space, handbook, "handbook")))
    assert ("$500" in prompt, "North" in prompt) == (True, False)


def test_a_collection_searches_and_resets_only_itself(server, space, handbook, tmp_path):
    (tmp_path / "internal.md").write_text("The internal refund rule.")
    server.add(space, "Another program's refund row.")
    further = server.add_space()
    server.add(further, "A refund law.")
    GoodMemKnowledge(space, tmp_path / "internal.md", "internal")
    public = GoodMemKnowledge(space, handbook, "public", space_ids=[further], allow_reset=True)
    assert contents(public.query(["refund"])) == [
        "A refund law.",
        "[refunds.md] The refund limit is $500.",
    ]
    public.reset()
    assert (len(server.memories(space)), len(server.memories(further))) == (2, 1)


@pytest.mark.parametrize("nothing", [{"paths": []}, {"sources": []}])
def test_an_empty_list_of_files_does_not_mean_every_document(server, space, nothing):
    server.add(space, "Someone else's.")
    with pytest.raises(GoodMemInputError, match="Leave both out"):
        GoodMemKnowledge(space, collection_name="c", **nothing)
    empty = GoodMemKnowledge(space, collection_name="c", allow_empty=True, **nothing)
    assert empty.query(["else"]) == []


def test_tools_do_not_reach_crew_memory_by_listing_or_by_id(server, space, memory):
    memory.remember("A public fact.")
    [stored] = server.memories(space)
    assert json.loads(tool("ListMemories").run(space_id=space))["memories"] == []
    for name in ("GetMemory", "DeleteMemory"):
        assert tool(name, space_ids=space).run(memory_id=stored.id).code == "not_found"


BUILDERS = {
    "storage": GoodMemKnowledgeStorage,
    "knowledge": GoodMemKnowledge,
    "memory": GoodMemMemory,
    "tools": make_goodmem_tools,
    "tool": lambda space, **options: GoodMemSearchTool(space_ids=space, **options),
    "sources": lambda space, **options: use_goodmem_knowledge(space, "n", **options),
    "JSON tool": lambda space, **options: GoodMemSearchTool.model_validate(
        {"tool_type": "goodmem_crewai.GoodMemSearchTool", "space_ids": space, **options}
    ),
}


@pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)
def test_a_placeholder_in_a_filter_is_refused_with_the_right_wiring(store, build):
    with pytest.raises(ValueError, match=r"\{tenant\}.*store\.where"):
        build(store.space_id, metadata_filter={"tenant": "{tenant}"})
    with pytest.raises(ValueError, match="placeholder"):
        build(store.where({"tenant": "t-{tenant}"}))
    build(store.where({"tenant": "{ABCDEF12-0000-4000-8000-000000000000}"}))


def test_a_placeholder_in_a_path_or_a_name_is_refused(space, memory, handbook):
    for build in (
        lambda: GoodMemMemory(space, root_scope="/c/{tenant}"),
        lambda: memory.scope("/c/{tenant}"),
        lambda: memory.slice(["/c/{tenant}"]),
        lambda: GoodMemKnowledge(space, handbook, "{tenant}"),
        lambda: use_goodmem_knowledge(space, "{tenant}"),
    ):
        with pytest.raises(GoodMemInputError, match="placeholder"):
            build()


@pytest.mark.parametrize("build", list(BUILDERS.values())[:6], ids=list(BUILDERS)[:6])
def test_a_store_excludes_connection_options(store, build):
    with pytest.raises(GoodMemInputError, match="give api_key to the store"):
        build(store, api_key="other")


def test_with_several_scopes_a_write_must_name_one(server, space, memory):
    view = memory.slice(["/shared", "/u/a"], read_only=False)
    prompt_of(agent(), memory=view)
    for scope in (None, "/elsewhere"):
        with pytest.raises(GoodMemInputError, match="must name one"):
            view.remember("A private conversation.", scope)
    assert not server.memories(space)
    assert view.remember("A private conversation.", "/u/a").scope == "/u/a"


def test_one_tenants_reset_spares_those_that_the_server_takes_for_it(server, space, store):
    for tenant in (7, "7", "007"):
        own = store.where({"tenant": tenant})
        own.add(f"document {tenant!r}")
        GoodMemMemory(own).remember_many([f"fact {tenant!r}", f"more {tenant!r}"], categories=["c"])
    seven = store.where({"tenant": 7})
    GoodMemKnowledgeStorage(seven, allow_reset=True).reset()
    assert GoodMemMemory(seven).forget(categories=["c"]) == 2
    GoodMemMemory(seven).reset()
    assert {text.split()[1] for text in server.texts(space)} == {"'7'", "'007'"}
    assert len(server.texts(space)) == 6


def test_deleting_every_tenants_memory_needs_allow_reset(server, space, memory):
    GoodMemMemory(space, metadata_filter={"tenant": "a"}).remember("fact")
    everything = memory.slice(["/"], read_only=False)
    for delete in (
        memory.reset,
        memory.reset_all,
        memory.forget,
        memory.scope("/").reset,
        everything.reset,
    ):
        with pytest.raises(PermissionError, match="allow_reset"):
            delete()
    assert memory.forget(metadata_filter={}) == 0
    GoodMemMemory(space, allow_reset=True).reset_all()
    assert not server.memories(space)


def test_assignment_works_or_raises(store, handbook):
    north = store.where({"tenant": "north"})
    store.where({"tenant": "south"}).add("south's refund")
    storage, search = GoodMemKnowledgeStorage(north), make_goodmem_tools(north)[0]
    knowledge, memory = GoodMemKnowledge(north, handbook, "h"), GoodMemMemory(north)
    for holder in (storage, search, knowledge, memory):
        with pytest.raises(GoodMemInputError):
            holder.metadata_filter = {"tenant": "south"}
        with pytest.raises(GoodMemInputError):
            holder.model_copy(update={"metadata_filter": {"tenant": "south"}})
    for holder, name in (
        (knowledge, "collection_name"),
        (knowledge, "storage"),
        (memory, "storage"),
    ):
        with pytest.raises(GoodMemInputError, match="cannot be changed"):
            setattr(holder, name, "other")
    storage.metadata_filter = search.metadata_filter = None
    assert "south" not in f"{storage.search(['refund'])} {search.run('refund')}"
    memory.root_scope = "/a"
    assert memory.remember("fact").scope == "/a"


def test_each_tenant_gets_its_own_sources(store):
    workers = {}
    for name in ("north", "south"):
        sources = [StringKnowledgeSource(content=f"The refund limit of {name}.")]
        knowledge = GoodMemKnowledge(
            store.where({"tenant": name}), collection_name="c", sources=sources
        )
        workers[name] = agent(knowledge=knowledge)
    assert [["north" in p, "south" in p] for p in map(prompt_of, workers.values())] == [
        [True, False],
        [False, True],
    ]


def test_crew_memory_is_recalled_after_a_copy_to_a_new_space(store):
    old = store.where({"tenant": "a"})
    for _ in range(2):
        record = GoodMemMemory(old).remember("fact", "/x", ["c"], source="ann", private=True)
    new = GoodMemStore.named("new").where({"tenant": "a"})
    old.copy_to(new)
    memory = GoodMemMemory(new)
    assert (recalled(memory), memory.recall("fact", source="ann")[0].record) == ([], record)
    assert memory.remember("fact", "/x", ["c"], source="ann", private=True).id == record.id
    assert len(list(new.documents())) == 1


def test_what_the_last_release_pickled_opens_and_keeps_its_tenant(server):
    space = server.load_golden(TESTS / "golden/crew-0.5.json")
    server.add(space, "Refunds of the south.", {"tenant": "south"})
    saved = pickle.loads((TESTS / "golden/objects-0.5.pickle").read_bytes())
    for results in (saved["storage"].search(["refunds"]), saved["knowledge"].query(["refunds"])):
        assert [result["metadata"]["tenant"] for result in results] == ["north"] * 3
