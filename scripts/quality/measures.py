"""How a prompt is scored. Nothing here comes from the libraries that are measured."""

import re
import statistics

_WINDOW = 40
_FUNCTION_WORDS = frozenset(
    "a about after all also an and any are as at be been before being but by can could did do does "
    "during for from had has have he her him his how i if in into is it its many me much my not of "
    "on or our s she so some t than that the their them there these they this those to was we were "
    "what when where which while who whom whose why will with would you your".split()
)


def share_in_prompt(document, spans, prompt):
    """The share of the answer's characters that lie in a window of the document that is quoted.

    White space is left out on both sides. The window keeps "308" elsewhere from counting.
    """
    prompt, found, total = _squeezed(prompt), 0, 0
    for start, end in spans:
        before = _squeezed(document[max(0, start - 50 * _WINDOW) : start])[1 - _WINDOW :]
        after = _squeezed(document[end : end + 50 * _WINDOW])[: _WINDOW - 1]
        answer = _squeezed(document[start:end])
        text, covered = before + answer + after, set()
        for at in range(len(text) - _WINDOW + 1):
            if text[at : at + _WINDOW] in prompt:
                covered.update(range(at, at + _WINDOW))
        found += len(covered.intersection(range(len(before), len(before) + len(answer))))
        total += len(answer)
    return found / total


def sentences_around(document, spans):
    """The answer, widened to whole sentences: a bare "308" shares no word with any question."""
    ends = [0, *(match.end() for match in re.finditer(r"[.?!](?=\s)|\n", document)), len(document)]
    return " ".join(
        document[max(at for at in ends if at <= start) : min(at for at in ends if at >= end)]
        for start, end in spans
    )


def share_no_word(question, answer, ignored=""):
    """Whether they have only function words, and those of ``ignored``, in common."""
    return not (_words(question) & _words(answer)) - _FUNCTION_WORDS - _words(ignored)


def percent(shares):
    return f"{statistics.fmean(shares):.1%}" if shares else ""


def _squeezed(text):
    return "".join(text.split())


def _words(text):
    return set(re.findall(r"\w+", text.lower()))
