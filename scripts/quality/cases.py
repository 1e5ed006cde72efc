"""Facts that change, and records that look alike. A model wrote them; they are not public data."""

import random
from dataclasses import dataclass
from pathlib import Path

_DAYS = "Monday Tuesday Wednesday Thursday Friday".split()
_CARRIERS = "DHL UPS FedEx".split()
_PEOPLE = "Ada Bruno Carmen Dmitri Elif Farid Greta Hiro Imani Jorge Katya Liam".split()
_TRAITS = (
    ("Where does {} live?", "{} lives in {}.", "Oslo Turin Leeds"),
    ("Which department is {} in?", "{} works in {}.", "sales finance engineering"),
    ("Where was {} born?", "{} was born in {}.", "Kenya Peru Vietnam"),
    ("What does {} drive?", "{} drives a {}.", "Fiat Tesla Honda"),
    ("What pet does {} have?", "{} has a {}.", "cat parrot dog"),
    ("Which language does {} speak?", "{} speaks {}.", "Polish Arabic Dutch"),
)


@dataclass(frozen=True)
class Fact:
    """``new`` differs from ``old`` only in its value. ``reworded`` says the same in other words."""

    question: str
    old: str
    new: str
    reworded: str


def _fact(line):
    question, sentence, old, new, reworded = line.split(" | ")
    return Fact(question, sentence.format(old), sentence.format(new), reworded.format(new))


FACTS = [
    _fact(line)
    for line in Path(__file__).with_name("facts.txt").read_text(encoding="utf-8").splitlines()
    if not line.startswith("#")
]


def orders(count, seed):
    """Questions, each with the one record that answers it."""
    dice = random.Random(seed)
    return [
        (
            f"When does order {number} ship?",
            f"Order {number} ships on {dice.choice(_DAYS)} with {dice.choice(_CARRIERS)}.",
        )
        for number in dice.sample(range(1000, 10_000), count)
    ]


def traits(seed):
    """The same for people. Their facts look alike, but none is a new version of another."""
    dice = random.Random(seed)
    asked = [
        (question.format(name), sentence.format(name, dice.choice(values.split())))
        for name in _PEOPLE
        for question, sentence, values in _TRAITS
    ]
    return dice.sample(asked, len(asked))
