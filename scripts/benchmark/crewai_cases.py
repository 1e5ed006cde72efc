"""goodmem-crewai."""

import asyncio
import json
from functools import partial

import goodmem_crewai as gm

from .crewai_calls import storage
from .harness import case, warm
from .processes import in_new_process, peak_of
from .world import pdf, texts


@case("One search, storage", trips=1)
def _(world):
    return warm(partial(storage(world.space(50)).search, ["refund"])), lambda r: len(r) == 5


@case("One search, tool", trips=1)
def _(world):
    search = partial(gm.GoodMemSearchTool(space_ids=[world.space(50)]).run, query="refund")
    return warm(search), lambda r: len(json.loads(r)["results"]) == 5


@case("8 queries in a call", trips=1)
def _(world):
    return warm(partial(storage(world.space(50)).search, texts(8))), lambda r: len(r) == 5


@case("64 concurrent asearch", trips=1)
def _(world):
    search = storage(world.space(50)).asearch

    async def crowd():
        return await asyncio.gather(*(search([query]) for query in texts(64)))

    return lambda: asyncio.run(crowd()), lambda r: all(len(found) == 5 for found in r)


@case("One write until searchable, tool", trips=2, indexes=True)
def _(world):
    write = gm.GoodMemCreateMemoryTool(space_id=(space := world.space())).run
    return partial(write, text_content=texts(1)[0]), lambda r: world.count(space) == 1


@case("One write until searchable, storage", trips=2, indexes=True)
def _(world):
    return partial(
        storage(space := world.space()).save, texts(1)
    ), lambda r: world.count(space) == 1


@case("Wait for 100 indexed memories", trips=1)
def _(world):
    world.space(100)
    return partial(
        gm.wait_for_memories, world.ids
    ), lambda r: list(r.values()) == ["COMPLETED"] * 100


@case("Load 1,000 documents", trips=3, indexes=True)
def _(world):
    save = partial(storage(space := world.space()).save, texts(1000))
    return save, lambda r: world.count(space) == 1000


@case("Save the same 1,000 again", trips=1)
def _(world):
    save = partial(storage(space := world.space()).save, texts(1000))
    return warm(save), lambda r: world.count(space) == (2000 if world.published else 1000)


@case("Reset 500", trips=1)
def _(world):
    return storage(
        space := world.space(500), allow_reset=True
    ).reset, lambda r: not world.count(space)


@case("List 100 memories, tool", trips=1)
def _(world):
    listing = partial(gm.GoodMemListMemoriesTool(max_items=100).run, space_id=world.space(100))
    return warm(listing), lambda r: "memory_id" in r


@case("Get a memory, tool", trips=1)
def _(world):
    world.space(1)
    return warm(
        partial(gm.GoodMemGetMemoryTool().run, memory_id=world.ids[0])
    ), lambda r: world.ids[0] in r


for label, size in (("50 kB", 50_000), ("40 MB", 40_000_000)):

    @case(f"Upload a {label} PDF until searchable", trips=2, indexes=True)
    def _(world, size=size):
        (folder := world.folder()).joinpath("a.pdf").write_bytes(pdf(size))
        tool = gm.GoodMemUploadFileTool(space_id=(space := world.space()), upload_dir=str(folder))
        return partial(tool.run, file_name="a.pdf"), lambda r: world.count(space) == 1


for size in (10, 10_000):

    @case(f"Build knowledge on {size:,} unchanged files", trips=-(-size // 500), published=False)
    def _(world, size=size):
        build = partial(gm.GoodMemKnowledge, space := world.space(), world.folder(size), "c")
        return warm(build), lambda r: world.count(space) == size


for size in (1, 1000):

    @case(f"Memory: remember {size:,}", trips=2, indexes=True, published=False)
    def _(world, size=size):
        remember = gm.GoodMemMemory(world.space()).remember_many
        return partial(remember, texts(size)), lambda r: len(r) == size

    @case(f"Memory: recall among {size:,}", trips=1, published=False)
    def _(world, size=size):
        (memory := gm.GoodMemMemory(world.space())).remember_many(texts(size))
        return warm(partial(memory.recall, "refund", limit=5)), lambda r: len(r) == min(size, 5)


@case("Start Python and import")
def _(world):
    return in_new_process("import goodmem_crewai")


@case("Peak memory: one small request", unit="MB", clock=None)
def _(world):
    return peak_of("import goodmem_crewai as gm; gm.GoodMemListEmbeddersTool().run()"), bool


@case("Peak memory: upload a 40 MB PDF", unit="MB", clock=None)
def _(world):
    (folder := world.folder()).joinpath("a.pdf").write_bytes(pdf(40_000_000))
    space = world.space()
    tool = f"gm.GoodMemUploadFileTool(space_id={space!r}, upload_dir={str(folder)!r})"
    upload = peak_of(f"import goodmem_crewai as gm; {tool}.run(file_name='a.pdf')")
    return upload, lambda r: world.count(space) == 1
