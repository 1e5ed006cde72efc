import asyncio
import importlib.util
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource

from goodmem_crewai import GoodMemError, GoodMemKnowledge, use_goodmem_knowledge
from scripted import agent, crew, llm, prompt_of
from testkit import UNKNOWN_ID
from testkit.server import RERANKER_ID


def sources(text):
    return {"knowledge_sources": [StringKnowledgeSource(content=text)]}


@pytest.mark.parametrize("native", [False, True])
def test_knowledge_follows_its_files_and_cites_them(server, space, handbook, native):
    def run():
        knowledge = GoodMemKnowledge(space, paths=[handbook], collection_name="handbook")
        return prompt_of(agent(knowledge=knowledge, llm=llm(native=native)))

    assert "[refunds.md] The refund limit is $500." in run()
    (handbook / "refunds.md").write_text("The refund limit is $900.")
    prompt = run()
    assert ("$900" in prompt, "$500" in prompt) == (True, False)
    server.requests.clear()
    assert "$900" in run()
    assert {request.route for request in server.requests} == {
        "get_space",
        "list_memories",
        "retrieve",
    }


def test_a_later_sync_is_not_misled_by_the_working_directory(space, handbook, monkeypatch):
    monkeypatch.chdir(handbook.parent)
    knowledge = GoodMemKnowledge(space, "handbook", "handbook")
    monkeypatch.chdir(handbook)
    assert knowledge.sync().unchanged == ["refunds.md"]


def test_without_paths_it_only_searches(server, space, handbook):
    GoodMemKnowledge(space, [handbook], "handbook")
    server.add(space, "Someone else's refund note.")
    reader = GoodMemKnowledge(space, collection_name="handbook", filter="TRUE")
    assert not reader.sync().removed
    assert len(reader.query(["refund"])) == 2


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"api_key": "wrong-key"}, "API key"),
        ({"space_id": UNKNOWN_ID}, "No space"),
        ({"reranker_id": UNKNOWN_ID}, "No reranker"),
        ({"collection_name": None}, "collection_name"),
        ({"paths": ["missing/"]}, "does not exist"),
        ({"paths": [""]}, "does not exist"),
        ({"filter": "TRUE"}, "mapping"),
    ],
)
def test_a_wrong_set_up_fails_when_it_is_built(server, space, handbook, wrong, message):
    with pytest.raises(GoodMemError, match=message):
        GoodMemKnowledge(**{"space_id": space, "paths": handbook, "collection_name": "c", **wrong})
    assert not server.memories(space)


def test_only_its_own_threshold_drops_passages(space, handbook):
    options = {"collection_name": "handbook", "reranker_id": RERANKER_ID}
    assert "$500" in prompt_of(agent(knowledge=GoodMemKnowledge(space, handbook, **options)))
    with pytest.warns(UserWarning, match="removed every hit"):
        assert GoodMemKnowledge(space, min_score=0.6, **options).query(["refund"]) == []


@pytest.mark.parametrize("owner", ["agent", "crew"])
def test_copies_async_runs_and_resets_work(server, space, handbook, owner):
    given = {"knowledge": GoodMemKnowledge(space, handbook, "handbook", allow_reset=True)}
    worker = agent(**given if owner == "agent" else {})
    team = crew(worker, **given if owner == "crew" else {})
    team.copy().kickoff()
    team.kickoff_for_each([{}, {}])
    asyncio.run(team.akickoff())
    assert ["$500" in prompt for prompt in worker.llm.prompts] == [True] * 4
    team.reset_memories("knowledge")
    assert not server.memories(space)


def test_knowledge_sources_go_to_goodmem_each_to_its_owner(server, space):
    server.add(space, "Someone else's refund note.")
    use_goodmem_knowledge(space, "shop", allow_reset=True)
    sales = agent("sales\n", **sources("The sales refund limit is $100."))
    legal = agent("legal", **sources("The legal refund limit is $200."))
    team = crew(sales, legal, **sources("Every refund needs a receipt."))
    team.kickoff_for_each([{}, {}, {}])
    asyncio.run(team.akickoff())
    for worker, own, other in ((sales, "$100", "$200"), (legal, "$200", "$100")):
        assert len(worker.llm.prompts) == 4
        for prompt in worker.llm.prompts:
            assert [text in prompt for text in (own, "receipt", other, "else's")] == [
                True,
                True,
                False,
                False,
            ]
    assert list(server.state.embedded.values()) == [1] * 4
    team.reset_memories("knowledge")
    assert server.texts(space) == ["Someone else's refund note."]


@pytest.mark.parametrize("owner", ["agent", "crew"])
def test_each_crew_keeps_the_namespace_that_it_was_built_in(server, space, owner):
    """This guards the private hooks in sources.py."""
    crews = {}
    for limit in ("$100", "$200"):
        use_goodmem_knowledge(space, f"shop {limit}")
        given = {owner: sources(f"The refund limit is {limit}.")}
        crews[limit] = crew(agent(**given.get("agent", {})), **given.get("crew", {}))
    for team in (*crews.values(), *crews.values()):
        team.kickoff_for_each([{}])
        team.kickoff()
    for limit, team in crews.items():
        assert [re.findall(r"\$\d+", prompt) for prompt in team.agents[0].llm.prompts] == [
            [limit]
        ] * 4
    assert len(server.memories(space)) == 2


@pytest.mark.skipif(
    not importlib.util.find_spec("crewai.tools.knowledge_tools"),
    reason="This CrewAI gives a lone agent no knowledge",
)
def test_a_lone_agent_searches_its_own_knowledge(space, handbook):
    use_goodmem_knowledge(space, "one")
    early = agent(**sources("A $100 refund."))
    use_goodmem_knowledge(space, "two")
    late = agent(**sources("A $200 refund."))
    reader = agent(knowledge=GoodMemKnowledge(space, handbook, "h"))
    for worker, expected in ((late, "$200"), (early, "$100"), (reader, "$500")):
        worker.llm.calls.append(("search_knowledge", {"queries": ["refund"]}))
        worker.kickoff("What is the refund limit?")
        assert set(re.findall(r"\$\d+", worker.llm.prompts[-1])) == {expected}


def test_another_thread_cannot_switch_the_namespace(space):
    use_goodmem_knowledge(space, "one")
    with ThreadPoolExecutor() as pool, pytest.raises(GoodMemError, match="Another thread"):
        pool.submit(use_goodmem_knowledge, space, "two").result()


def test_an_agents_sources_are_not_in_the_crews_or_anyones_knowledge(space):
    use_goodmem_knowledge(space, "shop")
    other = agent(knowledge=GoodMemKnowledge(space, collection_name="all"))
    team = crew(agent("crew", **sources("A $100 refund.")), other, **sources("A receipt."))
    team.kickoff()
    assert ["$100" in worker.llm.prompts[-1] for worker in team.agents] == [True, False]


def test_the_stored_format_of_sources_is_pinned(server, space):
    use_goodmem_knowledge(space, "shop")
    crew(agent(), **sources("text"))
    assert server.memories(space)[0].metadata == {
        "goodmem_sources": "3d79a1ff-4fa0-5b4e-8653-67e543792d12"
    }
