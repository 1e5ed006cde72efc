"""A scripted LLM, and a crew of one agent around it."""

import json
from typing import Any

from crewai import Agent, BaseLLM, Crew, Task
from crewai.agents.agent_builder import base_agent
from crewai.events.event_bus import crewai_event_bus
from pydantic import Field


class Scripted(BaseLLM):
    """Uses each of ``calls`` in turn, by ReAct text or natively, and then gives ``answer``.

    Copies share its lists, so a test sees the prompts of a copied agent too.
    """

    llm_type: str = "scripted"
    model: str = "scripted"
    answer: Any = "done"
    native: bool = False
    calls: list[Any] = Field(default_factory=list)
    prompts: list[str] = Field(default_factory=list, exclude=True)
    schemas: list[Any] = Field(default_factory=list, exclude=True)

    def supports_function_calling(self):
        return self.native

    def call(self, messages, tools=None, *args, **kwargs):
        prompt = "\n".join(str(message.get("content")) for message in messages)
        if "rewrite the user query" in prompt:
            return messages[-1]["content"]
        self.prompts.append(prompt)
        self.schemas[:] = tools or self.schemas
        if not self.calls:
            return self.answer if self.native else f"Thought: I know.\nFinal Answer: {self.answer}"
        name, arguments = self.calls.pop(0)
        if self.native:
            function = {"name": name, "arguments": json.dumps(arguments)}
            return [{"id": f"call_{len(self.prompts)}", "type": "function", "function": function}]
        return f"Thought: Next.\nAction: {name}\nAction Input: {json.dumps(arguments)}"

    async def acall(self, *args, **kwargs):
        return self.call(*args, **kwargs)


# Otherwise restoring a checkpoint would build a real provider's client.
base_agent._LLM_TYPE_REGISTRY["scripted"] = "scripted.Scripted"


def llm(*calls, **options):
    return Scripted(model="scripted", calls=list(calls), **options)


def agent(role="clerk", **options):
    return Agent(role=role, goal="Help.", backstory="Helps.", **{"llm": llm(), **options})


def crew(*agents, tasks=("What is the refund limit?",), **options):
    jobs = [Task(description=d, expected_output="Text.", agent=a) for a in agents for d in tasks]
    return Crew(agents=list(agents), tasks=jobs, **options)


def prompt_of(worker, **options):
    crew(worker, **options).kickoff()
    return worker.llm.prompts[-1]


def wait_for_checkpoints():
    """CrewAI saves on a thread of its own. With an instant LLM, the run races with that."""
    stock = crewai_event_bus.emit

    def emit(source, event):
        handled = stock(source, event)
        if handled and event.type in ("task_completed", "method_execution_finished"):
            handled.result(60)
        return handled

    crewai_event_bus.emit = emit


def script_snippets():
    """Give a scripted LLM to each agent of a snippet or an example."""
    wait_for_checkpoints()
    stock = Agent.__init__
    Agent.__init__ = lambda self, **options: stock(self, **{**options, "llm": llm()})
