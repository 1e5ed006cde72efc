"""The events of a search, in the order that live servers send them."""

import difflib
import heapq
import uuid

from .store import LLM_ID, RERANKER_ID, Json, RefusedError, Store, only

_FIELDS = {"message", "spaceKeys", "requestedSize", "fetchMemory", "fetchMemoryContent"}


def status(code: str, message: str, **details: str) -> Json:
    return {
        "status": {"code": code, "message": message} | ({"details": details} if details else {})
    }


def retrieve(store: Store, body: Json) -> list[Json]:
    only(body, _FIELDS | {"postProcessor"})
    query = body["message"]
    if not 0 < len(query.encode("utf-16-le")) // 2 <= 10_000:
        raise RefusedError(400, "message must have 1 to 10000 characters")
    vector = store.embedder.embed(query)
    candidates = (
        (-store.embedder.similarity(vector, chunk[2]), memory, number)
        for key in body["spaceKeys"]
        for memory in store.select(key["spaceId"], key.get("filter"), "COMPLETED")
        for number, chunk in enumerate(memory.chunks)
    )
    hits = heapq.nsmallest(body.get("requestedSize") or 20, candidates, key=lambda hit: hit[0])

    config = (body.get("postProcessor") or {}).get("config") or {}
    reranker, llm = config.get("reranker_id"), config.get("llm_id")
    events = _set_up(reranker, llm)
    if reranker == RERANKER_ID:
        hits = [(_reranked(query, m.chunks[n][1]), m, n) for _, m, n in hits]
        hits.sort(key=lambda hit: -hit[0])
    if config:
        # The older defaults: ten hits, in time order.
        hits = hits[: config.get("max_results", 10)]
        if config.get("chronological_resort", True):
            hits.sort(key=lambda hit: hit[1].sequence)

    set_id = str(uuid.uuid4())
    stage = "rerank" if reranker == RERANKER_ID else "retrieve"
    begin = {"resultSetId": set_id, "kind": "BEGIN", "stageName": stage}
    events.append({"resultSetBoundary": begin | ({"expectedItems": len(hits)} if hits else {})})
    defined: dict[str, int] = {}
    for score, memory, number in hits:
        if memory.id not in defined:
            defined[memory.id] = len(defined)
            if body.get("fetchMemory", True):
                events.append({"memoryDefinition": memory.json(body.get("fetchMemoryContent"))})
        chunk_id, text, _ = memory.chunks[number]
        chunk = {"chunkId": chunk_id, "memoryId": memory.id, "chunkSequenceNumber": number}
        chunk |= {"chunkText": text, "vectorStatus": "COMPLETED", **memory.stamps}
        item = {"resultSetId": set_id, "chunk": chunk, "memoryIndex": defined[memory.id]}
        events.append({"retrievedItem": {"chunk": item | {"relevanceScore": score}}})
    events.append({"resultSetBoundary": {"resultSetId": set_id, "kind": "END", "stageName": ""}})

    if llm == LLM_ID and hits:
        answer = f"According to the passages: {hits[0][1].chunks[hits[0][2]][1].strip()}"
        events.append(
            {"abstractReply": {"text": answer, "relevanceScore": 0.0, "resultSetId": set_id}}
        )
    elif llm and llm != LLM_ID:
        events.append(status("SUMMARIZATION_FAILED", f"LLM not found: {llm}", llm_id=llm))
    return events


def _set_up(reranker: str | None, llm: str | None) -> list[Json]:
    events = []
    unknown_reranker = reranker not in (None, RERANKER_ID)
    if unknown_reranker:
        events.append(status("NOT_FOUND", "Reranker validation failed", reranker_id=reranker))
    if llm not in (None, LLM_ID):
        events.append(status("NOT_FOUND", "LLM validation failed", llm_id=llm))
    if reranker and not llm:
        events.append(status("FEATURE_DISABLED", "No LLM configured", feature="summarization"))
    if unknown_reranker:
        events.append(status("RERANKING_FAILED", "Reranker not found", reranker_id=reranker))
    return events


def _reranked(query: str, text: str) -> float:
    """Word order counts here, and the scale is one provider's: about -0.1 to 0.45."""
    words = [part.lower().replace(".", " ").split() for part in (query, text)]
    return difflib.SequenceMatcher(None, *words).ratio() * 0.55 - 0.1
