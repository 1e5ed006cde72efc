"""What goodmem-dspy builds on a store. The published package has none of it."""

from functools import partial

from goodmem_dspy import GoodMemRM, GoodMemStore, make_goodmem_tools

from .harness import warm
from .store_cases import NEEDLE, haystack, own_case

for size in (50, 2000):

    @own_case(f"Retriever: search with fusion among {size:,}", trips=1)
    def _(world, size=size):
        rm = GoodMemRM(GoodMemStore(haystack(world, size)), k=5, keyword_weight=0.5)
        return warm(
            partial(rm, "refund of ZX4471")
        ), lambda r: len(r) == 5 and r[0].long_text == NEEDLE


@own_case("Build a retriever and tools again")
def _(world):
    def build():
        store = GoodMemStore(space).where({"tenant": "a"})
        return GoodMemRM(store), make_goodmem_tools(store)

    space = world.space()
    return warm(build), lambda r: len(r[1]) == 2


@own_case("Sync a repository of 10,000 and 50,000 ignored, new", trips=3, indexes=True, seconds=0)
def _(world):
    sync = partial(GoodMemStore(world.space()).sync, world.repository, collection="c")
    return sync, lambda r: len(r.added) == 10_000


@own_case("Sync a repository of 10,000 and 50,000 ignored, unchanged", trips=20, seconds=0)
def _(world):
    sync = partial(GoodMemStore(world.space()).sync, world.repository, collection="c")
    return warm(sync), lambda r: len(r.unchanged) == 10_000 and not r.added
