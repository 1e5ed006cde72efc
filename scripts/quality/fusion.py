"""What keyword fusion costs: where the question's words should not help, and in CPU."""

import statistics
import time
from dataclasses import replace

from .documents import answers
from .measures import percent, sentences_around, share_no_word
from .memories import goodmem_memory
from .memory import LIMIT, share_of_evidence
from .retrievers import goodmem_knowledge, goodmem_rm

_WEIGHTS = 0, 0.5
_SYSTEMS = {"`GoodMemKnowledge`": goodmem_knowledge, "`GoodMemRM`": goodmem_rm}
_ROUNDS = 2


def losses(data, scratch):
    yield "Set and system", "Questions", "`keyword_weight=0`", "`keyword_weight=0.5`", "Points"
    english, german = data.xquad("en"), data.xquad("de")
    unworded = map(_unworded, (data.chroma(), english, _asked_as_in(german, english)))
    labels = "Chroma", english.name, f"{english.name} asked in German"
    corpora = {corpus.name: corpus for corpus in (german, data.xquad("zh"))}
    corpora |= zip((f"{label}, no shared word" for label in labels), unworded, strict=True)
    for label, corpus in corpora.items():
        for name, build in _SYSTEMS.items():
            searches = (build(corpus, scratch, keyword_weight=weight) for weight in _WEIGHTS)
            shares = ([answer.share for answer in answers(corpus, search)] for search in searches)
            yield _row(f"{label}, {name}", *shares)
    shares = (_unworded_turns(data, scratch, weight) for weight in _WEIGHTS)
    yield _row("LoCoMo, no shared word, `GoodMemMemory`", *shares)


def cpu(data, scratch):
    yield "Median CPU of a search, ms", "`keyword_weight=0`", "`keyword_weight=0.5`", "Added"
    for corpus in data.chroma(), data.xquad("de"), data.xquad("zh"):
        for name, build in _SYSTEMS.items():
            spent = {build(corpus, scratch, keyword_weight=weight): [] for weight in _WEIGHTS}
            # They take turns, so that a change in the machine's speed falls on both.
            for question in corpus.questions[:100] * _ROUNDS:
                for search, taken in spent.items():
                    start = time.process_time()
                    search(question.text)
                    taken.append(time.process_time() - start)
            plain, fused = (statistics.median(taken) * 1000 for taken in spent.values())
            yield f"{corpus.name}, {name}", f"{plain:.1f}", f"{fused:.1f}", f"{fused - plain:.1f}"


def _asked_as_in(translation, corpus):
    """Few questions share no word with their answer, until they are put in another language."""
    pairs = zip(corpus.questions, translation.questions, strict=True)
    return replace(corpus, questions=[replace(own, text=other.text) for own, other in pairs])


def _unworded(corpus):
    def kept(question):
        answer = sentences_around(corpus.documents[question.document], question.spans)
        return share_no_word(question.text, answer)

    return replace(corpus, questions=list(filter(kept, corpus.questions)))


def _unworded_turns(data, scratch, weight):
    shares = []
    for talk in data.locomo():
        recall = goodmem_memory(talk.name, talk.turns, scratch, keyword_weight=weight)
        shares += [
            share_of_evidence(recall(question, LIMIT), evidence)
            for question, evidence in talk.questions
            if share_no_word(question, " ".join(evidence), ignored=talk.speakers)
        ]
    return shares


def _row(label, plain, fused):
    points = f"{(sum(fused) - sum(plain)) / len(plain) * 100:+.1f}" if plain else ""
    return label, len(plain), percent(plain), percent(fused), points


TABLES = {"Fusion: losses": losses, "Fusion: CPU": cpu}
