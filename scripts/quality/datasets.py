"""Reads the labelled sets, and keeps the questions for tuning apart from those for reporting."""

import csv
import json
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

LANGUAGES = {"en": "English", "de": "German", "zh": "Chinese"}


@dataclass(frozen=True)
class Question:
    """``spans`` are the labelled answer's starts and ends in the document."""

    text: str
    document: str
    spans: list[tuple[int, int]]


@dataclass(frozen=True)
class Corpus:
    name: str
    documents: dict[str, str]
    questions: list[Question]


@dataclass(frozen=True)
class Conversation:
    """``turns`` are texts with their dates; ``questions`` are texts with their evidence turns."""

    name: str
    speakers: str
    turns: list[tuple[str, datetime]]
    questions: list[tuple[str, set[str]]]


@dataclass(frozen=True)
class Data:
    folder: Path
    tuning: bool

    def part(self, items):
        """Every third item, from the first, is for tuning. The rest are for reporting."""
        return [item for index, item in enumerate(items) if (index % 3 == 0) == self.tuning]

    def chroma(self):
        folder = self.folder / "chunking_evaluation"
        with (folder / "questions_df.csv").open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        names = sorted({row["corpus_id"] for row in rows})
        documents = {name: (folder / f"{name}.md").read_text(encoding="utf-8") for name in names}
        questions = []
        for row in self.part(rows):
            text, references = documents[row["corpus_id"]], json.loads(row["references"])
            spans = [_span(text, r["start_index"], r["content"]) for r in references]
            questions.append(Question(row["question"], row["corpus_id"], spans))
        return Corpus("Chroma", documents, questions)

    def xquad(self, language):
        """An article is a document. All are searched, and the part decides which are asked of."""
        articles = _json(self.folder / "xquad" / f"xquad.{language}.json")["data"]
        documents, asked = {}, []
        for article in articles:
            name, text, questions = re.sub(r"\W", "", article["title"]), "", []
            for paragraph in article["paragraphs"]:
                offset, text = len(text), f"{text}{paragraph['context']}\n\n"
                for item in paragraph["qas"]:
                    answer = item["answers"][0]
                    span = _span(text, offset + answer["answer_start"], answer["text"])
                    questions.append(Question(item["question"], name, [span]))
            documents[name] = text
            asked.append(questions)
        questions = [question for questions in self.part(asked) for question in questions]
        return Corpus(f"XQuAD {LANGUAGES[language]}", documents, questions)

    def locomo(self):
        paths = sorted((self.folder / "locomo").glob("*.json"))
        return [_conversation(path) for path in self.part(paths)]


def _json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def _span(text, start, answer):
    if not text.startswith(answer, start):
        raise ValueError(f"The answer {answer!r:.80} is not where its label says.")
    return start, start + len(answer)


def _conversation(path):
    raw, turns = _json(path), {}
    for name in (name for name in raw if re.fullmatch(r"session_\d+", name)):
        start = datetime.strptime(raw[f"{name}_date_time"], "%I:%M %p on %d %B, %Y")
        for number, turn in enumerate(raw[name]):
            text = f"{turn['speaker']}: {turn['text']}".strip()
            turns[turn["dia_id"]] = text, start + timedelta(seconds=number)
    questions = []
    # Category 5 asks about what was never said.
    for item in (item for item in raw["qa"] if item["category"] != 5):
        named = re.findall(r"D\d+:\d+", " ".join(item["evidence"]))
        if evidence := {turns[turn][0] for turn in named if turn in turns}:
            questions.append((item["question"], evidence))
    speakers = f"{raw['speaker_a']} {raw['speaker_b']}"
    return Conversation(path.stem, speakers, list(turns.values()), questions)
