"""CrewAI's own ``knowledge_sources=``, through ``use_goodmem_knowledge``."""

import asyncio
import importlib.util
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource
from crewai.knowledge.source.text_file_knowledge_source import TextFileKnowledgeSource

from goodmem_crewai import GoodMemError, GoodMemKnowledge, use_goodmem_knowledge
from scripted import agent, crew, prompt_of


def sources(text):
    return {"knowledge_sources": [StringKnowledgeSource(content=text)]}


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
def test_each_crew_keeps_its_own_sources_when_the_namespace_changes(server, space, owner):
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


def test_a_later_call_may_change_only_the_namespace(server, space):
    server.state.keys["another-key"] = ()
    use_goodmem_knowledge(space, "one")
    with ThreadPoolExecutor() as pool:
        pool.submit(use_goodmem_knowledge, space, "two").result()
    for other in ({"metadata_filter": {"tenant": "b"}}, {"api_key": "another-key"}):
        with pytest.raises(GoodMemError, match="only the namespace"):
            use_goodmem_knowledge(space, "two", **other)
    with pytest.raises(GoodMemError, match="only the namespace"):
        use_goodmem_knowledge(server.add_space(), "two")


@pytest.mark.parametrize("owner", ["agent", "crew"])
def test_handlers_that_await_before_they_build_a_crew_get_only_their_own_sources(space, owner):
    async def handle(limit):
        use_goodmem_knowledge(space, f"shop {limit}")
        await asyncio.sleep(0)
        given = {owner: sources(f"The refund limit is {limit}.")}
        worker = agent(**given.get("agent", {}))
        await crew(worker, **given.get("crew", {})).akickoff()
        return re.findall(r"\$\d+", worker.llm.prompts[-1])

    async def serve():
        return await asyncio.gather(handle("$100"), handle("$200"))

    assert asyncio.run(serve()) == [["$100"], ["$200"]]


def test_an_edited_source_leaves_its_old_text_out_of_the_prompt(space, tmp_path):
    use_goodmem_knowledge(space, "shop")
    for limit in ("100 euros", "250 euros"):
        (tmp_path / "limit.txt").write_text(f"The refund limit is {limit}.")
        source = TextFileKnowledgeSource(file_paths=[tmp_path / "limit.txt"])
        prompt = prompt_of(agent(knowledge_sources=[source]))
        assert re.findall(r"\d+ euros", prompt) == [limit]


def test_a_crews_source_that_could_not_be_stored_is_no_miss(server, space):
    use_goodmem_knowledge(space, "shop")
    server.state.unembeddable = "receipt"
    with pytest.raises(GoodMemError, match="could not be stored"):
        crew(agent(), **sources("A receipt.")).query_knowledge(["receipt"])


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
        "goodmem_sources": "3d79a1ff-4fa0-5b4e-8653-67e543792d12",
        "goodmem_digest": "2817382c-523c-5b53-8bb2-0f6493f29287",
    }
