"""Finds the files that a sync's paths hold."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .errors import GoodMemUploadError
from .files import StrPath, reading, source_name, usable_suffix

Paths = StrPath | Iterable[StrPath]


@dataclass(frozen=True)
class Entry:
    """A file, and its name relative to ``root``, the given path that led to it."""

    path: Path
    source: str
    root: Path


def as_list(paths: Paths) -> list[StrPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def find_files(paths: list[StrPath], skipped: dict[str, str]) -> list[Entry]:
    """Every candidate under ``paths``. ``skipped`` gets the rest, each with its reason."""
    entries: list[Entry] = []
    for given in paths:
        if not os.path.exists(given):
            raise GoodMemUploadError(
                f"{os.fspath(given)!r} does not exist, so nothing was changed; correct the path."
            )
        root = Path(given).resolve()
        if root.is_dir():
            _walk(root, root, "", entries, skipped)
        else:
            source = source_name(Path(given).name)
            usable_suffix(root, source)
            entries.append(Entry(root, source, root))
    return entries


def _walk(
    root: Path, folder: Path, prefix: str, entries: list[Entry], skipped: dict[str, str]
) -> None:
    # A folder that cannot be listed raises: taken as empty, its memories would be deleted.
    with reading(prefix or root.name), os.scandir(folder) as listing:
        children = sorted(listing, key=lambda child: child.name)
    for child in children:
        source, path = prefix + source_name(child.name), Path(child.path)
        # Office keeps a hidden ~$ file beside each open document.
        if child.name.startswith((".", "~$")):
            skipped[source] = f"{source} is hidden."
        elif child.is_dir(follow_symlinks=False):
            _walk(root, path, f"{source}/", entries, skipped)
        elif not child.is_symlink():
            entries.append(Entry(path, source, root))
        elif (target := Path(os.path.realpath(path))).is_relative_to(root) and target.is_file():
            entries.append(Entry(target, source, root))
        else:
            skipped[source] = f"{source} is a link, and not to a file inside the folder."
