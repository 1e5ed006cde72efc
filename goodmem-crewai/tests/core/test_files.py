import hashlib
import os
import tracemalloc

import pytest
from goodmem_core import files
from goodmem_core.connection import Connection
from goodmem_core.errors import GoodMemIngestionError, GoodMemInputError, GoodMemUploadError
from goodmem_core.ingest import write_one
from goodmem_core.scope import Scope
from goodmem_core.search import Searcher
from goodmem_core.spaces import create_space

from testkit import pdf, server_process, shared
from testkit.server import EMBEDDER_ID

GERMAN = "Größere Bestellungen über 80 € liefern wir kostenlos.\nRückgabe: 14 Tage.\n"


@pytest.fixture
def upload(server, space, connection, scope, tmp_path):
    def run(name, data=None, encoding=None, folder=tmp_path):
        if data is not None:
            (folder / name).write_bytes(data)
        document = files.uploaded_document(scope, folder.resolve(), name, None, encoding)
        return server.state.memory(write_one(connection, space, document, True, 30)["memory_id"])

    return run


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((GERMAN, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        ("Возврат товара возможен в течение четырнадцати дней.\n", "cp1251"),
        ("Zwrot towaru jest możliwy w ciągu czternastu dni od złożenia zamówienia.\n", "cp1250"),
        ("商品の返品は、到着から十四日以内に限り受け付けます。\n", "cp932"),
        ("상품은 수령 후 십사 일 이내에 반품할 수 있습니다.\n", "cp949"),
        ("商品可以在收到后的十四天内退货，运费由我们承担。\n", "gb18030"),
    ],
)
def test_a_text_file_is_stored_as_its_true_text(upload, text, encoding, line_end):
    assert upload("a.txt", text.replace("\n", line_end).encode(encoding)).text == text


def test_the_sample_files_are_stored_as_their_true_text(upload):
    samples = sorted(shared("inputs").glob("*.txt"))
    assert samples
    for path in samples:
        expected = path.read_bytes().decode(path.name.split(".")[1]).replace("\r\n", "\n")
        assert upload(path.name, folder=path.parent).text == expected


def test_an_accent_far_into_a_file_decides_its_encoding(upload):
    text = "plain words " * 30_000 + GERMAN
    assert upload("a.txt", text.encode()).text == text


def test_an_encoding_can_be_given(upload):
    assert upload("a.txt", GERMAN.encode("mac_roman"), "mac_roman").text == GERMAN
    with pytest.raises(GoodMemUploadError, match=r"a\.txt is not valid utf-8"):
        upload("a.txt", encoding="utf-8")
    for encoding in ("klingon", "base64"):
        with pytest.raises(GoodMemInputError, match=encoding):
            upload("a.txt", encoding=encoding)


@pytest.mark.parametrize(
    ("name", "source", "content_type"),
    [
        ("README.MD", "README.MD", "text/markdown"),
        ("規約 (1).Csv", "規約 (1).Csv", "text/csv"),
        ("cafe\u0301.txt", "caf\u00e9.txt", "text/plain"),
        ('Über "uns".PDF', 'Über "uns".PDF', "application/pdf"),
    ],
)
def test_a_files_name_is_its_hits_source(upload, connection, scope, name, source, content_type):
    data = pdf("refund rules") if name.endswith("PDF") else b"refund rules"
    assert upload(name, data).content_type == content_type
    [hit] = Searcher(connection, scope).search("refund", 1).hits
    assert (hit.text, hit.source) == ("refund rules", source)
    assert not any(key.startswith("goodmem_") for key in hit.metadata)


def test_a_large_pdf_is_uploaded_once(server, upload):
    assert upload("a.pdf", pdf("text", padding=200_000)).id == upload("a.pdf").id
    assert len(server.sent("create")) == 1


def test_a_file_that_changes_while_it_is_sent_is_not_kept(server, upload, tmp_path):
    server.fail(lambda: (tmp_path / "a.pdf").write_bytes(pdf("second draft")), route="create")
    with pytest.raises(GoodMemIngestionError, match="changed while it was sent"):
        upload("a.pdf", pdf("draft"))
    assert not server.state.memories


def test_a_pdf_that_the_server_cannot_read_is_reported(upload):
    with pytest.raises(GoodMemIngestionError, match=r"a\.pdf.*extraction failed"):
        upload("a.pdf", b"not a PDF")


@pytest.mark.parametrize(
    ("name", "data", "why"),
    [
        ("empty.txt", b"", "is empty"),
        ("blank.txt", b"\xef\xbb\xbf \r\n", "is empty"),
        ("photo.png", b"\x89PNG\r\n\x1a\n", "unsupported"),
        ("photo.txt", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary data"),
        ("missing.txt", None, "cannot be read"),
        ("folder.txt", None, "is a folder"),
        ("huge.pdf", None, "over 512 MiB"),
        ("pipe.txt", None, "not a regular file"),
    ],
)
def test_an_unusable_file_is_refused_by_name(server, upload, tmp_path, name, data, why):
    (tmp_path / "folder.txt").mkdir()
    os.mkfifo(tmp_path / "pipe.txt")
    with (tmp_path / "huge.pdf").open("wb") as sparse:
        sparse.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(GoodMemUploadError, match=f"{name}.*{why}") as caught:
        upload(name, data)
    assert str(tmp_path) not in str(caught.value)
    assert not server.requests


@pytest.mark.parametrize(
    "name", ["../secret.txt", "link.txt", "up/secret.txt", "ABSOLUTE", "a\0.txt"]
)
def test_no_name_leads_out_of_the_upload_folder(server, upload, tmp_path, name):
    folder, secret = tmp_path / "uploads", tmp_path / "secret.txt"
    folder.mkdir()
    secret.write_text("secret")
    (folder / "link.txt").symlink_to(secret)
    (folder / "up").symlink_to(tmp_path)
    with pytest.raises(GoodMemUploadError, match=r"outside|NUL"):
        upload(name.replace("ABSOLUTE", str(secret)), folder=folder)
    assert not server.requests


def test_a_large_pdf_is_streamed(tmp_path):
    data = pdf("large", padding=40_000_000)
    (tmp_path / "large.pdf").write_bytes(data)
    with server_process() as settings:
        connection = Connection(settings["GOODMEM_BASE_URL"], settings["GOODMEM_API_KEY"])
        scope = Scope.of(create_space(connection, "large", EMBEDDER_ID)["space_id"])
        tracemalloc.start()
        document = files.uploaded_document(scope, tmp_path.resolve(), "large.pdf", None, None)
        write_one(connection, scope.home, document, True, 60)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        stored = connection.call(lambda sdk: sdk.memories.get(id=document.memory_id))
    assert stored.original_content_sha256 == hashlib.sha256(data).hexdigest()
    assert peak < len(data) / 5
