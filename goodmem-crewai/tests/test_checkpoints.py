"""CrewAI keeps checkpoint state for the whole process, so each step has its own."""

import gzip
import os

import crewai
import pytest
from packaging.version import Version

from goodmem_crewai import GoodMemSearchTool
from testkit import TESTS, python
from testkit.server import KEY, LLM_ID

PRELUDE = """
import glob, os, sys
from crewai import Crew, Knowledge
from crewai.state.checkpoint_config import CheckpointConfig
from goodmem_crewai import *
from scripted import agent, crew, llm, wait_for_checkpoints

wait_for_checkpoints()
space, key, url = sys.argv[1:]
TASKS = ["First, the refund limit?", "Then the refund limit?", "Last, the refund limit?"]

def save(team, folder):
    team.checkpoint = CheckpointConfig(location=folder)
    team.kickoff()

def saved(folder):
    first = min(glob.glob(f"{folder}/**/*.json", recursive=True), key=os.path.getmtime)
    return CheckpointConfig(restore_from=first)
"""
EVERYTHING = """
own = {"api_key": key, "base_url": url}
memory = GoodMemMemory(space, metadata_filter={"tenant": "m"}, llm=llm(), **own)
memory.remember("A remembered refund fact.", "/x")
worker = agent(
    knowledge=GoodMemKnowledge(space, "handbook", "h", metadata_filter={"tenant": "a"}, **own),
    tools=make_goodmem_tools(space, metadata_filter={"tenant": "t"}, **own),
    **{"memory": memory.slice(["/x"])} if OWNER == "agent" else {},
)
save(crew(worker, tasks=TASKS, **{"memory": memory} if OWNER == "crew" else {}), "one")
"""
RESUME = """
[worker] = team.agents
worker.llm.calls.append(("good_mem_search", {"query": "refund"}))
save(team, AGAIN)
print(worker.llm.prompts, team.tasks[-1].tools[0].run(query=None).message)
"""


@pytest.fixture
def step(server, space, handbook):
    server.add(space, "A refund fact for the tool.", {"tenant": "t"})
    server.add(space, "A refund fact of another tenant.", {"tenant": "b"})

    def run(code, environment=True):
        variables = {k: v for k, v in os.environ.items() if environment or "GOODMEM" not in k}
        return python(PRELUDE + code, space, KEY, server.url, cwd=handbook.parent, env=variables)

    return run


def refusal(call):
    return f"try:\n    {call}\nexcept Exception as error:\n    print('refused', error)"


@pytest.mark.parametrize("owner", ["crew", "agent"])
def test_a_crew_comes_back_whole_and_can_be_saved_again(step, tmp_path, owner):
    step(f"OWNER = {owner!r}" + EVERYTHING)
    given = "connection=GoodMemConnection(base_url=url, api_key=key)"
    outputs = [
        step("team, AGAIN = restore_checkpoint(Crew, saved('one')), 'two'" + RESUME),
        step(
            f"team, AGAIN = restore_checkpoint(Crew, saved('two'), {given}), 'three'" + RESUME,
            False,
        ),
    ]
    for output in outputs:
        for part in (
            "[refunds.md] The refund limit",
            "A remembered refund",
            "for the tool",
            "not blank",
        ):
            assert part in output
        assert "another tenant" not in output
    files = list(tmp_path.rglob("*.json"))
    assert files
    assert not any(KEY in file.read_text() for file in files)
    assert "saved for" in step(refusal("restore_checkpoint(Crew, saved('one'))"), False)


@pytest.mark.parametrize(
    "part",
    ["knowledge=GoodMemKnowledge(space, 'handbook', 'handbook')", "memory=GoodMemMemory(space)"],
)
def test_a_plain_restore_does_not_run_on_without_goodmem(step, tmp_path, part):
    step(f"save(crew(agent(), tasks=TASKS, {part}), 'one')")
    output = step(refusal("Crew.from_checkpoint(saved('one'))"))
    assert "refused" in output
    assert "goodmem_crewai.restore_checkpoint" in output
    assert sorted(path.name for path in tmp_path.iterdir()) == ["handbook", "one"]


def test_a_process_without_us_does_not_reach_for_openai_or_lancedb(step, tmp_path):
    step("save(crew(agent(), tasks=TASKS, memory=GoodMemMemory(space)), 'one')")
    use = "Crew.from_checkpoint(saved('one')).memory.recall('fact')"
    code = PRELUDE.replace("from goodmem_crewai import *", "") + refusal(use)
    assert "goodmem_crewai.restore_checkpoint" in python(code, "", "", "", cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["handbook", "one"]


def test_a_filter_whose_keys_look_like_credentials_comes_back_whole(server, space, step):
    for tenant in ("tenant-a", "tenant-b"):
        server.add(space, f"The refund of {tenant}.", {"session": tenant, "token": tenant})
    save = """
os.environ["TENANT"] = "tenant-a"
own = {"metadata_filter": {"session": "tenant-a", "token": "tenant-a"}}
knowledge, tools = GoodMemKnowledge(space, **own), make_goodmem_tools(space, **own)
save(crew(agent(knowledge=knowledge, tools=tools), tasks=TASKS), "one")
"""
    search = """
os.environ["TENANT"] = "tenant-b"
[worker] = restore_checkpoint(Crew, saved("one")).agents
print(worker.knowledge.query(["refund"]), worker.tools[0].run(query="refund"))
"""
    step(save)
    output = step(search)
    assert output.count("The refund of tenant-a.") == 2
    assert "tenant-b" not in output


def test_a_flow_comes_back_with_the_memory_that_it_was_given(step):
    flow = """
from crewai.flow.flow import Flow, start

class Steps(Flow):
    @start()
    def first(self):
        return 1
"""
    save = """
memory = GoodMemMemory(space)
for tenant in "ab":
    memory.remember(f"fact of {tenant}", f"/{tenant}")
when = CheckpointConfig(location="one", on_events=["method_execution_finished"])
Steps(memory=memory.scope("/a"), checkpoint=when).kickoff()
"""
    step(flow + save)
    recall = (
        "print([m.record.content for m in restore_checkpoint(Steps, saved('one')).recall('fact')])"
    )
    assert "['fact of a']" in step(flow + recall)


def test_the_knowledge_factory_does_not_take_over_a_plain_restore(step):
    step(
        "save(crew(agent(knowledge=GoodMemKnowledge(space, 'handbook', 'h')), tasks=TASKS), 'one')"
    )
    use = "use_goodmem_knowledge(space, 'shop')\n"
    assert "restore_checkpoint" in step(use + refusal("Crew.from_checkpoint(saved('one'))"))
    query = "print(restore_checkpoint(Crew, saved('one')).agents[0].knowledge.query(['refund']))"
    assert "[refunds.md] The refund limit" in step(use + query)


def test_threads_that_restore_at_once_each_keep_their_own_key(server, step):
    server.state.keys |= {"key-of-a": (), "key-of-b": ()}
    step("OWNER = 'crew'" + EVERYTHING)
    server.latency = 0.02
    server.requests.clear()
    code = """
from concurrent.futures import ThreadPoolExecutor

def restore(name):
    connection = GoodMemConnection(base_url=url, api_key=f"key-of-{name}")
    team = restore_checkpoint(Crew, saved("one"), connection=connection)
    team.agents[0].knowledge.query([name])
    team.agents[0].tools[0].run(query=name)
    team.memory.recall(name)

with ThreadPoolExecutor(2) as pool:
    list(pool.map(restore, "ab" * 5))
"""
    step(code, False)
    searches = [(r.body["message"], r.key[-1]) for r in server.requests if r.route == "retrieve"]
    assert sorted(searches) == [("a", "a")] * 15 + [("b", "b")] * 15


def test_a_store_and_its_sources_come_back_from_sqlite_and_can_be_saved_again(step):
    prelude = """
import sqlite3
from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource
from crewai.state.provider.sqlite_provider import SqliteProvider
from crewai.state.provider import sqlite_provider as sql
if sqlite3.sqlite_version_info < (3, 45):  # It has no jsonb(), which CrewAI writes with.
    sql._INSERT = sql._INSERT.replace("jsonb(", "json(")
sources = [StringKnowledgeSource(content="A refund source.")]
rows = lambda: list(sqlite3.connect("c.db").execute("select id from checkpoints order by rowid"))
"""
    save = """
store = GoodMemStore(space).where({"tenant": "t", "token": "x"})
store.add("A refund note.")
knowledge = GoodMemKnowledge(store, collection_name="s", sources=sources)
tools = make_goodmem_tools(store, llm_id=LLM_ID, llm_options={"gen_token_budget": 77})
team = crew(agent(knowledge=knowledge, tools=tools), tasks=TASKS, memory=GoodMemMemory(store))
team.checkpoint = CheckpointConfig(location="c.db", provider=SqliteProvider())
team.kickoff()
"""
    resume = """
before = len(rows())
team = restore_checkpoint(Crew, CheckpointConfig(restore_from=f"c.db#{rows()[0][0]}"))
[worker] = team.agents
team.kickoff()
print(worker.llm.prompts, worker.tools[0].run(query="refund"), worker.tools[0].llm_options)
print("saved again:", len(rows()) > before)
"""
    step(f"LLM_ID = {LLM_ID!r}" + prelude + save)
    output = step(prelude + resume + refusal("worker.knowledge.sync()"))
    for part in ("A refund source.", "A refund note.", "77", "saved again: True", "assign them"):
        assert part in output
    assert "for the tool" not in output


def test_a_checkpoint_of_the_last_release_opens(server, step, tmp_path):
    # CrewAI itself cannot open what a much older CrewAI wrote.
    written_by = "1.15.9" if Version(crewai.__version__) < Version("1.15.56") else "1.15.56"
    server.load_golden(TESTS / "golden/crew-0.5.json")
    text = gzip.decompress(
        (TESTS / f"golden/checkpoint-0.5-crewai-{written_by}.json.gz").read_bytes()
    )
    (tmp_path / "one/main").mkdir(parents=True)
    (tmp_path / "one/main/old.json").write_bytes(text.replace(b"@FOLDER@", b"."))
    code = """
team = restore_checkpoint(Crew, saved("one"))
first, second = team.agents
team.kickoff()
print(second.llm.prompts, team.memory.recency_weight)
print(first.knowledge.query(["terms"]), first.tools[0].run(query="leave"))
print("sliced:", [match.record.content for match in first.memory.recall("refund")])
"""
    output = step(code)
    for part in ("[faqs.md] Refunds", "$740", "] 0.0", "[terms.pdf, p. 1]", '"Leave is 25 days."'):
        assert part in output
    assert "sliced: ['The refund desk opens at nine.']" in output


def test_a_storage_that_crewai_cannot_save_is_reported(step):
    knowledge = "Knowledge('c', [], storage=GoodMemKnowledgeStorage(space))"
    step(f"save(crew(agent(knowledge={knowledge}), tasks=TASKS), 'one')")
    assert "assign the knowledge again" in step(refusal("restore_checkpoint(Crew, saved('one'))"))


def test_crewai_refuses_to_restore_knowledge_sources(step):
    use = "use_goodmem_knowledge(space, 'shop')\n"
    source = (
        "from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource as S"
    )
    team = "crew(agent(), tasks=TASKS, knowledge_sources=[S(content='text')])"
    step(f"{use}{source}\nsave({team}, 'one')")
    assert "abstract class" in step(use + refusal("restore_checkpoint(Crew, saved('one'))"))


def test_a_tampered_checkpoint_cannot_redirect_the_key(server, space):
    dump = GoodMemSearchTool(space_ids=space).model_dump(mode="json")
    dump |= {"base_url": f"{server.url}/elsewhere", "saved": False}
    assert "saved for" in GoodMemSearchTool.model_validate(dump).run(query="cat").message
    assert not server.requests
