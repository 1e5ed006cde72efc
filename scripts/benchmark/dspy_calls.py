"""How goodmem-dspy does what the cases of both libraries need."""

from functools import partial

import goodmem_dspy as gm


def searcher(space, **connection):
    return gm.GoodMemRM([space], k=5, **connection)


def load(published, space, documents):
    """The published package has no bulk call, so it runs a loop."""
    client = gm.GoodMemClient()
    if published:
        return lambda: [client.create_memory(space, text_content=text) for text in documents]
    return lambda: client.add_documents(space, documents)


def async_searcher(space):
    return partial(searcher(space).acall, "refund")


def async_writer(space):
    return gm.GoodMemStore(space).aadd
