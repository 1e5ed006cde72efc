"""This library's public operations, as the tables that the core's tests run through."""

from functools import partial
from types import SimpleNamespace

from goodmem_dspy import (
    GoodMemClient,
    GoodMemError,
    GoodMemPassages,
    GoodMemRM,
    RetrievalOutcome,
    make_goodmem_tools,
)
from testkit.server import EMBEDDER_ID

EVERYTHING = {"allow_admin": True, "allow_delete": True}


def tools(space, client=None, **options):
    made = make_goodmem_tools(client or GoodMemClient(), space, **options)
    return SimpleNamespace(**{tool.__name__: tool for tool in made})


def save(space, documents, **options):
    return GoodMemClient(**options).add_documents(space, documents)


def failure_of(result):
    """What a returned value says went wrong, if anything."""
    if isinstance(result, GoodMemPassages | RetrievalOutcome):
        return str(result.statuses) if result.partial else None
    if isinstance(result, dict):
        return str(result["statuses"]) if result.get("partial") else result.get("error")
    return None


def tenant_operations(space, tenant):
    scope = {"metadata_filter": {"tenant": tenant}}
    made, rm = tools(space, **EVERYTHING, **scope), GoodMemRM(space, k=5, cache_ttl=60, **scope)

    def checked(result):
        if failure_of(result):
            raise GoodMemError(failure_of(result))
        return result

    return SimpleNamespace(
        write=lambda text: checked(made.goodmem_remember(text))["memoryId"],
        delete=lambda memory_id: checked(made.delete_memory(memory_id)),
        search=lambda queries: checked(rm(queries)).texts,
    )


def _retriever(space, query, **options):
    found = GoodMemRM(space, **options)(query)
    assert all(passage.goodmem_partial == found.partial for passage in found)
    return [
        {"text": p.long_text, "score": p.score, "kind": p.score_kind} for p in found
    ], found.partial


def _client(space, query, k, verify_ssl=True, **options):
    found = GoodMemClient(verify_ssl=verify_ssl).retrieve(query, space, max_results=k, **options)
    return [
        {"text": h.text, "score": h.score, "kind": h.score_kind} for h in found.hits
    ], found.partial


def _tool(space, query, k, verify_ssl=True, **options):
    found = tools(space, GoodMemClient(verify_ssl=verify_ssl), **options).goodmem_search(query, k)
    return [hit | {"kind": hit["scoreKind"]} for hit in found["results"]], found["partial"]


SEARCHES = {"retriever": _retriever, "client": _client, "tool": _tool}


def client(w):
    return GoodMemClient(upload_dir=w.folder, **w.options)


OPERATIONS = {
    "rm": ("search", lambda w: partial(GoodMemRM(w.space, **w.options), "cat")),
    "rm.acall": ("search", lambda w: partial(GoodMemRM(w.space, **w.options).acall, "cat")),
    "rm cached": ("search", lambda w: partial(GoodMemRM(w.space, cache_ttl=9, **w.options), "cat")),
    "retrieve": ("search", lambda w: partial(client(w).retrieve, "cat", w.space)),
    "check": ("check", lambda w: partial(client(w).check, w.space)),
    "add_documents": ("write", lambda w: partial(client(w).add_documents, w.space, ["new fact"])),
    "create_memory": (
        "write",
        lambda w: partial(client(w).create_memory, w.space, text_content="new fact"),
    ),
    "create_memory pdf": (
        "write",
        lambda w: partial(client(w).create_memory, w.space, file_name="fact.pdf"),
    ),
    "sync": (
        "write",
        lambda w: partial(client(w).sync, w.space, w.folder / "fact.txt", collection="c"),
    ),
    "wait_for_memories": ("read memory", lambda w: partial(client(w).wait_for_memories, w.memory)),
}
_MANAGEMENT = {
    "get_memory": ("read memory", lambda w: {"memory_id": w.memory}),
    "list_memories": ("read memory", lambda w: {"space_id": w.space}),
    "delete_memory": ("delete memory", lambda w: {"memory_id": w.memory}),
    "list_spaces": ("read space", lambda w: {}),
    "get_space": ("read space", lambda w: {"space_id": w.space}),
    "create_space": ("name space", lambda w: {"name": "new name", "embedder_id": EMBEDDER_ID}),
    "update_space": ("name space", lambda w: {"space_id": w.spare, "name": "new name"}),
    "delete_space": ("delete space", lambda w: {"space_id": w.spare}),
    "list_embedders": ("read models", lambda w: {}),
}
_TOOLS = _MANAGEMENT | {
    "goodmem_search": ("search", lambda w: {"query": "cat"}),
    "goodmem_remember": ("write", lambda w: {"text": "new fact"}),
    "goodmem_upload_file": ("write", lambda w: {"file_name": "fact.txt"}),
}


def _call(owner, name, arguments, w):
    return partial(getattr(owner(w), name), **arguments(w))


def _set(asynchronous, w):
    options = {"allow_upload": True, "all_spaces": True, "asynchronous": asynchronous}
    return tools(w.space, client(w), **EVERYTHING, **options)


for _label, _owner, _table in [
    ("", client, _MANAGEMENT),
    ("tool ", partial(_set, False), _TOOLS),
    ("async tool ", partial(_set, True), _TOOLS),
]:
    for _name, (_kind, _arguments) in _table.items():
        OPERATIONS[_label + _name] = _kind, partial(_call, _owner, _name, _arguments)

ID_PATHS = {
    "rm space": lambda bad, space: GoodMemRM([space, bad]),
    "rm reranker": lambda bad, space: GoodMemRM(space, reranker_id=bad),
    "retrieve space": lambda bad, space: GoodMemClient().retrieve("q", bad),
    "retrieve reranker": lambda bad, space: GoodMemClient().retrieve("q", space, reranker_id=bad),
    "retrieve llm": lambda bad, space: GoodMemClient().retrieve("q", space, llm_id=bad),
    "check space": lambda bad, space: GoodMemClient().check(bad),
    "check reranker": lambda bad, space: GoodMemClient().check(space, bad),
    "add_documents": lambda bad, space: GoodMemClient().add_documents(bad, ["x"]),
    "create_memory": lambda bad, space: GoodMemClient().create_memory(bad, text_content="x"),
    "sync": lambda bad, space: GoodMemClient().sync(bad, [], collection="c"),
    "wait_for_memories": lambda bad, space: GoodMemClient().wait_for_memories([space, bad]),
    "create_space": lambda bad, space: GoodMemClient().create_space("n", bad),
    "update_space": lambda bad, space: GoodMemClient().update_space(bad, name="n"),
    "tools space": lambda bad, space: tools(bad),
    "tools reranker": lambda bad, space: tools(space, reranker_id=bad),
    "tool create_space": lambda bad, space: tools(
        space, all_spaces=True, **EVERYTHING
    ).create_space("n", bad),
    "tool update_space": lambda bad, space: tools(space, **EVERYTHING).update_space(bad, "n"),
}
for _name in ("get_memory", "list_memories", "delete_memory", "get_space", "delete_space"):
    ID_PATHS[_name] = lambda bad, space, name=_name: getattr(GoodMemClient(), name)(bad)
    ID_PATHS[f"tool {_name}"] = lambda bad, space, name=_name: getattr(
        tools(space, **EVERYTHING), name
    )(bad)
