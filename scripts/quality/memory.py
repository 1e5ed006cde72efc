"""Whether a recall finds the evidence, the current version of a fact, and the right look-alike."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from .cases import FACTS, orders, traits
from .measures import percent
from .memories import crewai_memory, goodmem_memory

# What a crew's agent recalls for a task.
LIMIT = 5

_SYSTEMS = {
    "`GoodMemMemory`": goodmem_memory,
    "With `keyword_weight=0`": partial(goodmem_memory, keyword_weight=0),
    "CrewAI's `Memory`": crewai_memory,
}
_GAPS = {"a month apart": timedelta(days=30), "minutes apart": timedelta(minutes=5)}
_HISTORIES = {
    "changes": ("old", "new"),
    "changes and changes back": ("old", "new", "old"),
    "changes in other words": ("old", "reworded"),
}
_NOW = datetime.now(UTC).replace(tzinfo=None)


def share_of_evidence(recalled, evidence):
    return len(evidence.intersection(recalled)) / len(evidence)


def conversations(data, scratch):
    talks = data.locomo()
    among, first = _evidence(talks, scratch)
    yield f"LoCoMo, {sum(len(talk.questions) for talk in talks)} questions", *_SYSTEMS
    yield "Evidence among five", *among
    yield "The first is evidence", *first
    among, _ = _evidence([_with_shuffled_dates(talk) for talk in talks], scratch)
    yield "Evidence among five, dates shuffled", *among


def _evidence(talks, scratch):
    among, first = [], []
    for build in _SYSTEMS.values():
        results = []
        for talk in talks:
            recall = build(talk.name, talk.turns, scratch)
            results += [(recall(text, LIMIT), evidence) for text, evidence in talk.questions]
        among.append(percent([share_of_evidence(*result) for result in results]))
        first.append(percent([bool(evidence.intersection(got[:1])) for got, evidence in results]))
    return among, first


def _with_shuffled_dates(talk):
    """Records that follow each other then have nothing to do with each other."""
    texts, dates = zip(*talk.turns, strict=True)
    turns = zip(texts, random.Random(0).sample(dates, len(dates)), strict=True)
    return replace(talk, name=f"{talk.name} shuffled", turns=list(turns))


def changed_facts(data, scratch):
    facts = data.part(FACTS)
    yield f"The current one is first, {len(facts)} facts", *_SYSTEMS
    for story, versions in _HISTORIES.items():
        for pace, gap in _GAPS.items():
            dated = [
                (getattr(fact, version), _NOW - gap * (len(versions) - step))
                for step, version in enumerate(versions, 1)
                for fact in facts
            ]
            asked = [(fact.question, getattr(fact, versions[-1])) for fact in facts]
            yield _firsts(f"A fact {story}, {pace}", dated, asked, scratch)


def look_alikes(data, scratch):
    seed = int(data.tuning)
    yield "The one asked for is first", *_SYSTEMS
    for name, asked in ("look-alike orders", orders(200, seed)), ("facts on people", traits(seed)):
        dated = [(text, _NOW - timedelta(hours=age)) for age, (_, text) in enumerate(asked)]
        yield _firsts(f"{len(asked)} {name}", dated, asked, scratch)


def _firsts(label, dated, asked, scratch):
    recalls = (build(label, dated, scratch) for build in _SYSTEMS.values())
    return label, *(
        percent([recall(question, LIMIT)[:1] == [right] for question, right in asked])
        for recall in recalls
    )


TABLES = {
    "Memory: conversations": conversations,
    "Memory: changed facts": changed_facts,
    "Memory: look-alikes": look_alikes,
}
