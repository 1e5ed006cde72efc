"""What goodmem-crewai builds on a store. The published package has none of it."""

import asyncio
import time
from functools import partial

from crewai import Agent, BaseLLM, Crew, Task
from crewai.memory.types import MemoryRecord
from pydantic import Field

import goodmem_crewai as gm

from .harness import Figure, warm
from .store_cases import NEEDLE, haystack, own_case
from .world import texts

for size in (50, 2000):

    @own_case(f"Knowledge: query with fusion among {size:,}", trips=1)
    def _(world, size=size):
        query = gm.GoodMemKnowledge(haystack(world, size), keyword_weight=0.5).query
        return warm(
            partial(query, ["refund of ZX4471"])
        ), lambda r: len(r) == 5 and NEEDLE in r[0]["content"]


@own_case("Build knowledge, memory and tools again")
def _(world):
    def build():
        store = gm.GoodMemStore(space).where({"tenant": next(tenants)})
        return gm.GoodMemKnowledge(store), gm.GoodMemMemory(store), gm.make_goodmem_tools(store)

    space, tenants = world.space(), iter("ab")
    return warm(build), lambda r: len(r[2]) == 2


REPOSITORY = "Build knowledge on a repository of 10,000 and 50,000 ignored"


@own_case(f"{REPOSITORY}, new", trips=4, indexes=True, seconds=0)
def _(world):
    build = partial(gm.GoodMemKnowledge, world.space(), world.repository, "c")
    return build, lambda r: len(r.report.added) == 10_000


@own_case(f"{REPOSITORY}, unchanged", trips=20, seconds=0)
def _(world):
    build = partial(gm.GoodMemKnowledge, world.space(), world.repository, "c")
    return warm(build), lambda r: len(r.report.unchanged) == 10_000 and not r.report.added


for size in (1, 1000):

    @own_case(f"Memory: remember {size:,} again", trips=3, indexes=True)
    def _(world, size=size):
        remember = partial(gm.GoodMemMemory(space := world.space()).remember_many, texts(size))
        return warm(remember), lambda r: len(r) == size == world.count(space)


for size in (10, 5000):

    @own_case(f"Memory: import {size:,} records", trips=2, indexes=True)
    def _(world, size=size):
        records = [
            MemoryRecord(content=text, scope=f"/team/{number % 10}")
            for number, text in enumerate(texts(size))
        ]
        memory = gm.GoodMemMemory(space := world.space())
        return partial(
            memory.import_records, records
        ), lambda r: len(r) == size == world.count(space)

    @own_case(f"Memory: forget a scope of {size:,}", trips=1)
    def _(world, size=size):
        memory = gm.GoodMemMemory(space := world.space())
        memory.remember_many(texts(size), scope="/old")
        memory.remember_many(texts(10), scope="/kept")
        return partial(memory.forget, "/old"), lambda r: r == size and world.count(space) == 10


class Scripted(BaseLLM):
    """Answers at once, each time with a new fact."""

    prompts: list[str] = Field(default_factory=list)

    def supports_function_calling(self):
        return False

    def call(self, messages, *args, **kwargs):
        self.prompts.append(str(messages))
        return f"Thought: I know.\nFinal Answer: Refund limit {len(self.prompts)} is $740."

    async def acall(self, *args, **kwargs):
        return self.call(*args, **kwargs)


def crew(tasks, memory):
    agent = Agent(role="clerk", goal="Help.", backstory="Helps.", llm=Scripted(model="scripted"))
    jobs = [
        Task(description=f"Find refund limit {n}.", expected_output="Text", agent=agent, context=[])
        for n in range(1, tasks + 1)
    ]
    return Crew(agents=[agent], tasks=jobs, memory=memory)


async def seconds_to_run(crews):
    start = time.perf_counter()
    await asyncio.gather(*(each.akickoff() for each in crews))
    return time.perf_counter() - start


for tasks, label in ((1, "one task"), (2, "two tasks")):

    @own_case(f"Memory: added to 8 akickoff crews of {label}, 1 s to index", indexing=1, clock=None)
    def _(world, tasks=tasks):
        store = gm.GoodMemStore(space := world.space())
        memories = [gm.GoodMemMemory(store.where({"tenant": str(n)})) for n in range(8)]
        crews, plain = [crew(tasks, m) for m in memories], [crew(tasks, False) for _ in memories]

        def run():
            without = asyncio.run(seconds_to_run(plain))
            return Figure(asyncio.run(seconds_to_run(crews)) - without)

        def check(_):
            for memory in memories:
                memory.close()
            recalled = ["$740" in text for each in crews for text in each.agents[0].llm.prompts]
            return recalled == [False, True][:tasks] * 8 and world.count(space) == 8 * tasks

        return run, check
