"""A scripted LM and a small program, which work alike on every supported DSPy."""

from importlib.metadata import version

import dspy
from dspy.utils.dummies import DummyLM

NATIVE_REACT = "submit" in dspy.ReAct("question -> answer", tools=[]).tools
DSPY_3 = version("dspy") >= "3"
HAS_ASYNC = hasattr(dspy.Module, "acall")


def answering(answer="yes"):
    return DummyLM({"": {"answer": answer}})


def calling(*calls):
    """An LM that makes a ReAct agent use each ``(tool name, arguments)`` in turn, then finish."""
    if NATIVE_REACT:
        steps = [
            {"next_thought": "next", "tool_calls": {"tool_calls": [{"name": name, "args": args}]}}
            for name, args in (*calls, ("submit", {"answer": "done"}))
        ]
    else:
        steps = [
            {"next_thought": "next", "next_tool_name": name, "next_tool_args": args}
            for name, args in (*calls, ("finish", {}))
        ]
        steps.append({"rationale": "so", "reasoning": "so", "answer": "done"})
    return DummyLM(steps)


def last_prompt(lm):
    return "\n".join(str(message["content"]) for message in lm.history[-1]["messages"])


def script_snippets():
    """Make the ``dspy.LM(...)`` of a snippet or an example a scripted one."""
    finish = {"next_thought": "next", "next_tool_name": "finish", "next_tool_args": {}}
    if NATIVE_REACT:
        submit = {"tool_calls": [{"name": "submit", "args": {"answer": "done"}}]}
        finish = {"next_thought": "next", "tool_calls": submit}
    dspy.LM = lambda *args, **kwargs: DummyLM({"next_thought": finish, "": {"answer": "done"}})


class RAG(dspy.Module):
    def __init__(self, rm):
        super().__init__()
        self.rm, self.respond = rm, dspy.Predict("context: list[str], question -> answer")

    def forward(self, question, tenant=None):
        context = self.rm(question, metadata_filter=tenant and {"tenant": tenant}).texts
        answer = self.respond(context=context, question=question).answer
        return dspy.Prediction(context=context, answer=answer)
