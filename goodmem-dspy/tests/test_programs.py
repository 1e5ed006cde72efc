import asyncio
import copy
import json
import pickle

import cloudpickle
import dspy
import pytest

from goodmem_dspy import GoodMemClient, GoodMemRM, make_goodmem_tools
from scripted import DSPY_3, RAG, answering
from testkit import TESTS, python
from testkit.server import EMBEDDER_ID, KEY, RERANKER_ID


@pytest.fixture
def examples(server, space):
    for tenant in "abcd":
        for number in range(8):
            server.add(space, f"fact {number} of {tenant}", {"tenant": tenant})
    return [
        dspy.Example(question=f"fact {number}", tenant=tenant, answer="yes").with_inputs(
            "question", "tenant"
        )
        for number in range(8)
        for tenant in "abcd"
    ]


@pytest.fixture
def program(server, space, examples):
    used = RAG(
        GoodMemRM(space, KEY, server.url, k=1, metadata_filter={"tenant": "b"}, cache_ttl=60)
    )
    assert used.rm("fact 3").texts == ["fact 3 of b"]
    return used


def right(example, prediction, trace=None):
    return prediction.context == [f"{example.question} of {example.tenant}"]


def test_a_copys_settings_are_its_own_and_its_cache_is_shared(server, program):
    for clone in (copy.deepcopy(program), program.deepcopy(), program.reset_copy()):
        assert clone.rm("fact 3").texts == ["fact 3 of b"]
        clone.rm.k = 2
    assert (program.rm.k, len(server.requests)) == (1, 1)


@pytest.mark.parametrize("how", ["pickle", "json", "whole program"])
def test_a_saved_program_searches_in_a_new_process_and_holds_no_key(program, space, tmp_path, how):
    if how == "pickle":
        (tmp_path / "x").write_bytes(cloudpickle.dumps(program))
        assert pickle.loads(pickle.dumps(program.rm))("fact 3").texts == ["fact 3 of b"]
        load = "p = pickle.load(open('x', 'rb'))"
    elif how == "json":
        program.save(str(tmp_path / "x.json"))
        load = f"p = RAG(GoodMemRM({space!r}, k=9, metadata_filter={{'tenant': 'b'}}))"
        load += "; p.load('x.json')"
    else:
        program.save(str(tmp_path / "x"), save_program=True)
        load = "p = dspy.load('x', allow_pickle=True)" if DSPY_3 else "p = dspy.load('x')"
    assert not any(KEY.encode() in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())
    imports = "import pickle, dspy; from scripted import RAG; from goodmem_dspy import GoodMemRM"
    assert python(f"{imports}\n{load}\nprint(p.rm('fact 3'))", cwd=tmp_path) == "fact 3 of b\n"


def test_a_saved_agent_works_in_a_new_process_and_holds_no_key(server, space, examples, tmp_path):
    tools = make_goodmem_tools(GoodMemClient(KEY), space, metadata_filter={"tenant": "c"})
    assert pickle.loads(pickle.dumps(tools))[0]("fact 3", 1)["results"][0]["text"] == "fact 3 of c"
    agent = dspy.ReAct("question -> answer", tools=tools).deepcopy()
    agent.save(str(tmp_path / "state.json"))
    (tmp_path / "agent").write_bytes(cloudpickle.dumps(agent))
    agent.save(str(tmp_path / "whole"), save_program=True)
    assert not any(KEY.encode() in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())
    code = """
import pickle, dspy, scripted
agent = pickle.load(open("agent", "rb"))
agent.load("state.json")
dspy.configure(lm=(lm := scripted.calling(("goodmem_search", {"query": "fact 3"}))))
agent(question="?")
print(scripted.last_prompt(lm))
"""
    assert "fact 3 of c" in python(code, cwd=tmp_path)


def test_a_state_file_keeps_what_tuning_chooses(space, program):
    tuned = {"k": 2, "reranker_id": RERANKER_ID, "fetch_k": 9, "min_score": 0.1}
    tuned |= {
        "keyword_weight": 0.3,
        "embedder_weights": {EMBEDDER_ID: 2},
        "hnsw": {"ef_search": 99},
    }
    program.rm.load_state(json.loads(json.dumps(GoodMemRM(space, **tuned).dump_state())))
    assert program.rm.dump_state() == tuned
    program.rm.load_state({"k": 1, "min_score": None})
    assert (program.rm.reranker_id, program.rm("fact 3").texts) == (RERANKER_ID, ["fact 3 of b"])


def test_a_state_file_cannot_change_whose_data_is_searched(program):
    program.rm.load_state({"metadata_filter": None, "space_ids": [], "_store": None})
    program.rm.load_state({"k": 2, "strict": True, "_searcher": None, "base_url": "http://x"})
    assert (program.rm.k, program.rm.strict, program.rm("fact 3").texts[0]) == (
        2,
        False,
        "fact 3 of b",
    )


def test_evaluating_on_threads_equals_the_serial_run(server, space, examples):
    server.latency, scores = 0.02, []
    with dspy.context(lm=answering()):
        for threads in (1, 16):
            evaluate = dspy.Evaluate(devset=examples, metric=right, num_threads=threads)
            result = evaluate(RAG(GoodMemRM(space, k=1, strict=True)))
            scores.append(getattr(result, "score", result))
    assert scores == [100, 100]
    assert server.most_in_flight > 1


@pytest.mark.parametrize("search", [False, True])
def test_an_optimizer_compiles_with_one_request_for_each_query(server, space, examples, search):
    optimizer = dspy.BootstrapFewShot(metric=right)
    if search:
        optimizer = dspy.BootstrapFewShotWithRandomSearch(
            right, num_candidate_programs=2, num_threads=4
        )
    with dspy.context(lm=answering()):
        compiled = optimizer.compile(
            RAG(GoodMemRM(space, k=1, cache_ttl=600)), trainset=examples[:8]
        )
        assert right(examples[0], compiled(**examples[0].inputs()))
    asked = [json.dumps(body) for body in server.sent("retrieve")]
    assert len(asked) == len(set(asked)) == (8 if search else 4)


def test_what_the_last_release_pickled_opens_and_keeps_its_tenant(server):
    server.load_golden(TESTS / "core/golden/documents-0.5.json")
    saved = pickle.loads((TESTS / "golden/objects-0.5.pickle").read_bytes())
    for objects in (saved, pickle.loads(pickle.dumps(saved))):
        rm = objects["retriever"]
        assert rm("note").texts == objects["passages"].texts == ["A plain note.", "An order note."]
        assert (rm.reranker_id, rm.fetch_k, rm.min_score, rm.cache_ttl) == (RERANKER_ID, 9, -1, 60)
        assert "draft" in server.sent("retrieve")[-1]["spaceKeys"][0]["filter"]
        for found in (
            objects["tools"][0]("south"),
            asyncio.run(objects["async_tools"][0]("south")),
        ):
            assert {hit["metadata"]["tenant"] for hit in found["results"]} == {"north"}
        assert objects["client"].list_spaces() == objects["listing"]
        assert (objects["outcome"].hits[0].page, objects["report"].failed) == (None, {})
