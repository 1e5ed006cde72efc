"""The REST routes that these and the published libraries use."""

import fnmatch
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from . import store as known
from .retrieval import retrieve
from .store import Json, RefusedError, Store, only, stamps

Reply = tuple[int, Json | list[Json] | bytes | None]

_GRPC = {400: 3, 404: 5, 409: 6}


@dataclass
class Request:
    route: str
    id: str | None
    query: dict[str, str]
    body: Any
    upload: bytes
    key: str | None

    def option(self, name: str) -> str | None:
        """The server takes a parameter in either spelling."""
        camel = re.sub("_(.)", lambda match: match[1].upper(), name)
        return self.query.get(name, self.query.get(camel))


def _page(request: Request, name: str, items: list[Any], most: int, shape: Callable) -> Reply:
    size = min(max(int(request.option("max_results") or 50), 1), most)
    start = int(request.option("next_token") or 0)
    more = {"nextToken": str(start + size)} if start + size < len(items) else {}
    return 200, {name: [shape(item) for item in items[start : start + size]], **more}


def _batch(store: Store, items: list[Any], act: Callable[[Any], Json]) -> Json:
    if not items:
        raise RefusedError(400, "requests must not be empty")
    results = []
    for item in items:
        try:
            results.append({"success": True, **act(item)})
        except RefusedError as error:
            code = _GRPC[error.status] if store.grpc_codes else error.status
            results.append({"success": False, "error": {"code": code, "message": str(error)}})
    return {"results": results}


def create(store: Store, request: Request) -> Reply:
    return 201, store.add(request.body, request.upload).json(new=True)


def batch_create(store: Store, request: Request) -> Reply:
    items = request.body["requests"]
    for item in items if store.strict_batches else ():
        store.validate(item)
    return 200, _batch(store, items, lambda item: {"memory": store.add(item).json(new=True)})


def batch_get(store: Store, request: Request) -> Reply:
    body = request.body
    flags = body.get("includeContent"), body.get("includeProcessingHistory")
    return 200, _batch(store, body["memoryIds"], lambda i: {"memory": store.memory(i).json(*flags)})


def batch_delete(store: Store, request: Request) -> Reply:
    def delete(selector: Json) -> Json:
        if by := selector.get("filterSelector"):
            doomed = store.select(by["spaceId"], by.get("filter"), by.get("statusFilter"))
        else:
            doomed = [store.memory(selector["memoryId"])]
        for memory in doomed:
            store.remove(memory.id)
        return {"deletedCount": len(doomed)}

    reply = _batch(store, request.body["requests"], delete)
    return 200, reply | {"totalDeleted": sum(r.get("deletedCount", 0) for r in reply["results"])}


def get_memory(store: Store, request: Request) -> Reply:
    flags = (request.option(n) == "true" for n in ("include_content", "include_processing_history"))
    return 200, store.memory(request.id).json(*flags)


def list_memories(store: Store, request: Request) -> Reply:
    memories = store.select(request.id, request.option("filter"), request.option("status_filter"))
    if request.option("sort_order") != "ASCENDING":
        memories.reverse()
    content = request.option("include_content") == "true"
    return _page(request, "memories", memories, 500, lambda memory: memory.json(content))


def list_spaces(store: Store, request: Request) -> Reply:
    glob = request.option("name_filter") or "*"
    spaces = [s for s in store.spaces.values() if fnmatch.fnmatch(s["name"].lower(), glob.lower())]
    return _page(request, "spaces", spaces[::-1], 1000, dict)


def update_space(store: Store, request: Request) -> Reply:
    space, body = store.space(request.id), request.body
    only(body, {"name", "replaceLabels", "mergeLabels"})
    if body.get("name", space["name"]) != space["name"]:
        store.check_name(body["name"])
        space["name"] = body["name"]
    space["labels"] = body.get("replaceLabels", space["labels"]) | body.get("mergeLabels", {})
    return 200, space


def _models(kind: str, ids: list[str], store: Store, request: Request) -> Reply:
    shape = {"displayName": f"Stand-in {kind}", "modelIdentifier": f"standin-{kind}", "labels": {}}
    shape |= {
        "providerType": "OPENAI",
        "endpointUrl": "http://127.0.0.1",
        "ownerId": known.OWNER_ID,
    }
    shape |= {"supportedModalities": ["TEXT"], **stamps()}
    if kind == "embedder":
        shape |= {"dimensionality": 384, "distributionType": "DENSE"}
    return 200, {f"{kind}s": [{f"{kind}Id": model_id, **shape} for model_id in ids]}


ROUTES: dict[str, tuple[str, str, Callable[[Store, Request], Reply]]] = {
    "retrieve": ("POST", "/v1/memories:retrieve", lambda s, r: (200, retrieve(s, r.body))),
    "create": ("POST", "/v1/memories", create),
    "batch_create": ("POST", "/v1/memories:batchCreate", batch_create),
    "batch_get": ("POST", "/v1/memories:batchGet", batch_get),
    "batch_delete": ("POST", "/v1/memories:batchDelete", batch_delete),
    "get_memory": ("GET", "/v1/memories/{id}", get_memory),
    "content": ("GET", "/v1/memories/{id}/content", lambda s, r: (200, s.memory(r.id).content)),
    "delete_memory": ("DELETE", "/v1/memories/{id}", lambda s, r: (204, s.remove(r.id))),
    "list_memories": ("GET", "/v1/spaces/{id}/memories", list_memories),
    "create_space": ("POST", "/v1/spaces", lambda s, r: (201, s.add_space(r.body))),
    "list_spaces": ("GET", "/v1/spaces", list_spaces),
    "get_space": ("GET", "/v1/spaces/{id}", lambda s, r: (200, s.space(r.id))),
    "update_space": ("PUT", "/v1/spaces/{id}", update_space),
    "delete_space": ("DELETE", "/v1/spaces/{id}", lambda s, r: (204, s.remove_space(r.id))),
    "list_embedders": (
        "GET",
        "/v1/embedders",
        partial(_models, "embedder", [known.EMBEDDER_ID, known.OTHER_EMBEDDER_ID]),
    ),
    "list_rerankers": ("GET", "/v1/rerankers", partial(_models, "reranker", [known.RERANKER_ID])),
}
