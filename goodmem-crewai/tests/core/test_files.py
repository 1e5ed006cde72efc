import os
import tracemalloc

import httpx
import pytest
from goodmem_core import GoodMemStore, Operations, run_steps
from goodmem_core.errors import GoodMemIngestionError, GoodMemInputError, GoodMemUploadError
from goodmem_core.ingest import files

from testkit import pdf, server_process, shared

GERMAN = "Größere Bestellungen über 80 € liefern wir kostenlos.\nRückgabe: 14 Tage.\n"


@pytest.fixture
def upload(server, store, tmp_path):
    def run(name, data=None, encoding=None, folder=tmp_path):
        if data is not None:
            (folder / name).write_bytes(data)
        steps = Operations(store).write_file(folder.resolve(), name, None, encoding, True)
        return server.state.memory(run_steps(steps)["memory_id"])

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
def test_a_files_name_is_its_hits_source(upload, store, name, source, content_type):
    data = pdf("refund rules") if name.endswith("PDF") else b"refund rules"
    assert upload(name, data).content_type == content_type
    [hit] = store.search("refund", 1).hits
    assert (hit.text, hit.source) == ("refund rules", source)
    assert not any(key.startswith("goodmem_") for key in hit.metadata)


@pytest.mark.parametrize("size", [200_000, 17_000_000])
def test_a_large_pdf_is_uploaded_once(server, upload, size):
    assert upload("a.pdf", pdf("text", padding=size)).id == upload("a.pdf").id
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
        ("photo.png", b"\x89PNG\r\n\x1a\n", "not valid utf-8"),
        ("photo.txt", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not valid utf-8"),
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
        address = {"base_url": settings["GOODMEM_BASE_URL"], "api_key": settings["GOODMEM_API_KEY"]}
        store = GoodMemStore.named("large", **address)
        tracemalloc.start()
        run_steps(Operations(store).write_file(tmp_path.resolve(), "large.pdf", None, None, True))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        [stored] = store.documents()
    assert stored.content == data
    assert peak < len(data) / 5


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Возврат товара возможен в течение четырнадцати дней с момента получения.\n", "koi8-r"),
        ("商品の返品は、到着から十四日以内に限り受け付けます。\n", "euc-jp"),
        (
            "Zwrot towaru jest możliwy w ciągu czternastu dni od złożenia zamówienia.\n",
            "iso-8859-2",
        ),
    ],
)
def test_a_legacy_encoding_is_read_and_named_in_the_log(upload, caplog, text, encoding):
    assert upload("old.txt", text.encode(encoding)).text == text
    upload("plain.txt", b"plain")
    upload("new.txt", text.encode())
    assert [record.message.split()[0] for record in caplog.records] == ["old.txt"]


def test_the_harder_sample_files_are_stored_as_their_true_text_or_refused(upload):
    folder = shared("inputs/harder")
    for name in ("colours.utf-8.log", "french.mac-roman.txt", "russian.koi8-r.txt"):
        expected = (folder / name).read_bytes().decode(name.split(".")[1])
        assert upload(name, folder=folder).text == expected
    with pytest.raises(GoodMemUploadError, match=r"stray-byte.*encoding="):
        upload("stray-byte.damaged.md", folder=folder)


def test_text_whose_encoding_cannot_be_told_is_refused(upload):
    data = "Возврат товара возможен в течение четырнадцати дней.".encode() + b"\x92"
    with pytest.raises(GoodMemUploadError, match=r"a\.md.*encoding="):
        upload("a.md", data)


def test_a_log_with_colour_codes_is_text(upload):
    text = "\x1b[31mERROR\x1b[0m disk full\n" * 3
    assert upload("a.log", text.encode()).text == text


def test_a_page_is_stored_as_its_visible_text(upload):
    page = (
        '<html><head><meta charset="koi8-r"><style>p{}</style><script>track()</script></head><body>'
        '<h1>Цены</h1><!-- old --><p>A<b>B</b> &amp; C</p><div style="display:none">hidden</div>'
        "<table><tr><td>tea</td><td>3</td></tr></table></body></html><p>footer</p>"
    )
    stored = upload("a.html", page.encode("koi8-r"))
    assert stored.text.split() == ["Цены", "AB", "&", "C", "tea", "3", "footer"]
    assert stored.content_type == "text/plain"


def test_a_page_with_many_unclosed_tags_loses_no_text(upload):
    assert upload("a.html", b"<font>word " * 400 + b"<p>end").text.split() == ["word"] * 400 + [
        "end"
    ]
    with pytest.raises(GoodMemUploadError, match="cannot be parsed"):
        upload("b.html", b"<div>word " * 5000)


def test_images_and_nuls_are_left_out(upload):
    image = "data:image/png;base64," + "iVBORw0KGgo" * 9000 + "=="
    assert (
        upload("a.md", f"Before ![logo]({image}) af\0ter".encode()).text == "Before ![logo]() after"
    )


def test_a_text_file_has_its_own_limit(server, upload, tmp_path):
    with (tmp_path / "huge.txt").open("wb") as sparse:
        sparse.truncate(files.MAX_TEXT_BYTES + 1)
    with pytest.raises(GoodMemUploadError, match="over 32 MiB"):
        upload("huge.txt")


def test_a_file_that_grows_while_it_is_sent_is_our_error(server, upload, tmp_path, monkeypatch):
    send = httpx.Client.send

    def grow_and_send(client, request, **options):
        if request.url.path == "/v1/memories":
            with (tmp_path / "a.pdf").open("ab") as file:
                file.write(bytes(100_000))
        return send(client, request, **options)

    monkeypatch.setattr(httpx.Client, "send", grow_and_send)
    with pytest.raises(GoodMemIngestionError, match="changed while it was sent"):
        upload("a.pdf", pdf("draft"))
    assert not server.state.memories
