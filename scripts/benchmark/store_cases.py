"""``GoodMemStore``, which both libraries export and the published packages lack."""

import importlib
import uuid
from functools import partial

from .harness import case, warm
from .world import texts

own_case = partial(case, published=False)
NEEDLE = "The refund of order ZX4471 was approved."


def haystack(world, size):
    """A space in which one document is ``NEEDLE``."""
    return world.space(size - 1, also=[NEEDLE])


def register(library):
    store_on = importlib.import_module(f"goodmem_{library}").GoodMemStore
    _register_opening(store_on)
    for size in (50, 2000):
        _register_search(store_on, size)
    # The stand-in has no index on metadata, so its own time for these grows with the square.
    for size in (10, 2000, 10_000):
        _register_edits(store_on, size)
    for size in (10, 10_000):
        _register_bulk(store_on, size)


def _register_opening(store_on):
    @own_case("Store: named, a new space", trips=2)
    def _(world):
        def check(store):
            world.spaces.append(store.space_id)
            return world.sdk.spaces.get(id=store.space_id).name == name

        return partial(store_on.named, name := str(uuid.uuid4())), check

    @own_case("Store: named, a space that exists", trips=1)
    def _(world):
        name = world.sdk.spaces.get(id=(space := world.space())).name
        return partial(store_on.named, name), lambda store: store.space_id == space


def _register_search(store_on, size):
    for label, weight in (("search", 0), ("search with fusion", 0.5)):

        @own_case(f"Store: {label} among {size:,}", trips=1)
        def _(world, weight=weight):
            search = store_on(haystack(world, size)).search
            return warm(
                partial(search, "refund of ZX4471", keyword_weight=weight)
            ), lambda r: len(r.hits) == 5 and r.hits[0].text == NEEDLE


def _register_edits(store_on, size):
    @own_case(f"Store: add {size:,} by key, a tenth edited", trips=4, indexes=True)
    def _(world):
        store = store_on(space := world.space())
        rows = [(text, {"row": number}) for number, text in enumerate(texts(size))]
        store.add(rows, key="row")
        rows[::10] = [(f"Edited: {text}", metadata) for text, metadata in rows[::10]]
        return partial(
            store.add, rows, key="row"
        ), lambda ids: len(ids) == size and world.memory_ids(space) == set(ids)


def _register_bulk(store_on, size):
    pages = -(-size // 500)

    @own_case(f"Store: read {size:,} documents", trips=pages)
    def _(world):
        store = store_on(world.space(size))
        return lambda: list(store.documents()), lambda r: len({d.content for d in r}) == size

    @own_case(f"Store: copy {size:,}", trips=pages + 2, indexes=True)
    def _(world):
        copy = partial(store_on(world.space(size)).copy_to, store_on(target := world.space()))
        return copy, lambda r: r == size == world.count(target)

    @own_case(f"Store: erase a tenant's {size:,}", trips=1)
    def _(world):
        store = store_on(space := world.space(10))
        (tenant := store.where({"tenant": "a"})).add(texts(size))
        return tenant.erase, lambda r: r == size and world.count(space) == 10
