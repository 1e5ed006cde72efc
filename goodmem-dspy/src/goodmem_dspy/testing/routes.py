"""The REST routes that the libraries use."""

import fnmatch
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from .retrieval import retrieve
from .state import OWNER_ID, RERANKER_ID, Json, RefusedError, State, refuse_unknown, stamps

Reply = tuple[int, Json | list[Json] | bytes | None]

_GRPC = {400: 3, 404: 5, 409: 6}


@dataclass
class Request:
    route: str
    id: str
    query: dict[str, str]
    body: Any
    upload: bytes
    key: str

    def option(self, name: str) -> str | None:
        """The server takes a parameter in either spelling."""
        camel = re.sub("_(.)", lambda match: match[1].upper(), name)
        return self.query.get(name, self.query.get(camel))


def _page(
    request: Request, name: str, items: list[Any], most: int, shape: Callable[[Any], Json]
) -> Reply:
    size = min(max(int(request.option("max_results") or 50), 1), most)
    start = int(request.option("next_token") or 0)
    more = {"nextToken": str(start + size)} if start + size < len(items) else {}
    return 200, {name: [shape(item) for item in items[start : start + size]], **more}


def _batch(state: State, items: list[Any], act: Callable[[Any], Json]) -> Json:
    if not items:
        raise RefusedError(400, "requests must not be empty")
    results = []
    for item in items:
        try:
            results.append({"success": True, **act(item)})
        except RefusedError as error:
            code = _GRPC[error.status] if state.grpc_codes else error.status
            results.append({"success": False, "error": {"code": code, "message": str(error)}})
    return {"results": results}


def create(state: State, request: Request) -> Reply:
    return 201, state.add(request.body, request.upload).json(new=True)


def batch_create(state: State, request: Request) -> Reply:
    items = request.body["requests"]
    for item in items if state.strict_batches else ():
        state.validate(item)
    return 200, _batch(state, items, lambda item: {"memory": state.add(item).json(new=True)})


def batch_get(state: State, request: Request) -> Reply:
    body = request.body
    flags = body.get("includeContent"), body.get("includeProcessingHistory")
    return 200, _batch(state, body["memoryIds"], lambda i: {"memory": state.memory(i).json(*flags)})


def batch_delete(state: State, request: Request) -> Reply:
    def delete(selector: Json) -> Json:
        if by := selector.get("filterSelector"):
            doomed = state.select(by["spaceId"], by.get("filter"), by.get("statusFilter"))
        else:
            doomed = [state.memory(selector["memoryId"])]
        for memory in doomed:
            state.remove(memory.id)
        return {"deletedCount": len(doomed)}

    reply = _batch(state, request.body["requests"], delete)
    return 200, reply | {"totalDeleted": sum(r.get("deletedCount", 0) for r in reply["results"])}


def get_memory(state: State, request: Request) -> Reply:
    flags = (request.option(n) == "true" for n in ("include_content", "include_processing_history"))
    return 200, state.memory(request.id).json(*flags)


def list_memories(state: State, request: Request) -> Reply:
    memories = state.select(request.id, request.option("filter"), request.option("status_filter"))
    if request.option("sort_order") != "ASCENDING":
        memories.reverse()
    content = request.option("include_content") == "true"
    return _page(request, "memories", memories, 500, lambda memory: memory.json(content))


def list_spaces(state: State, request: Request) -> Reply:
    glob = request.option("name_filter") or "*"
    spaces = [s for s in state.spaces.values() if fnmatch.fnmatch(s["name"].lower(), glob.lower())]
    return _page(request, "spaces", spaces[::-1], 1000, dict)


def update_space(state: State, request: Request) -> Reply:
    space, body = state.space(request.id), request.body
    refuse_unknown(body, {"name", "replaceLabels", "mergeLabels"})
    if body.get("name", space["name"]) != space["name"]:
        state.check_name(body["name"])
        space["name"] = body["name"]
    space["labels"] = body.get("replaceLabels", space["labels"]) | body.get("mergeLabels", {})
    return 200, space


def delete_memory(state: State, request: Request) -> Reply:
    state.remove(request.id)
    return 204, None


def delete_space(state: State, request: Request) -> Reply:
    state.remove_space(request.id)
    return 204, None


def list_embedders(state: State, request: Request) -> Reply:
    own = {"dimensionality": 384, "distributionType": "DENSE"}
    return 200, {"embedders": [_model("embedder", name) | own for name in state.embedders]}


def list_rerankers(state: State, request: Request) -> Reply:
    return 200, {"rerankers": [_model("reranker", RERANKER_ID)]}


def get_reranker(state: State, request: Request) -> Reply:
    if request.id != RERANKER_ID:
        raise RefusedError(404, "Reranker not found")
    return 200, _model("reranker", RERANKER_ID)


def _model(kind: str, model_id: str) -> Json:
    return {
        f"{kind}Id": model_id,
        "displayName": f"Stand-in {kind}",
        "modelIdentifier": f"standin-{kind}",
        "labels": {},
        "providerType": "OPENAI",
        "endpointUrl": "http://127.0.0.1",
        "ownerId": OWNER_ID,
        "supportedModalities": ["TEXT"],
        **stamps(),
    }


class Route(NamedTuple):
    method: str
    path: str
    permission: str
    serve: Callable[[State, Request], Reply]


ROUTES = {
    "retrieve": Route(
        "POST", "/memories:retrieve", "READ_MEMORY", lambda s, r: (200, retrieve(s, r.body))
    ),
    "create": Route("POST", "/memories", "CREATE_MEMORY", create),
    "batch_create": Route("POST", "/memories:batchCreate", "CREATE_MEMORY", batch_create),
    "batch_get": Route("POST", "/memories:batchGet", "READ_MEMORY", batch_get),
    "batch_delete": Route("POST", "/memories:batchDelete", "DELETE_MEMORY", batch_delete),
    "get_memory": Route("GET", "/memories/{id}", "READ_MEMORY", get_memory),
    "content": Route(
        "GET", "/memories/{id}/content", "READ_MEMORY", lambda s, r: (200, s.memory(r.id).content)
    ),
    "delete_memory": Route("DELETE", "/memories/{id}", "DELETE_MEMORY", delete_memory),
    "list_memories": Route("GET", "/spaces/{id}/memories", "LIST_MEMORY", list_memories),
    "create_space": Route(
        "POST", "/spaces", "CREATE_SPACE", lambda s, r: (201, s.add_space(r.body))
    ),
    "list_spaces": Route("GET", "/spaces", "LIST_SPACE", list_spaces),
    "get_space": Route("GET", "/spaces/{id}", "READ_SPACE", lambda s, r: (200, s.space(r.id))),
    "update_space": Route("PUT", "/spaces/{id}", "UPDATE_SPACE", update_space),
    "delete_space": Route("DELETE", "/spaces/{id}", "DELETE_SPACE", delete_space),
    "list_embedders": Route("GET", "/embedders", "LIST_EMBEDDER", list_embedders),
    "list_rerankers": Route("GET", "/rerankers", "LIST_RERANKER", list_rerankers),
    "get_reranker": Route("GET", "/rerankers/{id}", "READ_RERANKER", get_reranker),
}
