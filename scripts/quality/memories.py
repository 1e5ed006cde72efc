"""Each memory, filled with dated texts, as a function from a question to the texts it recalls."""

from crewai.memory.types import MemoryRecord
from crewai.memory.unified_memory import Memory

from goodmem_crewai import GoodMemMemory, GoodMemStore

from .embedder import embed


def goodmem_memory(name, dated, scratch, **options):
    memory = GoodMemMemory(GoodMemStore.named(f"memory {name}", indexing_timeout=900), **options)
    # One save keeps only the newest of equal texts. A fact that returns must meet its old record.
    batch = {}
    for text, date in dated:
        if text in batch:
            memory.import_records(batch.values())
            batch = {}
        batch[text] = _record(text, date)
    memory.import_records(batch.values())
    return _recall_of(memory)


def crewai_memory(name, dated, scratch):
    """The records go straight into its storage, because its own save asks an LLM."""
    memory = Memory(
        storage=str(scratch / f"memory {name}"),
        embedder=lambda texts: [embed(text).tolist() for text in texts],
        # Otherwise each recall also writes the time of access, which its order does not use.
        read_only=True,
    )
    memory._storage.save([_record(*item, embedding=embed(item[0]).tolist()) for item in dated])
    return _recall_of(memory)


def _record(text, date, **more):
    return MemoryRecord(content=text, created_at=date, last_accessed=date, **more)


def _recall_of(memory):
    def recall(question, limit):
        matches = memory.recall(question, limit=limit, depth="shallow")
        return [match.record.content for match in matches]

    return recall
