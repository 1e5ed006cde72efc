import json

import pytest
from crewai.tools.tool_failure import ToolFailure, ToolFailureReason

from goodmem_crewai import GoodMemInputError, make_goodmem_tools
from operations import tool
from scripted import agent, crew, llm, prompt_of
from testkit import UNKNOWN_ID, pdf
from testkit.server import EMBEDDER_ID, LLM_ID, RERANKER_ID

# For each tool, the required arguments and the optional ones.
SCHEMAS = {
    "GoodMemSearch": (["query"], []),
    "GoodMemCreateMemory": (["text_content"], ["metadata"]),
    "GoodMemUploadFile": (["file_name"], ["metadata"]),
    "GoodMemListSpaces": ([], []),
    "GoodMemListEmbedders": ([], []),
    "GoodMemListRerankers": ([], []),
    "GoodMemGetSpace": (["space_id"], []),
    "GoodMemCreateSpace": (["name"], []),
    "GoodMemUpdateSpace": (["space_id"], ["name", "merge_labels", "replace_labels"]),
    "GoodMemListMemories": (["space_id"], ["status_filter"]),
    "GoodMemGetMemory": (["memory_id"], ["include_content"]),
    "GoodMemDeleteMemory": (["memory_id"], []),
    "GoodMemDeleteSpace": (["space_id"], []),
}
SEARCH, CREATE = "good_mem_search", "good_mem_create_memory"
both_paths = pytest.mark.parametrize("native", [False, True])


@pytest.fixture
def everything(space, tmp_path):
    def build(**options):
        flags = dict.fromkeys(("allow_admin", "allow_delete", "allow_upload"), True)
        made = make_goodmem_tools(
            space, upload_dir=tmp_path, embedder_id=EMBEDDER_ID, **flags, **options
        )
        return {one.name.removeprefix("GoodMem"): one for one in made}

    return build


def run(one, **arguments):
    result = one.run(**arguments)
    return result if isinstance(result, ToolFailure) else json.loads(result)


def test_the_schemas_are_pinned(everything):
    made = list(everything(all_spaces=True).values())
    assert [one.name for one in made] == list(SCHEMAS)
    for one in made:
        schema, (required, optional) = one.args_schema.model_json_schema(), SCHEMAS[one.name]
        assert type(one).__name__ == f"{one.name}Tool"
        assert (schema.get("required", []), list(schema["properties"])) == (
            required,
            required + optional,
        )
        for name, shown in schema["properties"].items():
            assert shown["type"] == ("boolean" if name == "include_content" else "string")
            assert ("pattern" in shown) == name.endswith("_id")
    worker = agent(tools=made, llm=llm(native=True))
    prompt_of(worker)
    assert len(worker.llm.schemas) == 13


def test_the_default_set_searches_and_writes(space):
    assert [one.name for one in make_goodmem_tools(space, prefix="Hr")] == [
        "HrGoodMemSearch",
        "HrGoodMemCreateMemory",
    ]
    assert len(make_goodmem_tools(space, allow_write=False, filter="TRUE")) == 1


@pytest.mark.parametrize(
    ("build", "remedy"),
    [
        (lambda space: make_goodmem_tools(space, filter="TRUE"), "mapping"),
        (lambda space: make_goodmem_tools(space, allow_upload=True), "upload_dir"),
        (lambda space: tool("CreateMemory", space_id=space, metadata_filter="TRUE"), "mapping"),
        (lambda space: tool("GetMemory", metadata_filter="TRUE"), "mapping"),
        (lambda space: tool("DeleteSpace", space_ids=[]), "empty"),
        (lambda space: tool("Search", space_ids=space, filter=" "), "blank"),
        (lambda space: tool("Search", space_ids=space, metadata_filter={"a": None}), "NoneType"),
    ],
)
def test_a_tool_that_cannot_work_is_refused_when_built(space, build, remedy):
    with pytest.raises(GoodMemInputError, match=remedy):
        build(space)


@both_paths
def test_a_caching_crew_sees_its_write_and_repeats_it(server, space, native):
    search = (SEARCH, {"query": "password"})
    write = (
        CREATE,
        {"text_content": "The password is 暗号.", "metadata": '{"tenant": "b", "n": 1}'},
    )
    made = make_goodmem_tools(space, metadata_filter={"tenant": "a"})
    worker = agent(tools=made, llm=llm(search, write, search, write, native=native))
    assert '"chunk_text":"The password is 暗号."' in prompt_of(worker, cache=True)
    assert (len(server.sent("retrieve")), len(server.sent("batch_create"))) == (2, 2)
    assert [memory.metadata for memory in server.memories(space)] == [{"tenant": "a", "n": 1}]


@both_paths
@pytest.mark.parametrize(
    "arguments", [{"query": {"text": "cat"}}, {"query": None}, {"query": " "}, {"q": "cat"}]
)
def test_a_bad_query_gets_one_short_correction(server, space, native, arguments):
    worker = agent(tools=make_goodmem_tools(space), llm=llm((SEARCH, arguments), native=native))
    [record] = crew(worker).kickoff().tasks_output[0].tool_failures
    assert record.failure.reason == ToolFailureReason.INVALID_INPUT
    assert worker.llm.prompts[-1].count("query must be text that is not blank.") == 1
    assert "validation" not in worker.llm.prompts[-1]
    assert not server.requests


def test_every_tool_together_cannot_reach_another_tenant_or_space(
    server, space, everything, tmp_path
):
    other = server.add_space("other")
    theirs = [
        server.add(space, "b's secret", {"tenant": "b"}),
        server.add(other, "far secret", {"tenant": "a"}),
    ]
    (tmp_path / "a.pdf").write_bytes(pdf("uploaded secret"))
    made = everything(metadata_filter={"tenant": "a"})
    refused = [
        *(run(made[n], memory_id=i) for n in ("GetMemory", "DeleteMemory") for i in theirs),
        *(run(made[n], space_id=other) for n in ("GetSpace", "ListMemories")),
        *(
            run(made[n], space_id=i, name="mine")
            for n in ("UpdateSpace", "DeleteSpace")
            for i in (space, other)
        ),
        run(made["CreateMemory"], text_content="x", metadata={"goodmem_source": "forged"}),
        run(made["CreateMemory"], text_content="x", metadata="tenant=b"),
    ]
    assert all(isinstance(result, ToolFailure) for result in refused)
    assert "CreateSpace" not in made
    mine = [
        run(
            made["CreateMemory"], text_content="my secret", metadata={"tenant": "b"}, space_id=other
        ),
        run(made["UploadFile"], file_name="a.pdf", metadata={"tenant": "b"}),
    ]
    found = run(made["Search"], query="secret", space_ids=[other], metadata_filter={})["results"]
    listed = run(made["ListMemories"], space_id=space)["memories"]
    for seen in (found, listed):
        assert {m["memory_id"] for m in seen} == {m["memory_id"] for m in mine}
    assert [s["space_id"] for s in run(made["ListSpaces"])["spaces"]] == [space]
    assert run(made["GetMemory"], memory_id=mine[1]["memory_id"])["content"].startswith("[Not text")
    assert (len(server.state.memories), len(server.state.spaces)) == (4, 2)


def test_all_spaces_gives_the_keys_authority(server, everything):
    server.add_space()
    assert len(run(everything(all_spaces=True)["ListSpaces"])["spaces"]) == 2


def test_failed_indexing_is_a_failure(server, space):
    server.state.unembeddable = ""
    failure = run(tool("CreateMemory", space_id=space), text_content="cat")
    assert ("FAILED" in failure.message, failure.retryable, failure.details) == (True, False, {})


def test_a_failed_wait_gives_the_memorys_id(server, space):
    server.state.indexing = 999
    failure = run(tool("CreateMemory", space_id=space, indexing_timeout=0.05), text_content="cat")
    [memory] = server.memories(space)
    assert memory.id in failure.message
    assert (failure.details, failure.retryable) == ({"memory_id": memory.id}, True)
    unwaited = run(tool("CreateMemory", space_id=space, wait=False), text_content="cat")
    assert unwaited == {"memory_id": memory.id, "space_id": space, "status": "PENDING"}


def test_an_llms_answer_comes_beside_the_passages(server, space):
    server.add(space, "cat")
    found = run(
        tool("Search", space_ids=space, llm_id=LLM_ID, reranker_id=RERANKER_ID), query="cat"
    )
    assert list(found["abstract_reply"]) == ["text", "relevance_score", "result_set_id"]
    assert (found["results"][0]["score_kind"], found["partial"]) == ("reranker", False)


@pytest.mark.parametrize("broken", ["reranker_id", "llm_id"])
def test_a_failed_reranker_or_llm_leaves_the_passages_flagged(server, space, broken):
    server.add(space, "cat")
    found = run(tool("Search", space_ids=space, **{broken: UNKNOWN_ID}), query="cat")
    assert list(found) == ["results", "total_results", "partial", "statuses", "warning"]
    assert (found["results"][0]["chunk_text"], found["partial"]) == ("cat", True)


def test_a_search_result_adds_little_to_its_passages(server, space):
    for number in range(5):
        server.add(space, f"Passage {number} says what the refund policy means.")
    output = tool("Search", space_ids=space).run(query="refund")
    keys = ["chunk_text", "source", "memory_id", "score", "score_kind", "metadata"]
    assert [list(hit) for hit in json.loads(output)["results"]] == [keys] * 5
    assert len(output) - 220 <= (1956 - 220) / 2


def test_a_large_memory_is_cut_and_says_so(server, space):
    memory_id = server.add(space, "返金" * 350_000)
    for output in (
        tool("GetMemory").run(memory_id=memory_id),
        tool("ListMemories", include_content=True).run(space_id=space),
    ):
        assert len(output) < 20_500
        assert all(
            part in output for part in ("返金返金", '"truncated":true', "of 700,000 characters")
        )
    assert "content" not in run(tool("GetMemory"), memory_id=memory_id, include_content=False)


def test_a_spaces_life(server):
    creator = tool("CreateSpace", embedder_id=EMBEDDER_ID, chunking_config={"none": {}})
    space = run(creator, name="docs")["space_id"]
    assert server.state.space(space)["defaultChunkingConfig"] == {"none": {}}
    assert run(creator, name="docs").code == "conflict"
    run(tool("UpdateSpace"), space_id=space, name="", merge_labels='{"a": "1"}', replace_labels="")
    assert run(tool("GetSpace"), space_id=space)["labels"] == {"a": "1"}
    assert run(tool("UpdateSpace"), space_id=space, replace_labels={"b": "2"})["labels"] == {
        "b": "2"
    }
    assert run(tool("DeleteSpace"), space_id=space) == {"space_id": space, "deleted": True}
    assert run(tool("ListSpaces")) == {"spaces": [], "returned": 0, "truncated": False}
    server.add_embedder()
    assert run(tool("ListEmbedders", max_items=1))["truncated"]


@pytest.mark.parametrize("empty", [{}, "{}", " "], ids=repr)
def test_empty_labels_from_a_model_mean_unused(space, empty):
    run(tool("UpdateSpace"), space_id=space, merge_labels={"a": "1"}, replace_labels=empty)
    renamed = run(tool("UpdateSpace"), space_id=space, name="new", replace_labels=empty)
    assert (renamed["name"], renamed["labels"]) == ("new", {"a": "1"})


def test_allow_forget_deletes_a_note_but_no_file_or_space(store, handbook):
    store.sync(handbook, collection="c")
    _, write, forget = make_goodmem_tools(store, allow_forget=True)
    write.run("note")
    file, note = (run(forget, memory_id=document.memory_id) for document in store.documents())
    assert (file.code, note["deleted"]) == ("forbidden", True)


def test_two_sets_can_be_told_apart_and_a_prefix_is_checked(store):
    made = make_goodmem_tools(store, prefix="Hr", description="the HR handbook")
    assert all("It works on: the HR handbook." in one.description for one in made)
    with pytest.raises(GoodMemInputError, match="prefix"):
        make_goodmem_tools(store, prefix="two words")


def test_all_spaces_keeps_a_stores_filter(server, store):
    other = server.add_space()
    for tenant in "ab":
        server.add(other, tenant, {"tenant": tenant})
    made = make_goodmem_tools(store.where({"tenant": "a"}), allow_admin=True, all_spaces=True)
    [listing] = (one for one in made if one.name == "GoodMemListMemories")
    assert [m["metadata"] for m in run(listing, space_id=other)["memories"]] == [{"tenant": "a"}]


def test_a_listing_without_max_items_has_no_end(server):
    for _ in range(101):
        server.add_space()
    listing = run(tool("ListSpaces", max_items=None))
    assert (listing["returned"], listing["truncated"]) == (101, False)


def test_a_json_project_names_a_tool_as_it_is_imported(server, space):
    server.add(space, "cat")
    worker = agent(tools=[{"tool_type": "goodmem_crewai.GoodMemSearchTool", "space_ids": [space]}])
    assert run(worker.tools[0], query="cat")["total_results"] == 1
