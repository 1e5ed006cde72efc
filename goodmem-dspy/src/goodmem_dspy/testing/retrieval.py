"""The events of a search, in the order that live servers send them."""

import difflib
import heapq
import uuid
from operator import itemgetter

from .embedders import inner_product
from .state import LLM_ID, RERANKER_ID, Chunk, Json, Memory, RefusedError, State, refuse_unknown

_FIELDS = {"message", "spaceKeys", "requestedSize", "fetchMemory", "fetchMemoryContent"}
# pgvector's defaults: how many of the nearest chunks a scan yields, and an iterative one.
_EF_SEARCH, _MAX_SCAN_TUPLES = 40, 20_000

Hit = tuple[float, Memory, Chunk]


def status(code: str, message: str, **details: str) -> Json:
    fields: Json = {"code": code, "message": message}
    return {"status": fields | ({"details": details} if details else {})}


def retrieve(state: State, body: Json) -> list[Json]:
    refuse_unknown(body, _FIELDS | {"postProcessor", "hnsw"})
    query = body["message"]
    if not 0 < len(query.encode("utf-16-le")) // 2 <= 10_000:
        raise RefusedError(400, "message must have 1 to 10000 characters")
    reach = _scan_length(body.get("hnsw") or {})
    candidates = (hit for key in body["spaceKeys"] for hit in _scan(state, query, key, reach))
    hits = heapq.nsmallest(body.get("requestedSize") or 20, candidates, key=itemgetter(0))

    config = (body.get("postProcessor") or {}).get("config") or {}
    reranker, llm = config.get("reranker_id", ""), config.get("llm_id", "")
    events = _set_up(reranker, llm)
    if reranker == RERANKER_ID:
        hits = [(_reranked(query, chunk.piece.text), memory, chunk) for _, memory, chunk in hits]
        hits.sort(key=lambda hit: -hit[0])
    if config:
        # The older defaults: ten hits, in time order.
        hits = hits[: config.get("max_results", 10)]
        if config.get("chronological_resort", True):
            hits.sort(key=lambda hit: hit[1].sequence)

    set_id = str(uuid.uuid4())
    stage = "rerank" if reranker == RERANKER_ID else "retrieve"
    begin: Json = {"resultSetId": set_id, "kind": "BEGIN", "stageName": stage}
    events.append({"resultSetBoundary": begin | ({"expectedItems": len(hits)} if hits else {})})
    defined: dict[str, int] = {}
    for score, memory, chunk in hits:
        if memory.id not in defined:
            defined[memory.id] = len(defined)
            if body.get("fetchMemory", True):
                events.append({"memoryDefinition": memory.json(body.get("fetchMemoryContent"))})
        item = {"resultSetId": set_id, "chunk": _shape(memory, chunk), "relevanceScore": score}
        events.append({"retrievedItem": {"chunk": item | {"memoryIndex": defined[memory.id]}}})
    events.append({"resultSetBoundary": {"resultSetId": set_id, "kind": "END", "stageName": ""}})

    if llm == LLM_ID and hits:
        answer = f"According to the passages: {hits[0][2].piece.text.strip()}"
        events.append(
            {"abstractReply": {"text": answer, "relevanceScore": 0.0, "resultSetId": set_id}}
        )
    elif llm and llm != LLM_ID:
        events.append(status("SUMMARIZATION_FAILED", f"LLM not found: {llm}", llm_id=llm))
    return events


def _scan_length(hnsw: Json) -> int:
    refuse_unknown(hnsw, {"efSearch", "iterativeScan", "maxScanTuples", "scanMemMultiplier"})
    if hnsw.get("iterativeScan", "ITERATIVE_SCAN_OFF") == "ITERATIVE_SCAN_OFF":
        return int(hnsw.get("efSearch", _EF_SEARCH))
    return int(hnsw.get("maxScanTuples", _MAX_SCAN_TUPLES))


def _scan(state: State, query: str, key: Json, reach: int) -> list[Hit]:
    """As with an HNSW index, the filter sees only the ``reach`` nearest chunks of a space."""
    weights = state.weights(key["spaceId"])
    for override in key.get("embedderWeights") or ():
        if override["embedderId"] not in weights:
            raise RefusedError(400, "That embedder is not one of the space's")
        weights[override["embedderId"]] = override["weight"]
    indexed = state.select(key["spaceId"], None, "COMPLETED")
    chunks = [(memory, chunk) for memory in indexed for chunk in memory.chunks]
    scores = [0.0] * len(chunks)
    for name, weight in weights.items():
        vector = state.embedders[name](query)
        for index, (_, chunk) in enumerate(chunks):
            scores[index] -= weight * inner_product(vector, chunk.vectors[name])
    nearest = sorted(range(len(chunks)), key=scores.__getitem__)[:reach]
    matching = set(state.select(key["spaceId"], key.get("filter"), None))
    return [(scores[index], *chunks[index]) for index in nearest if chunks[index][0] in matching]


def _shape(memory: Memory, chunk: Chunk) -> Json:
    piece = chunk.piece
    shape = {
        "chunkId": chunk.id,
        "memoryId": memory.id,
        "chunkSequenceNumber": chunk.number,
        "chunkText": piece.text,
        "startOffset": piece.start,
        "endOffset": piece.start + len(piece.text),
        "vectorStatus": "COMPLETED",
        **memory.stamps,
    }
    if memory.content_type == "application/pdf":
        first, last = piece.pages
        shape["metadata"] = {
            "source_page_start_index": float(first),
            "source_page_end_index": float(last),
            "source_page_count": float(last - first + 1),
        }
    return shape


def _set_up(reranker: str, llm: str) -> list[Json]:
    events = []
    unknown_reranker = reranker and reranker != RERANKER_ID
    if unknown_reranker:
        events.append(status("NOT_FOUND", "Reranker validation failed", reranker_id=reranker))
    if llm and llm != LLM_ID:
        events.append(status("NOT_FOUND", "LLM validation failed", llm_id=llm))
    if reranker and not llm:
        events.append(status("FEATURE_DISABLED", "No LLM configured", feature="summarization"))
    if unknown_reranker:
        events.append(status("RERANKING_FAILED", "Reranker not found", reranker_id=reranker))
    return events


def _reranked(query: str, text: str) -> float:
    """Word order counts here, and the scale is one provider's: about -0.1 to 0.45."""
    asked, found = (part.lower().replace(".", " ").split() for part in (query, text))
    return difflib.SequenceMatcher(None, asked, found).ratio() * 0.55 - 0.1
