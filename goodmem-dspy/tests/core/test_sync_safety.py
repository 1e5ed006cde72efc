"""One bad file stops nothing, and an accident deletes nothing."""

import shutil

import pytest
from goodmem_core import GoodMemIngestionError, GoodMemUploadError

from testkit import pdf

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n"


@pytest.fixture
def sync(store, tmp_path):
    (tmp_path / "docs").mkdir()
    return lambda path="docs", **options: store.sync(tmp_path / path, collection="c", **options)


def fill(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (folder / f"{number}.md").write_text(f"{folder.name} {number}")


def indexed(server, space):
    return sorted(m.text for m in server.memories(space) if m.status == "COMPLETED")


def test_a_scan_is_sent_once_a_run_and_a_withdrawn_file_still_goes(server, space, sync, tmp_path):
    fill(tmp_path / "docs", 2)
    sync()
    (tmp_path / "docs/0.md").unlink()
    (tmp_path / "docs/scan.pdf").write_bytes(pdf(""))
    for _ in range(2):
        server.requests.clear()
        with pytest.raises(GoodMemIngestionError, match=r"scan\.pdf.*If it is a scan"):
            sync()
        assert (server.routes().count("create"), indexed(server, space)) == (1, ["docs 1"])


def test_a_file_that_fails_under_its_new_name_keeps_its_old_one(server, space, sync, tmp_path):
    fill(tmp_path / "docs", 3)
    sync()
    (tmp_path / "docs/0.md").rename(tmp_path / "docs/renamed.md")
    (tmp_path / "docs/1.md").unlink()
    server.state.unembeddable = "docs 0"
    with pytest.raises(GoodMemIngestionError):
        sync()
    assert indexed(server, space) == ["docs 0", "docs 2"]


@pytest.mark.parametrize(
    ("name", "data", "why"),
    [
        ("a.pdf", LFS_POINTER, "git lfs pull"),
        ("a.md", LFS_POINTER, "git lfs pull"),
        ("a.md", bytes(99), "control"),
    ],
    ids=["LFS PDF", "LFS text", "zeros"],
)
def test_a_husk_of_a_file_fails_and_the_old_text_stays(
    server, space, sync, tmp_path, name, data, why
):
    (tmp_path / "docs" / name).write_bytes(pdf("real") if name == "a.pdf" else b"real")
    sync()
    (tmp_path / "docs" / name).write_bytes(data)
    assert why in sync(dry_run=True).failed[name]
    with pytest.raises(GoodMemIngestionError, match=why):
        sync()
    assert server.texts(space) == ["real"]


@pytest.mark.parametrize("count", [2, 300])
def test_an_emptied_subfolder_changes_nothing(server, space, sync, tmp_path, count):
    fill(tmp_path / "docs", 1)
    fill(tmp_path / "docs/mnt/share", count)
    sync()
    shutil.rmtree(tmp_path / "docs/mnt/share")
    (tmp_path / "docs/mnt/lost+found").mkdir()
    (tmp_path / "docs/0.md").write_text("edited")
    before = server.texts(space)
    with pytest.raises(GoodMemUploadError, match=f"mnt/ held {count} files and is now empty"):
        sync()
    assert server.texts(space) == before
    assert len(sync(allow_empty=True).removed) == count


@pytest.mark.parametrize(
    ("before", "after", "refused"),
    [(21, 10, True), (20, 10, False), (12, 2, False), (40, 20, False)],
)
def test_it_refuses_to_shrink_by_more_than_half_and_more_than_ten(
    server, space, sync, tmp_path, before, after, refused
):
    fill(tmp_path / "docs", after)
    fill(tmp_path / "docs/gone", before - after)
    sync()
    shutil.rmtree(tmp_path / "docs/gone")
    if refused:
        with pytest.raises(GoodMemUploadError, match=f"from {before} files to {after}"):
            sync()
    else:
        sync()
    assert len(server.memories(space)) == (before if refused else after)


def test_files_that_were_all_truncated_are_no_reason_to_delete(server, space, sync, tmp_path):
    fill(tmp_path / "docs", 30)
    sync()
    for number in range(29):
        (tmp_path / f"docs/{number}.md").write_text("")
    (tmp_path / "docs/29.md").write_text("edited")
    with pytest.raises(GoodMemUploadError, match="would shrink"):
        sync()
    assert (len(server.texts(space)), "docs 29" in server.texts(space)) == (30, False)


def test_renaming_a_whole_folder_is_no_accident(server, space, sync, tmp_path):
    fill(tmp_path / "docs/old", 30)
    sync()
    (tmp_path / "docs/old").rename(tmp_path / "docs/new")
    assert (len(sync().removed), len(server.memories(space))) == (30, 30)


def test_a_file_survives_two_runs_that_each_delete_the_others_name_for_it(
    server, space, sync, tmp_path
):
    for name in ("x.md", "y.md"):
        (tmp_path / "docs" / name).write_text("the file")
    sync()
    ours = server.memories(space)[0].id
    (tmp_path / "docs/y.md").unlink()
    server.fail(lambda: server.state.remove(ours), route="batch_delete")
    sync()
    assert [memory.metadata["goodmem_source"] for memory in server.memories(space)] == ["x.md"]


def test_a_sync_of_one_empty_file_says_that_it_is_empty(store, tmp_path):
    (tmp_path / "a.md").touch()
    with pytest.raises(GoodMemUploadError, match=r"a\.md is empty"):
        store.sync(tmp_path / "a.md", collection="c")
