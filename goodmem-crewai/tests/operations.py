"""This library's public operations, as the tables that the core's tests run through."""

import json
import warnings
from functools import partial
from types import SimpleNamespace

from crewai.memory.types import MemoryMatch
from crewai.tools.tool_failure import ToolFailure, ToolFailureReason

import goodmem_crewai as gm
from testkit.server import EMBEDDER_ID


def recalled(memory, query="fact", **options):
    return sorted(match.record.content for match in memory.recall(query, **options))


def tool(name, **options):
    return getattr(gm, f"GoodMem{name}Tool")(**options)


def save(space, documents, **options):
    return gm.GoodMemKnowledgeStorage(space, **options).save(documents)


def failure_of(result):
    """What a returned value says went wrong, if anything."""
    if isinstance(result, ToolFailure):
        assert (result.reason == ToolFailureReason.USAGE_LIMIT) == ("HTTP 429" in result.message)
        assert (result.reason == ToolFailureReason.INVALID_INPUT) == ("must be" in result.message)
        return result.message
    if isinstance(result, str) and result.startswith("{") and json.loads(result).get("partial"):
        return str(json.loads(result)["statuses"])
    first = result[0] if isinstance(result, list) and result else None
    if isinstance(first, MemoryMatch):
        return "".join(first.evidence_gaps)
    if isinstance(first, dict) and first["metadata"]["goodmem_partial"]:
        return str(first["metadata"]["goodmem_statuses"])
    return None


def tenant_operations(space, tenant):
    scope = {"metadata_filter": {"tenant": tenant}}
    storage = gm.GoodMemKnowledgeStorage(space, **scope)
    deleter = tool("DeleteMemory", space_ids=space, **scope)

    def delete(memory_id):
        if failure := failure_of(deleter.run(memory_id=memory_id)):
            raise gm.GoodMemError(failure)

    return SimpleNamespace(
        write=lambda text: storage.save([text])[0],
        delete=delete,
        search=lambda queries: [result["content"] for result in storage.search(queries)],
    )


def _storage(space, query, k, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = gm.GoodMemKnowledgeStorage(space, **options).search([query], limit=k)
    for warning in caught:
        warnings.warn(warning.message, stacklevel=1)
    hits = [
        {"text": r["content"], "score": r["score"], "kind": r["metadata"]["score_kind"]}
        for r in found
    ]
    # An empty list has nowhere to carry the flag, so the warning does.
    return hits, bool(failure_of(found) or any("not an empty index" in str(w) for w in caught))


def _tool(space, query, **options):
    found = json.loads(tool("Search", space_ids=[space], **options).run(query=query))
    hits = [
        hit | {"text": hit["chunk_text"], "kind": hit["score_kind"]} for hit in found["results"]
    ]
    return hits, found["partial"]


SEARCHES = {"storage": _storage, "tool": _tool}


def storage(w):
    return gm.GoodMemKnowledgeStorage(w.space, allow_reset=True, **w.options)


def knowledge(w):
    path = w.folder / "fact.txt"
    path.write_text("old fact")
    built = gm.GoodMemKnowledge(w.space, path, "facts", allow_reset=True, **w.options)
    path.write_text("new fact")
    return built


def reader(w):
    return gm.GoodMemKnowledge(w.space, allow_reset=True, **w.options)


def memory(w):
    w.server.state.remove(w.memory)
    built = gm.GoodMemMemory(w.space, allow_reset=True, **w.options)
    w.memory = built.remember("the cat sat").id
    return built


OPERATIONS = {
    "storage.search": ("search", lambda w: partial(storage(w).search, ["cat"])),
    "storage.asearch": ("search", lambda w: partial(storage(w).asearch, ["cat"])),
    "storage.save": ("write", lambda w: partial(storage(w).save, ["new fact"])),
    "storage.asave": ("write", lambda w: partial(storage(w).asave, ["new fact"])),
    "storage.reset": ("delete memory", lambda w: storage(w).reset),
    "storage.areset": ("delete memory", lambda w: storage(w).areset),
    "storage.check": ("check", lambda w: storage(w).check),
    "wait_for_memories": (
        "read memory",
        lambda w: partial(gm.wait_for_memories, w.memory, connection=storage(w)),
    ),
    "knowledge built": (
        "write",
        lambda w: partial(gm.GoodMemKnowledge, w.space, w.folder / "fact.pdf", "c", **w.options),
    ),
    "knowledge.sync": ("write", lambda w: knowledge(w).sync),
    "knowledge.query": ("search", lambda w: partial(reader(w).query, ["cat"])),
    "knowledge.aquery": ("search", lambda w: partial(reader(w).aquery, ["cat"])),
    "knowledge.reset": ("delete memory", lambda w: reader(w).reset),
    "knowledge.areset": ("delete memory", lambda w: reader(w).areset),
    "memory built": ("check", lambda w: partial(gm.GoodMemMemory, w.space, **w.options)),
    "memory.remember": ("write", lambda w: partial(memory(w).remember, "new fact")),
    "memory.aremember": ("write", lambda w: partial(memory(w).aremember, "new fact")),
    "memory.remember_many": ("write", lambda w: partial(memory(w).remember_many, ["new fact"])),
    "memory.aremember_many": ("write", lambda w: partial(memory(w).aremember_many, ["new fact"])),
    "memory.update": ("write", lambda w: partial(memory(w).update, w.memory, "new fact")),
    "memory.recall": ("search", lambda w: partial(memory(w).recall, "cat")),
    "memory.arecall": ("search", lambda w: partial(memory(w).arecall, "cat")),
    "memory.list_records": ("read memory", lambda w: memory(w).list_records),
    "memory.forget": ("delete memory", lambda w: partial(memory(w).forget, record_ids=[w.memory])),
    "memory.reset_all": ("delete memory", lambda w: memory(w).reset_all),
}
# Each tool: its kind, the developer's options and the model's arguments.
_TOOLS = {
    "Search": ("search", lambda w: ({"space_ids": w.space}, {"query": "cat"})),
    "CreateMemory": ("write", lambda w: ({"space_id": w.space}, {"text_content": "new fact"})),
    "UploadFile": (
        "write",
        lambda w: ({"space_id": w.space, "upload_dir": w.folder}, {"file_name": "fact.pdf"}),
    ),
    "GetMemory": ("read memory", lambda w: ({}, {"memory_id": w.memory})),
    "ListMemories": ("read memory", lambda w: ({}, {"space_id": w.space})),
    "DeleteMemory": ("delete memory", lambda w: ({"space_ids": w.space}, {"memory_id": w.memory})),
    "ListSpaces": ("read space", lambda w: ({}, {})),
    "GetSpace": ("read space", lambda w: ({}, {"space_id": w.space})),
    "CreateSpace": ("name space", lambda w: ({"embedder_id": EMBEDDER_ID}, {"name": "new name"})),
    "UpdateSpace": ("name space", lambda w: ({}, {"space_id": w.spare, "name": "new name"})),
    "DeleteSpace": ("delete space", lambda w: ({}, {"space_id": w.spare})),
    "ListEmbedders": ("read models", lambda w: ({}, {})),
    "ListRerankers": ("read models", lambda w: ({}, {})),
}


def _call(name, method, settings, w):
    options, arguments = settings(w)
    return partial(getattr(tool(name, **options, **w.options), method), **arguments)


for _name, (_kind, _settings) in _TOOLS.items():
    for _method in ("run", "arun"):
        OPERATIONS[f"{_name}.{_method}"] = _kind, partial(_call, _name, _method, _settings)

ID_PATHS = {
    "storage space": lambda bad, space: gm.GoodMemKnowledgeStorage(bad),
    "storage spaces": lambda bad, space: gm.GoodMemKnowledgeStorage(space, space_ids=[bad]),
    "storage reranker": lambda bad, space: gm.GoodMemKnowledgeStorage(space, reranker_id=bad),
    "knowledge": lambda bad, space: gm.GoodMemKnowledge(bad, collection_name="c"),
    "use_goodmem_knowledge": lambda bad, space: gm.use_goodmem_knowledge(bad, "n"),
    "memory": lambda bad, space: gm.GoodMemMemory(bad),
    "memory reranker": lambda bad, space: gm.GoodMemMemory(space, reranker_id=bad),
    "wait_for_memories": lambda bad, space: gm.wait_for_memories([space, bad]),
    "set spaces": lambda bad, space: gm.make_goodmem_tools([bad]),
    "set reranker": lambda bad, space: gm.make_goodmem_tools(space, reranker_id=bad),
    "Search spaces": lambda bad, space: tool("Search", space_ids=[bad]).run(query="q"),
    "Search reranker": lambda bad, space: tool("Search", space_ids=space, reranker_id=bad).run(
        query="q"
    ),
    "Search llm": lambda bad, space: tool("Search", space_ids=space, llm_id=bad).run(query="q"),
    "CreateMemory": lambda bad, space: tool("CreateMemory", space_id=bad).run(text_content="x"),
    "UploadFile": lambda bad, space: tool("UploadFile", space_id=bad, upload_dir=".").run(
        file_name="x"
    ),
    "CreateSpace": lambda bad, space: tool("CreateSpace", embedder_id=bad).run(name="n"),
    "ListSpaces": lambda bad, space: tool("ListSpaces", space_ids=bad).run(),
}
for _name in (
    "GetMemory",
    "DeleteMemory",
    "ListMemories",
    "GetSpace",
    "UpdateSpace",
    "DeleteSpace",
):
    ID_PATHS[_name] = lambda bad, space, name=_name: tool(name).run(bad)
