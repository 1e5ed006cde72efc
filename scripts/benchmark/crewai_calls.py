"""How goodmem-crewai does what the cases of both libraries need."""

from functools import partial

import goodmem_crewai as gm


def storage(space, **options):
    return gm.GoodMemKnowledgeStorage(space_id=space, **options)


def searcher(space, **connection):
    return storage(space, **connection).search


def load(published, space, documents):
    return partial(storage(space).save, documents)


def async_searcher(space):
    return partial(storage(space).asearch, ["refund"])


def async_writer(space):
    return storage(space).asave
