"""Takes what was learnt out of the text that CrewAI saves after a task."""

import re
from collections.abc import Iterator

from .._core import brief

_PIECE = 4000
_TASK_LABEL = 200


class Learnt(str):
    """A fact from a task's result. CrewAI hands it back to ``remember_many`` as it is.

    Attributes:
        task: The start of the task, if this is its answer as it was given.
    """

    task: str | None = None


def learnt(text: str, task: str | None = None) -> Learnt:
    fact = Learnt(text)
    fact.task = task
    return fact


def split_result(content: str) -> tuple[str | None, str]:
    """The task and what was learnt from it. Any other text has no task, and is returned whole."""
    if content.startswith("Task: ") and "\nExpected result: " in content:
        head, _, rest = content.partition("\nExpected result: ")
        task, said = head.rpartition("\nAgent: ")[0].removeprefix("Task: "), ""
    elif content.startswith("Input: ") and "\nAgent: " in content:
        head, _, rest = content.partition("\nAgent: ")
        # What a person tells a lone agent is no template, and is often the very thing to keep.
        task = said = head.removeprefix("Input: ")
    else:
        return None, content
    _, found, result = rest.partition("\nResult: ")
    if not found:
        return None, content
    _, final, answer = result.partition("Final Answer:")
    answer = answer if final else re.sub(r"\A\s*Thought:.*\n", "", result)
    return brief(task, _TASK_LABEL) or None, f"{said}\n{answer.strip()}".strip()


def pieces(text: str) -> Iterator[str]:
    """The text in parts that end at white space where they can."""
    start = 0
    while start < len(text):
        end = start + _PIECE
        if end < len(text):
            breaks = (text.rfind(space, start + _PIECE // 2, end) for space in "\n ")
            end = next((found for found in breaks if found > 0), end)
        if piece := text[start:end].strip():
            yield piece
        start = end
