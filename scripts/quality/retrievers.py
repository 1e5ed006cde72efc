"""Each system that searches documents, as a function from a question to the text of a prompt."""

import dspy
import numpy
from chromadb import EmbeddingFunction
from crewai.knowledge.knowledge import Knowledge
from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource
from crewai.rag.embeddings.providers.custom.embedding_callable import CustomEmbeddingFunction

from goodmem_crewai import GoodMemKnowledge
from goodmem_dspy import GoodMemRM, GoodMemStore
from goodmem_dspy.testing.text import cut

from .embedder import embed, embed_whole

# What GoodMemStore.named gives a new space.
_CHUNKING = {"recursive": {"chunkSize": 512, "chunkOverlap": 64}}


class WholeChunks(CustomEmbeddingFunction, EmbeddingFunction):
    def __init__(self):
        pass

    def __call__(self, input):
        return [embed_whole(text) for text in input]


def goodmem_knowledge(corpus, scratch, **options):
    return _prompt_of(GoodMemKnowledge(_space(corpus, scratch), **options))


def goodmem_rm(corpus, scratch, **options):
    rm = GoodMemRM(_space(corpus, scratch), **options)
    return lambda question: "\n".join(passage.long_text for passage in rm(question))


def crewai_knowledge(corpus, scratch):
    knowledge = Knowledge(
        corpus.name.replace(" ", "-"),
        [StringKnowledgeSource(content=text) for text in corpus.documents.values()],
        embedder={"provider": "custom", "config": {"embedding_callable": WholeChunks}},
    )
    knowledge.add_sources()
    return _prompt_of(knowledge)


def dspy_embeddings(corpus, scratch):
    """It does not cut documents, so it is given the passages that the stand-in makes."""
    texts = corpus.documents.values()
    passages = [piece.text for text in texts for piece in cut([text], _CHUNKING)]
    search = dspy.retrievers.Embeddings(passages, lambda batch: numpy.array([*map(embed, batch)]))
    return lambda question: "\n".join(search(question).passages)


def _prompt_of(knowledge):
    return lambda question: "\n".join(hit["content"] for hit in knowledge.query([question]))


def _space(corpus, scratch):
    """The id of a space that holds the corpus, a file for each document."""
    store, folder = GoodMemStore.named(corpus.name, indexing_timeout=900), scratch / corpus.name
    if not folder.exists():
        folder.mkdir()
        for name, text in corpus.documents.items():
            (folder / f"{name}.md").write_text(text, encoding="utf-8")
        store.sync(folder, collection="quality")
    return store.space_id
