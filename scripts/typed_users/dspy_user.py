"""A user's program, which must pass mypy --strict against the built wheel."""

from pathlib import Path
from uuid import UUID

from typing_extensions import assert_type

from goodmem_dspy import (
    GoodMemClient,
    GoodMemIngestionError,
    GoodMemRM,
    GoodMemStore,
    StoredDocument,
    filters,
    make_goodmem_tools,
)


async def program(space: UUID) -> None:
    with GoodMemClient(upload_dir=Path("uploads"), verify_ssl=Path("ca.pem")) as client:
        try:
            assert_type(client.add_documents(space, ["a", ("b", {"n": 1})]), list[str])
        except GoodMemIngestionError as error:
            assert_type(error.failures[0].reason, str)
        assert_type(client.sync(space, [Path("a"), "b"], collection="c").added, list[str])
        assert_type(client.retrieve("q", [space]).hits[0].score, float)
        assert_type(client.list_spaces().truncated, bool)
        rm = GoodMemRM(space, client=client, filter=filters.one_of("n", [1, 2]))
        assert_type(rm("q", k=2).passages.texts, list[str])
        assert_type((await rm.acall(["q"], metadata_filter={"a": True})).partial, bool)
        make_goodmem_tools(client, space, allow_admin=True)[0]("q")


async def program_on_a_store() -> None:
    store = GoodMemStore.named("shop", chunk_size=800, timeout=5).where({"tenant": "a"})
    assert_type(await store.aadd([{"id": 1, "text": "a"}], key="id"), list[str])
    assert_type(store.sync("docs", collection="c", include=["*.py"]).removed, list[str])
    assert_type(store.search("q", k=3, keyword_weight=0.5).hits[0].page, int | None)
    assert_type(next(store.documents()), StoredDocument)
    assert_type(GoodMemRM(store)("q").texts, list[str])
    make_goodmem_tools(store, allow_forget=True)
    assert_type(store.erase(), int)
