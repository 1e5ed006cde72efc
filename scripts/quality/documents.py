"""How much of the labelled answer reaches the prompt, in how many characters, and how soon."""

import statistics
import time
from dataclasses import dataclass
from functools import partial

from .embedder import embed
from .measures import percent, share_in_prompt
from .retrievers import crewai_knowledge, dspy_embeddings, goodmem_knowledge, goodmem_rm

_PEER = "CrewAI's `Knowledge`"
_SYSTEMS = {
    "`GoodMemKnowledge`": goodmem_knowledge,
    "`GoodMemKnowledge`, `keyword_weight=0`": partial(goodmem_knowledge, keyword_weight=0),
    _PEER: crewai_knowledge,
    "`GoodMemRM`": goodmem_rm,
    "`GoodMemRM`, `keyword_weight=0.5`": partial(goodmem_rm, keyword_weight=0.5),
    "`dspy.retrievers.Embeddings`": dspy_embeddings,
    "All 100 candidates, the most that fusion can find": partial(goodmem_rm, k=100),
}


@dataclass(frozen=True)
class Answer:
    share: float
    characters: int
    seconds: float


def answers(corpus, search):
    found = []
    for question in corpus.questions:
        # Embedded beforehand, so that no system's time includes it.
        embed(question.text)
        start = time.perf_counter()
        prompt = search(question.text)
        seconds = time.perf_counter() - start
        share = share_in_prompt(corpus.documents[question.document], question.spans, prompt)
        found.append(Answer(share, len(prompt), seconds))
    return found


def table(corpus, scratch):
    results = {name: answers(corpus, build(corpus, scratch)) for name, build in _SYSTEMS.items()}
    misses = {name: sum(1 - answer.share for answer in found) for name, found in results.items()}
    asked = f"{corpus.name}, {len(corpus.questions)} questions"
    yield asked, "Answer in the prompt", "Misses, to CrewAI's", "Characters", "Most", "Added ms"
    for name, found in results.items():
        sizes = [answer.characters for answer in found]
        yield (
            name,
            percent([answer.share for answer in found]),
            f"{misses[name] / misses[_PEER]:.2f}" if misses[_PEER] else "",
            f"{statistics.fmean(sizes):,.0f}",
            f"{max(sizes):,}",
            f"{statistics.median(answer.seconds for answer in found) * 1000:.0f}",
        )


TABLES = {
    "Documents: Chroma": lambda data, scratch: table(data.chroma(), scratch),
    "Documents: XQuAD": lambda data, scratch: table(data.xquad("en"), scratch),
}
