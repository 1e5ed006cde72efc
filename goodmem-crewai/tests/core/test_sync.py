import itertools
import os

import pytest
from goodmem_core import Connection, SyncReport, make_store
from goodmem_core.errors import (
    GoodMemError,
    GoodMemFilterError,
    GoodMemIngestionError,
    GoodMemUploadError,
)
from goodmem_core.inputs.scope import Scope

from testkit import pdf


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "handbook"
    (root / "hr").mkdir(parents=True)
    (root / "returns.md").write_text("Returns within 30 days.")
    (root / "hr/leave.txt").write_text("Leave is 25 days.")
    return root


@pytest.fixture
def run(server, scope, folder):
    def synced(paths=folder, collection="handbook", scope=scope, **options):
        store = make_store(Connection(max_retries=0), scope, 120)
        return store.sync(paths, collection=collection, **options)

    return synced


def test_a_collection_follows_its_folder(server, space, folder, run):
    server.add(space, "Someone else's.", {"source": "returns.md"})
    assert run() == SyncReport(added=["hr/leave.txt", "returns.md"])
    (folder / "returns.md").write_text("Returns within 14 days.")
    assert run() == SyncReport(added=["returns.md"], unchanged=["hr/leave.txt"])
    assert server.texts(space) == [
        "Leave is 25 days.",
        "Returns within 14 days.",
        "Someone else's.",
    ]
    (folder / "returns.md").unlink()
    assert run() == SyncReport(unchanged=["hr/leave.txt"], removed=["returns.md"])
    assert server.texts(space) == ["Leave is 25 days.", "Someone else's."]


def test_the_stored_format_is_pinned(server, tmp_path, run):
    space = server.add_space(space_id="11111111-2222-4333-8444-555555555555")
    (tmp_path / "a.txt").write_bytes(b"text\r\n")
    run(tmp_path / "a.txt", scope=Scope.of(space, {"tenant": "a"}))
    [memory] = server.memories(space)
    assert memory.id == "e7fe8da3-ea1b-53cd-a61e-6d03ac206db8"
    assert memory.metadata == {
        "tenant": "a",
        "goodmem_collection": "6eaf39fa-cb24-587a-b665-589e870a2772",
        "goodmem_source": "a.txt",
        "goodmem_fingerprint": "7830b26b0ee6f35d118457f44e61961a44d8893ff51b02f8fcf08e188af77b0e::",
        "goodmem_collection_name": "handbook",
        "title": "a.txt",
    }


def test_a_moved_or_resaved_folder_costs_one_listing(server, folder, run):
    (folder / "terms.pdf").write_bytes(pdf("Terms."))
    run()
    moved = folder.rename(folder.with_name("moved"))
    (moved / "returns.md").write_text("Returns within 30 days.", encoding="utf-16")
    server.requests.clear()
    assert len(run([moved, moved]).unchanged) == 3
    assert [request.route for request in server.requests] == ["list_memories"]


def test_collections_of_other_names_and_scopes_are_left_alone(server, space, folder, run):
    for scope in (Scope.of(space, {"tenant": "a"}), Scope.of(space, {"tenant": "b"})):
        run(scope=scope)
    run(collection="other")
    run()
    run([], allow_empty=True)
    assert len(server.memories(space)) == 6


def test_more_than_a_page_is_kept_in_step(server, space, folder, run):
    for number in range(620):
        (folder / f"{number}.txt").write_text(f"note {number}")
    run()
    for number in range(610):
        (folder / f"{number}.txt").unlink()
    assert len(run(allow_empty=True).removed) == 610
    assert len(server.memories(space)) == 12


@pytest.mark.parametrize("fault", [500, "drop_after"])
def test_a_run_that_fails_at_any_request_loses_nothing(server, folder, run, fault):
    def write(version):
        (folder / "returns.md").write_text(f"returns {version}")
        (folder / "hr/leave.txt").write_text(f"leave {version}")
        (folder / "terms.pdf").write_bytes(pdf(f"terms {version}"))

    for position in itertools.count():
        scope = Scope.of(server.add_space())
        write("old")
        run(scope=scope)
        write("new")
        outage = server.fail(fault, 99, skip=position)
        try:
            run(scope=scope)
            server.lift(outage)
            break
        except GoodMemError:
            assert server.lift(outage)
        indexed = [m.text for m in server.memories(scope.first_space) if m.status == "COMPLETED"]
        assert {text.split()[0] for text in indexed} == {"returns", "leave", "terms"}
        run(scope=scope)
        assert server.texts(scope.first_space) == ["leave new", "returns new", "terms new"]
    assert position >= 5


def test_a_file_that_fails_keeps_its_old_text_while_the_others_move_on(server, space, folder, run):
    (folder / "notes.txt").write_text("Old notes.")
    run()
    server.state.unembeddable = "poison"
    (folder / "returns.md").write_text("poison")
    (folder / "notes.txt").write_bytes(b"\0\1\2\3" * 9)
    (folder / "hr/leave.txt").write_text("Leave is 30 days.")
    with pytest.raises(GoodMemIngestionError) as caught:
        run()
    assert sorted(failure.item for failure in caught.value.failures) == ["notes.txt", "returns.md"]
    assert server.texts(space) == [
        "Leave is 30 days.",
        "Old notes.",
        "Returns within 30 days.",
        "poison",
    ]


def test_what_another_run_adds_meanwhile_is_not_deleted(server, space, folder, run):
    run()
    theirs = {**server.memories(space)[0].metadata, "goodmem_source": "theirs.md"}
    (folder / "returns.md").write_text("Returns within 14 days.")
    server.fail(lambda: server.add(space, "Theirs.", theirs), route="batch_create")
    run()
    assert "Theirs." in server.texts(space)


@pytest.mark.parametrize("paths", ["missing", "", "empty", "only-junk"])
def test_a_missing_path_or_an_empty_folder_deletes_nothing(server, space, run, tmp_path, paths):
    run()
    (tmp_path / "empty").mkdir()
    (tmp_path / "only-junk").mkdir()
    (tmp_path / "only-junk/photo.png").write_bytes(b"png")
    with pytest.raises(GoodMemUploadError):
        run(paths and tmp_path / paths)
    assert len(server.memories(space)) == 2
    assert len(run(tmp_path / "empty", allow_empty=True).removed) == 2
    assert not server.memories(space)


def test_one_empty_folder_among_several_deletes_nothing(server, space, folder, run, tmp_path):
    (mount := tmp_path / "mount").mkdir()
    run([folder, mount])
    (mount / "returns.md").write_text("Mounted.")
    run([folder, mount])
    (mount / "returns.md").unlink()
    with pytest.raises(GoodMemUploadError, match="mount"):
        run([folder, mount])
    with pytest.raises(GoodMemError, match="True or False"):
        run([folder, mount], allow_empty="false")
    assert "Mounted." in server.texts(space)
    assert "mount/returns.md" in run([folder, mount], allow_empty=True).removed
    assert server.texts(space) == ["Leave is 25 days.", "Returns within 30 days."]


def test_two_runs_that_delete_each_others_version_leave_the_file(server, space, folder, run):
    def other_run():
        server.state.remove(server.memories(space)[-1].id)

    run()
    (folder / "returns.md").write_text("Returns within 14 days.")
    server.fail(other_run, route="batch_delete")
    run()
    assert server.texts(space) == ["Leave is 25 days.", "Returns within 14 days."]


def test_a_folder_that_cannot_be_listed_deletes_nothing(server, space, folder, run, monkeypatch):
    run()
    scandir = os.scandir

    def guarded(path):
        if str(path).endswith("hr"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    with pytest.raises(GoodMemIngestionError, match="hr/ cannot be read"):
        run()
    assert len(server.memories(space)) == 2
    monkeypatch.setattr(os, "scandir", scandir)
    (folder / "hr/pay.txt").write_text("Pay is monthly.")
    run()
    monkeypatch.setattr(os, "scandir", guarded)
    with pytest.raises(GoodMemUploadError, match="hr/ cannot be read, and held 2 files"):
        run()
    with pytest.raises(GoodMemIngestionError):
        run(allow_empty=True)
    assert len(server.memories(space)) == 3


def test_what_a_folder_should_not_give_is_skipped_and_reported(folder, run, tmp_path):
    (tmp_path / "secret.txt").write_text("secret")
    (folder / ".git").mkdir()
    for name in (".git/notes.txt", ".env.txt", "~$open.docx", "photo.png"):
        (folder / name).write_text("x")
    (folder / "empty.md").touch()
    (folder / "out.txt").symlink_to(tmp_path / "secret.txt")
    (folder / "loop").symlink_to(folder)
    (folder / "alias.md").symlink_to(folder / "returns.md")
    report = run()
    assert report.added == ["alias.md", "hr/leave.txt", "returns.md"]
    assert set(report.skipped) == {
        ".git",
        ".env.txt",
        "~$open.docx",
        "photo.png",
        "empty.md",
        "out.txt",
        "loop",
    }


def test_a_name_that_is_not_utf8_is_stored_or_explained(folder, run):
    (folder / os.fsdecode(b"caf\xe9.txt")).write_text("Menu.")
    assert "caf\ufffd.txt" in run().added
    (folder / os.fsdecode(b"caf\xe9.pdf")).write_bytes(pdf("Menu."))
    with pytest.raises(GoodMemIngestionError, match="not UTF-8; rename it"):
        run()


def test_sync_needs_a_mapping(server, space, run):
    with pytest.raises(GoodMemFilterError, match="mapping"):
        run(scope=Scope.of(space, "TRUE"))
    assert not server.requests
