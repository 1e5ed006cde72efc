import pytest
from crewai.knowledge.storage.factory import set_knowledge_storage_factory

from goodmem_crewai import GoodMemMemory


@pytest.fixture(autouse=True)
def _no_stock_stores(monkeypatch):
    """Fail a test in which CrewAI builds a store or an OpenAI client of its own."""
    built = []

    def refuse(self, *args, **kwargs):
        built.append(type(self).__name__)
        raise AssertionError("fell back to a stock store")

    monkeypatch.setattr("openai.OpenAI.__init__", refuse)
    monkeypatch.setattr("crewai.memory.storage.lancedb_storage.LanceDBStorage.__init__", refuse)
    monkeypatch.setattr("crewai.knowledge.knowledge.KnowledgeStorage.__init__", refuse)
    yield
    set_knowledge_storage_factory(None)
    assert not built


@pytest.fixture
def handbook(tmp_path):
    (tmp_path / "handbook").mkdir()
    (tmp_path / "handbook/refunds.md").write_text("The refund limit is $500.")
    return tmp_path / "handbook"


@pytest.fixture
def memory(space):
    return GoodMemMemory(space_id=space)
