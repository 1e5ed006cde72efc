import asyncio

import pytest

from goodmem_crewai import GoodMemError, GoodMemKnowledge
from scripted import agent, crew, llm, prompt_of
from testkit import UNKNOWN_ID
from testkit.server import RERANKER_ID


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
