"""goodmem-dspy."""

import asyncio
import time
from functools import partial

from goodmem_dspy import GoodMemClient, GoodMemRM, make_goodmem_tools

from .dspy_calls import load
from .harness import case, warm
from .processes import in_new_process, peak_of
from .world import pdf, texts


@case("One search", trips=1)
def _(world):
    return warm(partial(GoodMemRM([world.space(50)], k=5), "refund")), lambda r: len(r) == 5


@case("CPU for 20 searches of 20 hits", clock=time.process_time, seconds=6)
def _(world):
    search = warm(partial(GoodMemRM([world.space(50)], k=20), "refund"))
    return lambda: [search() for _ in range(20)], lambda r: len(r[-1]) == 20


@case("One search, new retriever", trips=1)
def _(world):
    space = world.space(50)
    return lambda: GoodMemRM([space], k=5)("refund"), lambda r: len(r) == 5


@case("One search, tool", trips=1)
def _(world):
    search = make_goodmem_tools(GoodMemClient(), [world.space(50)])[0]
    return warm(partial(search, "refund")), lambda r: len(r["results"]) == 5


@case("One search, cached", published=False)
def _(world):
    rm = GoodMemRM([world.space(50)], k=5, cache_ttl=60)
    return warm(partial(rm, "refund")), lambda r: len(r) == 5


@case("8 queries in a call", trips=1)
def _(world):
    return warm(partial(GoodMemRM([world.space(50)], k=5), texts(8))), lambda r: len(r) >= 5


@case("64 concurrent acall", trips=1, published=False)
def _(world):
    rm = GoodMemRM([world.space(50)], k=5)

    async def crowd():
        return await asyncio.gather(*map(rm.acall, texts(64)))

    return lambda: asyncio.run(crowd()), lambda r: all(len(found) == 5 for found in r)


@case("Remember, until searchable", trips=2, indexes=True, published=False)
def _(world):
    remember = make_goodmem_tools(GoodMemClient(), [space := world.space()])[1]
    return partial(remember, *texts(1)), lambda r: world.count(space) == 1


@case("Load 1,000 documents", trips=3, indexes=True)
def _(world):
    return load(
        world.published, space := world.space(), texts(1000)
    ), lambda r: world.count(space, None) == 1000


for size in (10_000, 100_000):

    @case(f"Load {size:,} from a generator", trips=3, indexes=True, published=False)
    def _(world, size=size):
        documents = (text for _ in range(size // 100) for text in texts(100))
        return load(
            world.published, space := world.space(), documents
        ), lambda r: world.count(space) == size


for size in (10, 10_000):

    @case(f"Sync {size:,} new files", trips=3, indexes=True, published=False)
    def _(world, size=size):
        sync = partial(GoodMemClient().sync, world.space(), world.folder(size), collection="c")
        return sync, lambda r: len(r.added) == size

    @case(f"Sync {size:,} unchanged files", trips=-(-size // 500), published=False)
    def _(world, size=size):
        sync = partial(GoodMemClient().sync, world.space(), world.folder(size), collection="c")
        return warm(sync), lambda r: len(r.unchanged) == size


@case("Sync 200 new PDFs", trips=3, indexes=True, published=False)
def _(world):
    sync = partial(GoodMemClient().sync, world.space(), world.folder(pdfs=200), collection="c")
    return sync, lambda r: len(r.added) == 200


for size in (10, 2000):

    @case(f"List {size:,} memories", trips=-(-size // 500))
    def _(world, size=size):
        client = GoodMemClient(max_list_items=2000)
        return warm(partial(client.list_memories, world.space(size))), lambda r: len(r) == size


@case("Get a memory with its content", trips=1)
def _(world):
    world.space(1)
    get = partial(GoodMemClient().get_memory, world.ids[0], include_content=True)
    return warm(get), lambda r: r["content"]


for label, size in (("50 kB", 50_000), ("4 MB", 4_000_000), ("40 MB", 40_000_000)):

    @case(f"Upload a {label} PDF, not waiting", trips=1, seconds=6)
    def _(world, size=size):
        (folder := world.folder()).joinpath("a.pdf").write_bytes(pdf(size))
        client, space = GoodMemClient(upload_dir=str(folder)), world.space()
        client.get_space(space)
        options = {} if world.published else {"wait": False}
        upload = partial(client.create_memory, space, file_name="a.pdf", **options)
        return upload, lambda r: world.count(space, None) == 1


@case("Start Python and import")
def _(world):
    return in_new_process("import goodmem_dspy")


@case("Start Python, import and search", trips=2, seconds=10)
def _(world):
    return in_new_process(f"import goodmem_dspy; goodmem_dspy.GoodMemRM([{world.space(5)!r}])('a')")


CLIENT = "from goodmem_dspy import GoodMemClient as Client; "


@case("Peak memory: one small request", unit="MB", clock=None)
def _(world):
    return peak_of(f"{CLIENT}Client().get_space({world.space()!r})"), bool


@case("Peak memory: upload a 40 MB PDF", unit="MB", clock=None)
def _(world):
    (folder := world.folder()).joinpath("a.pdf").write_bytes(pdf(40_000_000))
    client, space = f"{CLIENT}Client(upload_dir={str(folder)!r})", world.space()
    upload = peak_of(f"{client}.create_memory({space!r}, file_name='a.pdf')")
    return upload, lambda r: world.count(space, None) == 1


for size in (10_000, 100_000):

    @case(f"Peak memory: load {size:,} of 1 kB", unit="MB", clock=None, published=False)
    def _(world, size=size):
        documents, space = f"(f'{{n}} ' + 'word ' * 200 for n in range({size}))", world.space()
        load = peak_of(f"{CLIENT}Client().add_documents({space!r}, {documents})")
        return load, lambda r: world.count(space) == size
