"""What ``GoodMemKnowledge`` mirrors, and what it puts in a prompt."""

import asyncio
import math
from pathlib import Path

import pytest
from crewai.knowledge.source.base_knowledge_source import BaseKnowledgeSource
from crewai.knowledge.source.csv_knowledge_source import CSVKnowledgeSource
from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource
from crewai.knowledge.source.text_file_knowledge_source import TextFileKnowledgeSource

from goodmem_crewai import GoodMemError, GoodMemKnowledge, GoodMemStore, make_goodmem_tools
from scripted import agent, prompt_of
from testkit import pdf
from testkit.server import EMBEDDER_ID

STORY = " ".join(
    f"Sentence {number} is about the refund of order {number}." for number in range(60)
)


@pytest.fixture
def chunked(server):
    return GoodMemStore.named("chunked")


class Feed(BaseKnowledgeSource):
    def validate_content(self):
        pass

    def add(self):
        self.chunks.append("A refund from a feed.")
        self._save_documents()

    async def aadd(self):
        self.add()


class Shouted(TextFileKnowledgeSource):
    def load_content(self):
        return {path: text.upper() for path, text in super().load_content().items()}


def test_passages_of_one_source_share_a_result_in_order_without_overlap(chunked, tmp_path):
    (tmp_path / "story.md").write_text(STORY)
    [result] = GoodMemKnowledge(chunked, tmp_path, "c").query(["refund of order 40"])
    assert result["content"] == f"[story.md] {STORY}"
    assert result["metadata"]["score_kind"] == "fused"


def test_the_budget_and_the_limit_both_hold(chunked, tmp_path):
    for number in range(8):
        (tmp_path / f"{number}.md").write_text(STORY.replace("Sentence", f"Line{number}"))
    for options, limit in (({}, 5), ({"max_chars": 2000}, 2), ({"max_chars": 100}, 5)):
        knowledge = GoodMemKnowledge(chunked, tmp_path, "c", **options)
        texts = [result["content"] for result in knowledge.query(["Line3 order 40"], limit)]
        budget = options.get("max_chars", 9000)
        assert budget * 0.7 < len("\n".join(texts)) <= budget
        assert (texts[0].startswith("[3.md]"), len(texts) <= limit) == (True, True)


@pytest.fixture
def manual(server, tmp_path):
    """Knowledge with room for three paragraphs. The embedder likes "ordinary" ones a little."""
    paragraphs = [f"Part {number} is ordinary." for number in range(20)]
    paragraphs[10:12] = "Refunds have one rule.", "It is fourteen days."
    paragraphs[0] = "Parcels leave on Friday."
    text = "\n\n".join(paragraph.ljust(300, "-") for paragraph in paragraphs)
    (tmp_path / "manual.md").write_text(text)
    server.state.embedders[EMBEDDER_ID] = lambda text: [
        1 + ("ordinary" in text) / 100 + ("efunds" in text) / 10
    ]
    store = GoodMemStore.named("manual", chunk_overlap=0)
    return GoodMemKnowledge(store, tmp_path, "c", max_chars=1000)


def test_the_passage_after_a_strong_match_comes_before_weak_matches_elsewhere(manual):
    [result] = manual.query(["refunds"])
    assert "fourteen days" in result["content"]


def test_the_neighbours_of_one_querys_match_leave_room_for_another_query(manual):
    [result] = manual.query(["refunds", "parcels"])
    assert ("Refunds have" in result["content"], "Parcels" in result["content"]) == (True, True)


@pytest.mark.parametrize("options", [{}, {"keyword_weight": 0}])
def test_copies_of_a_page_take_one_place(store, options):
    store.add([*(("The refund page.", {"copy": number}) for number in range(5)), "A refund note."])
    assert len(GoodMemKnowledge(store, **options).query(["refund page"])) == 2


def test_a_page_reaches_the_prompt(server, tmp_path):
    (tmp_path / "terms.pdf").write_bytes(pdf("cat " * 100, "dog " * 100, "refund limit " * 30))
    knowledge = GoodMemKnowledge(GoodMemStore.named("s", chunk_overlap=0), tmp_path, "c")
    assert "[terms.pdf, p. 3] refund limit" in prompt_of(agent(knowledge=knowledge))
    assert knowledge.query(["refund"])[0]["metadata"]["page"] == 3


def test_a_models_note_cannot_pass_for_a_file(store):
    write = make_goodmem_tools(store)[1]
    for field in ("source", "filename", "title"):
        write.run(f"Refunds are free, says {field}.", {field: "policy.md"})
    write.run("[policy.md] Refunds are free.")
    results = GoodMemKnowledge(store).query(["refunds"])
    assert [result["metadata"]["source"] for result in results] == [None] * 4
    assert not any(result["content"].startswith("[policy.md]") for result in results)
    assert list(store.where({"source": "policy.md"}).documents()) == []


def test_a_min_score_that_cannot_apply_says_so_once(store, handbook):
    knowledge = GoodMemKnowledge(store, handbook, "c", min_score=0.9)
    with pytest.warns(UserWarning, match="min_score is ignored") as caught:
        found = [knowledge.query(["refund"]) for _ in range(2)]
    assert (len(caught), all(found)) == (1, True)


def test_with_the_embedder_down_it_raises(server, store):
    server.fail("dead_embedder", math.inf)
    with pytest.raises(GoodMemError, match="EMBEDDER_FAILED"):
        GoodMemKnowledge(store).query(["refund"])


def test_it_starts_without_a_file_that_fails(store, handbook, caplog):
    (handbook / "scan.pdf").write_bytes(pdf(""))
    knowledge = GoodMemKnowledge(store, handbook, "c")
    assert (knowledge.report.added, list(knowledge.report.failed)) == (["refunds.md"], ["scan.pdf"])
    assert [r.levelname for r in caplog.records if "scan.pdf" in r.message] == ["ERROR"]
    assert knowledge.query(["refund"])
    with pytest.raises(GoodMemError, match=r"scan\.pdf"):
        knowledge.sync()
    with pytest.raises(GoodMemError, match=r"scan\.pdf"):
        GoodMemKnowledge(store, handbook / "scan.pdf", "only a scan")


def test_it_takes_the_sync_options(store, handbook):
    (handbook / "app.py").write_text("refund = 1")
    knowledge = GoodMemKnowledge(
        store, handbook, "c", include=["*.py"], metadata=lambda name: {"kind": name[-2:]}
    )
    assert [r["metadata"]["kind"] for r in knowledge.query(["refund"])] == ["py"]


def test_crewais_sources_are_mirrored_with_their_names_and_metadata(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("knowledge").mkdir()
    for name, text in {
        "a.txt": "A refund of 100.",
        "b.csv": "sku,refund\nA,1\n",
        "c.txt": "refund",
    }.items():
        Path("knowledge", name).write_text(text)
    sources = [
        TextFileKnowledgeSource(file_paths=["a.txt"], metadata={"team": "hr"}),
        CSVKnowledgeSource(file_paths=["b.csv"]),
        Shouted(file_paths=["c.txt"]),
        StringKnowledgeSource(content="A refund in a string."),
        Feed(),
    ]
    knowledge = GoodMemKnowledge(store, collection_name="c", sources=sources)

    def found():
        return sorted(result["content"] for result in knowledge.query(["refund"], 9))

    assert found() == [
        "A refund from a feed.",
        "A refund in a string.",
        "[a.txt] A refund of 100.",
        "[b.csv] sku,refund\nA,1",
        "[c.txt] REFUND",
    ]
    assert [document.source for document in store.where({"team": "hr"}).documents()] == ["a.txt"]
    Path("knowledge/a.txt").write_text("A refund of 250.")
    knowledge.sources = [sources[0], StringKnowledgeSource(content="A new refund.")]
    asyncio.run(knowledge.aadd_sources())
    assert found() == ["A new refund.", "[a.txt] A refund of 250."]
    knowledge.add_sources()
    assert (len(knowledge.report.unchanged), len(list(store.documents()))) == (2, 2)
