import asyncio
import inspect

import dspy
import pytest
from dspy.utils.dummies import DummyLM

from goodmem_dspy import GoodMemClient, GoodMemInputError, make_goodmem_tools
from operations import EVERYTHING, tools
from scripted import DSPY_3, HAS_ASYNC, calling, last_prompt
from testkit import UNKNOWN_ID, pdf
from testkit.server import KEY

SIGNATURES = {
    "goodmem_search": {"query": ..., "top_k": 5},
    "goodmem_remember": {"text": ...},
    "goodmem_upload_file": {"file_name": ...},
    "list_spaces": {},
    "list_embedders": {},
    "get_space": {"space_id": ...},
    "create_space": {"name": ..., "embedder_id": ...},
    "update_space": {"space_id": ..., "name": None, "labels": None, "replace_labels": False},
    "list_memories": {"space_id": ...},
    "get_memory": {"memory_id": ..., "include_content": True},
    "delete_memory": {"memory_id": ...},
    "delete_space": {"space_id": ...},
}
TYPES = {
    "labels": "object",
    "top_k": "integer",
    "replace_labels": "boolean",
    "include_content": "boolean",
}


def prompt_after(made, *calls):
    with dspy.context(lm=(lm := calling(*calls))):
        assert (
            dspy.ReAct("question -> answer", tools=made, max_iters=20)(question="?").answer
            == "done"
        )
    return last_prompt(lm)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_schemas_are_pinned(space, tmp_path, asynchronous):
    client = GoodMemClient(upload_dir=tmp_path)
    made = make_goodmem_tools(
        client, space, allow_upload=True, all_spaces=True, asynchronous=asynchronous, **EVERYTHING
    )
    assert [dspy.Tool(tool).name for tool in made] == list(SIGNATURES)
    for tool in made:
        shown, expected = dspy.Tool(tool), SIGNATURES[tool.__name__]
        parameters = inspect.signature(tool).parameters.values()
        assert {p.name: ... if p.default is p.empty else p.default for p in parameters} == expected
        assert list(shown.args) == list(expected)
        assert shown.desc.endswith(".")
        for name, schema in shown.args.items() if DSPY_3 else ():
            assert schema.get("anyOf", [schema])[0]["type"] == TYPES.get(name, "string")
            assert schema["description"].endswith(".")
            assert ("pattern" in schema) == name.endswith("_id")


def test_the_default_set_searches_and_remembers(space):
    assert list(vars(tools(space))) == ["goodmem_search", "goodmem_remember"]
    assert list(vars(tools(space, allow_write=False, prefix="hr_", filter="TRUE"))) == [
        "hr_goodmem_search"
    ]


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"metadata_filter": "TRUE"}, "mapping"),
        ({"allow_upload": True}, "upload_dir"),
        ({"allow_delete": "false"}, "True or False"),
        ({"prefix": "two words"}, "prefix"),
        ({"client": object()}, "GoodMemClient"),
    ],
)
def test_a_set_that_cannot_work_is_refused_when_built(space, options, remedy):
    with pytest.raises(GoodMemInputError, match=remedy):
        tools(space, **options)


def test_an_agent_finds_at_once_what_it_remembered(server, space):
    server.state.indexing = 0.2
    server.add(space, "The code is 9999.", {"tenant": "b"})
    made = make_goodmem_tools(GoodMemClient(f"{KEY}\n"), space, metadata_filter={"tenant": "a"})
    prompt = prompt_after(
        [dspy.Tool(tool) for tool in made],
        ("goodmem_remember", {"text": "The code is 暗号."}),
        ("goodmem_search", {"query": "code"}),
    )
    assert prompt.count("The code is 暗号.") == 2
    assert "9999." not in prompt
    assert KEY not in prompt


def test_a_search_result_has_the_documented_keys(server, space):
    memory_id = server.add(space, "cat food", {"source": "a.md"})
    hit = {"text": "cat food", "source": "a.md", "memoryId": memory_id, "score": 0.707}
    hit |= {"scoreKind": "vector", "metadata": {"source": "a.md"}}
    assert tools(space).goodmem_search("cat", "3") == {
        "success": True,
        "results": [hit],
        "totalResults": 1,
        "partial": False,
        "statuses": [],
    }


def test_every_tool_together_cannot_reach_another_tenant_or_space(server, space, tmp_path):
    other = server.add_space("other")
    theirs = [
        server.add(space, "b's secret", {"tenant": "b"}),
        server.add(other, "far secret", {"tenant": "a"}),
    ]
    (tmp_path / "a.txt").write_text("uploaded")
    client = GoodMemClient(upload_dir=tmp_path)
    made = tools(space, client, allow_upload=True, metadata_filter={"tenant": "a"}, **EVERYTHING)
    refused = [
        *(act(i) for act in (made.get_memory, made.delete_memory) for i in theirs),
        *(act(other) for act in (made.get_space, made.list_memories, made.delete_space)),
        *(made.update_space(i, "mine") for i in (space, other)),
        made.delete_space(space),
    ]
    assert not any(result["success"] for result in refused)
    assert not hasattr(made, "create_space")
    mine = [made.goodmem_remember("secret of mine"), made.goodmem_upload_file("a.txt")]
    seen = str([made.goodmem_search("secret", 20), made.list_memories(space), made.list_spaces()])
    assert not any(hidden in seen for hidden in (*theirs, other))
    assert all(server.state.memory(m["memoryId"]).metadata["tenant"] == "a" for m in mine)
    assert made.get_memory(mine[0]["memoryId"])["content"] == "secret of mine"
    assert (len(server.state.memories), len(server.state.spaces)) == (4, 2)


def test_all_spaces_widens_the_spaces_but_not_the_filter(server, space):
    other = server.add_space()
    for tenant in "ab":
        server.add(other, tenant, {"tenant": tenant})
    made = tools(space, all_spaces=True, metadata_filter={"tenant": "a"}, **EVERYTHING)
    assert [m["metadata"] for m in made.list_memories(other)["memories"]] == [{"tenant": "a"}]
    assert made.goodmem_search("a")["results"] == []


def test_top_k_is_capped(server, space):
    for number in range(30):
        server.add(space, f"cat {number}")
    made = make_goodmem_tools(GoodMemClient(), space)
    prompt = prompt_after(made, ("goodmem_search", {"query": "cat", "top_k": 100_000}))
    assert (prompt.count("memoryId"), "truncated" in prompt) == (20, True)


def test_a_server_error_reaches_the_model_as_one_sentence(server, space):
    server.fail(500)
    made = make_goodmem_tools(GoodMemClient(), space)
    prompt = prompt_after(made, ("goodmem_search", {"query": "cat"}))
    assert "GoodMem failed (HTTP 500: Injected failure for [key]); see the server" in prompt
    assert "Traceback" not in prompt


@pytest.mark.skipif(not HAS_ASYNC, reason="this DSPy has no acall")
def test_async_agents_overlap(server, space):
    server.add(space, "the cat sat")
    server.latency = 0.3
    made = make_goodmem_tools(GoodMemClient(), space, asynchronous=True)

    async def one():
        agent = dspy.ReAct("question -> answer", made)
        agent.set_lm(lm := calling(("goodmem_search", {"query": "cat"})))
        await agent.acall(question="?")
        return last_prompt(lm)

    async def crowd():
        return await asyncio.gather(*(one() for _ in range(4)))

    for _ in range(2):
        server.most_in_flight = 0
        assert all("the cat sat" in prompt for prompt in asyncio.run(crowd()))
        assert server.most_in_flight > 1


def test_a_store_alone_is_enough(server, store, tmp_path):
    (tmp_path / "app.py").write_text("code")
    north = store.where({"tenant": "north"})
    _, remember, upload = make_goodmem_tools(north, allow_upload=True, upload_dir=tmp_path)
    assert (remember("note")["success"], upload("app.py")["success"]) == (True, True)
    assert north.erase() == 2
    with pytest.raises(AttributeError, match="cannot be changed"):
        remember.metadata_filter = {"tenant": "south"}


@pytest.mark.parametrize("name", [".env", "secrets.yaml", ".ssh/config", "keys/id_rsa"])
def test_a_model_cannot_upload_a_credential(server, store, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(f"GOODMEM_API_KEY={KEY}")
    upload = make_goodmem_tools(store, allow_upload=True, upload_dir=tmp_path)[-1]
    assert "not uploaded" in upload(name)["error"]


def test_allow_forget_deletes_a_note_but_no_file_or_space(server, store, tmp_path):
    (tmp_path / "a.md").write_text("file")
    store.sync(tmp_path, collection="c")
    made = tools(store, allow_forget=True)
    assert list(vars(made)) == ["goodmem_search", "goodmem_remember", "delete_memory"]
    made.goodmem_remember("note")
    assert [made.delete_memory(d.memory_id)["success"] for d in store.documents()] == [False, True]
    assert len(server.sent("get_memory")) == 2


@pytest.mark.parametrize("empty", [{}, "", "{}", None], ids=repr)
def test_empty_labels_from_a_model_mean_unused(server, space, empty):
    update = dspy.Tool(tools(space, allow_admin=True).update_space)
    update(space_id=space, labels={"a": "1"})
    renamed = update(space_id=space, name="new", labels=empty, replace_labels=True)
    assert (renamed["name"], renamed["labels"]) == ("new", {"a": "1"})


@pytest.mark.parametrize(("top_k", "count"), [(None, 5), ("3", 3), ("", 5), (2.0, 2)])
def test_top_k_is_taken_as_a_model_writes_it(store, top_k, count):
    store.add([f"cat {number}" for number in range(9)])
    search = dspy.Tool(make_goodmem_tools(store)[0])
    assert search(query="cat", top_k=top_k)["totalResults"] == count


def test_a_result_has_its_page_and_when_partial_a_warning(store, tmp_path):
    (tmp_path / "terms.pdf").write_bytes(pdf("cat", "dog"))
    store.sync(tmp_path, collection="c")
    found = make_goodmem_tools(store, reranker_id=UNKNOWN_ID)[0]("cat")
    assert (found["results"][0]["page"], found["results"][0]["lastPage"]) == (1, 2)
    assert (found["success"], "RERANKING_FAILED" in found["warning"]) == (True, True)


def test_two_sets_can_be_told_apart(store):
    hr = make_goodmem_tools(store, prefix="hr_", description="the HR handbook")
    assert all(dspy.Tool(tool).desc.endswith("It works on: the HR handbook.") for tool in hr)


@pytest.mark.skipif(not hasattr(dspy, "LocalInterpreter"), reason="this DSPy has no such RLM")
def test_async_tools_work_in_an_rlm(store):
    store.add("the cat sat")
    code = "SUBMIT(answer=goodmem_search('cat')['results'][0]['text'])"
    made = make_goodmem_tools(store, asynchronous=True)
    agent = dspy.RLM("question -> answer", tools=made, interpreter_factory=dspy.LocalInterpreter)
    with dspy.context(lm=DummyLM([{"plan": "so", "code": code}])):
        assert asyncio.run(agent.acall(question="?")).answer == "the cat sat"
