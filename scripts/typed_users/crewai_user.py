"""A user's program, which must pass mypy --strict against the built wheel."""

from pathlib import Path
from uuid import UUID

from crewai import Agent, Crew
from crewai.state.checkpoint_config import CheckpointConfig
from typing_extensions import assert_type

import goodmem_crewai as gm


async def program(space: UUID) -> None:
    storage = gm.GoodMemKnowledgeStorage(space, api_key="key", metadata_filter={"tenant": "a"})
    assert_type(gm.wait_for_memories(storage.save(["a"]), connection=storage), dict[str, str])
    assert_type((await storage.asearch(["q"]))[0]["content"], str)
    knowledge = gm.GoodMemKnowledge(space, [Path("handbook")], "handbook", min_score=0.2)
    assert_type(knowledge.sync().removed, list[str])
    gm.use_goodmem_knowledge(space, "shop", timeout=5)
    memory = gm.GoodMemMemory(space_id=space, root_scope="/shop")
    assert_type(memory.scope("/a").recall("q")[0].record.content, str)
    tools = [
        *gm.make_goodmem_tools([space], allow_admin=True, base_url="https://localhost"),
        gm.GoodMemSearchTool(space_ids=[space], k=3, filter=gm.filters.equals("a", 1)),
        gm.GoodMemUploadFileTool(space_id=space, upload_dir="uploads", api_key="key"),
    ]
    Agent(role="r", goal="g", backstory="b", knowledge=knowledge, memory=memory, tools=tools)
    assert_type(gm.restore_checkpoint(Crew, CheckpointConfig(restore_from="x.json")), Crew)


def program_on_a_store() -> None:
    store = gm.GoodMemStore.named("shop").where({"tenant": "a"})
    knowledge = gm.GoodMemKnowledge(store, "handbook", "handbook", max_chars=4000)
    memory, tools = gm.GoodMemMemory(store), gm.make_goodmem_tools(store, allow_forget=True)
    Agent(role="r", goal="g", backstory="b", knowledge=knowledge, memory=memory, tools=tools)
    assert_type(store.copy_to(gm.GoodMemStore.named("other")), int)
