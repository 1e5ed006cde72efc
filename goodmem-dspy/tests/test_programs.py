import copy
import json
import pickle

import cloudpickle
import dspy
import pytest

from goodmem_dspy import GoodMemClient, GoodMemRM, make_goodmem_tools
from scripted import DSPY_3, RAG, answering
from testkit import python
from testkit.server import KEY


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


def test_a_state_file_changes_only_k_and_min_score(program):
    assert json.loads(json.dumps(program.rm.dump_state())) == {"k": 1, "min_score": None}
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
