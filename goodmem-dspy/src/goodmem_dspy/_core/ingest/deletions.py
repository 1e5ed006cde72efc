"""Refuses a sync whose deletions look like an accident, such as a disk that is not mounted."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from ..errors import GoodMemUploadError
from .folders import Found

_SEVERAL = 2
_MANY = 10


def folders_above(name: str) -> Iterator[str]:
    """``a/`` and ``a/b/`` for ``a/b/c.md``."""
    return (name[: index + 1] for index, letter in enumerate(name) if letter == "/")


def refuse_mass_delete(
    found: Found, before: Collection[str], after: Collection[str], skip_reasons: Iterable[str]
) -> None:
    """``before`` and ``after`` name each file that the collection holds, and would hold."""
    if problem := next(_problems(found, before, after), None):
        hint = next((f" For example, {why}" for why in skip_reasons), "") if not after else ""
        raise GoodMemUploadError(
            f"{problem}, so nothing was deleted; check the paths, or pass allow_empty=True.{hint}"
        )


def _problems(found: Found, before: Collection[str], after: Collection[str]) -> Iterator[str]:
    gone = set(before) - set(after)
    if not after or (found.empty_paths and gone):
        where = f" in {found.empty_paths}" if found.empty_paths else ""
        yield f"There is no file to store{where}"
    for folder, count in _count_by_folder(before).items():
        if count >= _SEVERAL and folder in found.unreadable:
            yield f"{folder} cannot be read, and held {count} files"
    # A file that is left out by a pattern is still there, so its folder is not empty.
    vanished = (name for name in gone if not _is_skipped(name, found))
    filled = _count_by_folder(after)
    for folder, count in _count_by_folder(vanished).items():
        if count >= _SEVERAL and folder in found.folders and folder not in filled:
            yield f"{folder} held {count} files and is now empty"
    if len(after) * 2 < len(before) and len(before) - len(after) > _MANY:
        yield f"The collection would shrink from {len(before)} files to {len(after)}"


def _count_by_folder(names: Iterable[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for parent, count in Counter(name[: name.rfind("/") + 1] for name in names).items():
        counts.update(dict.fromkeys(folders_above(parent), count))
    return counts


def _is_skipped(name: str, found: Found) -> bool:
    return name in found.skipped or any(f[:-1] in found.skipped for f in folders_above(name))
