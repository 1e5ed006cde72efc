"""Which files of a real folder or repository a sync takes, and under which names."""

import logging
import os

import pytest
from goodmem_core import GoodMemError, GoodMemInputError, SyncReport


@pytest.fixture
def write(tmp_path):
    def files(*names, **texts):
        for name, text in (dict.fromkeys(names) | texts).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text or f"The text of {name}.", encoding="utf-8")
        return tmp_path

    return files


@pytest.fixture
def taken(store, tmp_path):
    def names(path=tmp_path, **options):
        return store.sync(path, collection="c", dry_run=True, **options).added

    return names


def test_a_repository_gives_its_documents_and_says_what_it_left_out(
    store, write, caplog, monkeypatch
):
    root = write(
        *("README", "docs/guide.md", "docs/draft.md", "app.py", "config/local.yaml"),
        *("node_modules/x/README.md", "venv/notes.txt", "lost+found/a.txt", "build/out.txt"),
        *("Secrets.YAML", "gcp-credentials.json", "env/lib/site-packages/a.txt"),
        **{".gitignore": "build/\nlocal.yaml\n!\n", "docs/.gitignore": "\ufeffdraft.md\r\n"},
    )
    entered, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: entered.append(str(path)) or scandir(path))
    with caplog.at_level(logging.INFO):
        report = store.sync(root, collection="c")
    assert report.added == ["README", "docs/guide.md"]
    assert "include=" in report.skipped["app.py"]
    assert "credential" in report.skipped["Secrets.YAML"]
    assert not any(name in path for path in entered for name in ("node_modules", "venv", "build"))
    [line] = [record.message for record in caplog.records if record.name.startswith("goodmem_")]
    assert f"2 added, 0 unchanged, 0 removed, {len(report.skipped)} skipped, 0 failed" in line


def test_include_chooses_files_and_reads_an_unknown_type_as_text(write, taken):
    write("a.py", "src/b.py", "src/b_test.py", "src/c.md", "d.md", "venv/e.py", "prod.env")
    assert taken(include="*.py", exclude=["*_test.py"]) == ["a.py", "src/b.py"]
    assert taken(include=["src/", "!*.md"]) == ["src/b.py", "src/b_test.py"]
    assert "prod.env" not in taken(include="*")


def test_a_pattern_takes_back_what_it_names_and_no_more(write, taken):
    write(
        *("a.md", ".github/a.md", "secrets.md", "build/a.md", "build/secrets.yaml", "build/x.log"),
        **{".gitignore": "build/\n*.log\n!secrets.*\n"},
    )
    assert taken() == ["a.md"]
    back = ["!.github/", "!/secrets.md", "!build/"]
    assert taken(exclude=back) == [".github/a.md", "a.md", "build/a.md", "secrets.md"]


def test_an_inner_gitignore_overrules_an_outer_one(write, taken):
    write(
        "a.txt",
        "b.md",
        "sub/a.txt",
        "sub/b.md",
        **{".gitignore": "*.txt", "sub/.gitignore": "!a.txt\n/b.md"},
    )
    assert taken() == ["b.md", "sub/a.txt"]


def test_the_repositorys_gitignore_holds_in_a_given_subfolder_even_an_ignored_one(write, taken):
    root = write(".git/HEAD", "data/a.md", "data/keys.yaml", **{".gitignore": "data/\nkeys.yaml"})
    assert taken(root / "data") == ["a.md"]


def test_a_file_that_is_named_outright_is_taken(store, write):
    root = write("app.py", "secrets.yaml", "feed.xml")
    store.sync(sorted(root.iterdir()), collection="c")
    assert [(d.source, d.content_type, d.metadata["title"]) for d in store.documents()] == [
        ("app.py", "text/plain", "app.py"),
        ("feed.xml", "text/xml", "feed.xml"),
        ("secrets.yaml", "text/plain", "secrets.yaml"),
    ]


def test_a_kubernetes_config_map_is_followed(write, taken):
    root = write("..2027_01/a.md", "..2027_01/sub/b.md", "..2027_01/prod.env")
    (root / "..data").symlink_to("..2027_01")
    for name in ("a.md", "sub"):
        (root / name).symlink_to(f"..data/{name}")
    (root / "notes.txt").symlink_to("..data/prod.env")
    (root / "sub/again").symlink_to("../sub")
    assert taken() == ["a.md", "sub/b.md"]


def test_files_of_one_name_in_two_folders_get_distinct_sources(write, taken):
    root = write("en/docs/index.md", "de/docs/index.md", "de/docs/only.md", "api/index.md")
    assert taken([root / "en/docs", root / "de/docs", root / "api"]) == [
        "api/index.md",
        "de/docs/index.md",
        "en/docs/index.md",
        "only.md",
    ]


def test_a_very_deep_folder_is_read_or_reported(store, tmp_path, write):
    folder = str(write("a.md"))
    for _ in range(1100):
        os.mkdir(folder := f"{folder}/d")
    with open(f"{folder}/b.md", "w") as file:
        file.write("deep")
    try:
        assert len(store.sync(tmp_path, collection="c").added) == 2
    finally:
        os.remove(f"{folder}/b.md")
        os.removedirs(folder)


def test_metadata_is_stored_with_each_file_and_a_change_to_it_is_synced(store, write):
    root = write("en/a.md", "de/b.md")
    store.sync(root, collection="c", metadata={"team": "hr"})
    report = store.sync(
        root, collection="c", metadata=lambda name: {"lang": name[:2], "title": "T"}
    )
    assert (report.added, report.removed) == (["de/b.md", "en/a.md"], [])
    assert [d.metadata for d in store.documents()] == [
        {"lang": "de", "title": "T"},
        {"lang": "en", "title": "T"},
    ]


def test_an_encoding_can_be_given_for_some_files(store, tmp_path):
    (tmp_path / "old.txt").write_bytes("né".encode("mac_roman"))
    (tmp_path / "new.md").write_bytes("né".encode())
    store.sync(tmp_path, collection="c", encoding={"*.txt": "mac_roman"})
    assert [document.content for document in store.documents()] == ["né", "né"]


def test_a_dry_run_reports_and_changes_nothing(server, store, write):
    root = write("a.md", "b.md", "c.md")
    store.sync(root, collection="c")
    (root / "a.md").unlink()
    write("d.md")
    server.requests.clear()
    expected = SyncReport(added=["d.md"], unchanged=["b.md", "c.md"], removed=["a.md"])
    assert store.sync(root, collection="c", dry_run=True) == expected
    assert server.routes() == ["list_memories"]
    assert store.sync(root, collection="c") == expected


@pytest.mark.parametrize(
    "options",
    [{"includes": "*"}, {"exclude": [3]}, {"dry_run": "no"}, {"metadata": lambda name: "x"}],
    ids=lambda options: next(iter(options)),
)
def test_a_bad_sync_option_sends_nothing(server, store, write, options):
    with pytest.raises(GoodMemInputError, match=next(iter(options))):
        store.sync(write("a.md"), collection="c", **options)
    assert not server.requests


def test_an_error_for_no_files_says_why_they_were_left_out(store, write):
    with pytest.raises(GoodMemError, match=r"app\.py is of an unknown type"):
        store.sync(write("app.py"), collection="c")
