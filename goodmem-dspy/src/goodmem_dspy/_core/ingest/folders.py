"""Finds the files that a sync's paths hold."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from ..errors import GoodMemInputError, GoodMemUploadError
from .files import StrPath, known_type, naming_file_errors, source_name
from .patterns import DefaultList, PatternList

Paths = StrPath | Iterable[StrPath]

NO_NAME = "(text)"


class Entry(NamedTuple):
    """One thing to mirror: a file, or a text. A text that is from no file has ``NO_NAME``."""

    name: str
    content: Path | str
    metadata: Mapping[str, Any] = MappingProxyType({})
    # The folders above the name, innermost last. They tell two entries of one name apart.
    above: tuple[str, ...] = ()


@dataclass
class Found:
    """What lies under the given paths.

    Attributes:
        skipped: The reason for each name that is left out.
        unreadable: The reason for each folder that cannot be listed. Its name ends in ``/``.
        folders: The names, ending in ``/``, of the folders that were read.
        empty_paths: The given paths that hold nothing to store.
    """

    entries: list[Entry] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    empty_paths: list[str] = field(default_factory=list)


class _Folder(NamedTuple):
    """A folder to read. Each .gitignore comes with this folder's path as seen from it."""

    path: str
    name: str
    gitignores: tuple[tuple[PatternList, str], ...]
    trail: tuple[str, ...]


def as_list(paths: Paths) -> list[str]:
    try:
        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        return [os.path.expanduser(path) for path in given]
    except TypeError:
        raise GoodMemInputError("paths must be a file or a folder, or a list of them.") from None


def file_entry(path: StrPath, metadata: Mapping[str, Any] | None = None) -> Entry:
    """A file that is named outright, which no pattern leaves out."""
    given = Path(os.path.abspath(path))
    return Entry(source_name(given.name), given.resolve(), metadata or {}, given.parent.parts[1:])


def find_files(
    paths: list[str],
    include: PatternList | None,
    exclude: PatternList | None,
    more: Iterable[Entry] = (),
) -> Found:
    found = Found(list(more))
    for given in paths:
        if not os.path.exists(given):
            raise GoodMemUploadError(
                f"{given!r} does not exist, so nothing was changed; correct the path."
            )
        before = len(found.entries)
        if os.path.isdir(given):
            _Walk(given, include, exclude, found).run()
        else:
            found.entries.append(file_entry(given))
        if len(found.entries) == before:
            found.empty_paths.append(given)
    found.entries = sorted(_with_distinct_names(found.entries), key=lambda entry: entry.name)
    return found


class _Walk:
    """Reads one given folder. It does not enter a folder that is left out."""

    def __init__(
        self, given: str, include: PatternList | None, exclude: PatternList | None, found: Found
    ) -> None:
        self._root, self._above = Path(given).resolve(), Path(os.path.abspath(given)).parts[1:]
        self._include, self._exclude, self._found = include, exclude, found
        self._defaults = DefaultList()

    def run(self) -> None:
        root = str(self._root)
        waiting = [_Folder(root, "", _gitignores_above(self._root), (root,))]
        while waiting:
            folder = waiting.pop()
            try:
                waiting += self._read(folder)
            except GoodMemUploadError as error:
                if not folder.name:
                    raise
                self._found.unreadable[folder.name] = str(error)

    def _read(self, folder: _Folder) -> list[_Folder]:
        with naming_file_errors(folder.name or self._root.name):
            with os.scandir(folder.path) as listing:
                children = list(listing)
            gitignores = folder.gitignores
            if any(child.name == ".gitignore" for child in children):
                gitignores = (*_gitignore_in(Path(folder.path), ""), *gitignores)
        self._found.folders.add(folder.name)
        below = []
        for child in children:
            linked = child.is_symlink()
            path = os.path.realpath(child.path) if linked else child.path
            is_folder = os.path.isdir(path) if linked else child.is_dir()
            own = source_name(child.name) + "/" * is_folder
            name = folder.name + own
            why = self._why_skipped(name, own, gitignores)
            if linked and not why:
                why = self._why_not_followed(Path(path), folder)
            if why:
                self._found.skipped[name.rstrip("/")] = f"{name} {why}."
            elif is_folder:
                seen_from = tuple((patterns, base + own) for patterns, base in gitignores)
                below.append(_Folder(path, name, seen_from, (*folder.trail, path)))
            else:
                self._found.entries.append(Entry(name, Path(path), above=self._above))
        return below

    def _why_skipped(
        self, name: str, own: str, gitignores: Iterable[tuple[PatternList, str]]
    ) -> str | None:
        if not name.endswith("/"):
            if self._include and not self._include.matches(name):
                return "is not matched by include="
            if not self._include and not known_type(own):
                return "is of an unknown type; name it in include= to read it as text"
        if self._exclude and (excluded := self._exclude.verdict(name)) is not None:
            return "is matched by exclude=" if excluded else None
        why = self._defaults.why(own)
        if not why:
            verdicts = (patterns.verdict(base + own) for patterns, base in gitignores)
            # The innermost .gitignore that speaks of it decides.
            if next((verdict for verdict in verdicts if verdict is not None), False):
                why = "is in a .gitignore"
        return why and f'{why}; exclude="!{name}" takes it back'

    def _why_not_followed(self, target: Path, folder: _Folder) -> str | None:
        if not (target.is_relative_to(self._root) and os.path.exists(target)):
            return "is a link, and not to anything inside the folder"
        if any(Path(path).is_relative_to(target) for path in folder.trail):
            return "is a link to a folder above it"
        if self._defaults.why_secret(target.name):
            return "is a link to a file that is named like a credential"
        return None


def _gitignore_in(folder: Path, base: str) -> list[tuple[PatternList, str]]:
    if not (file := folder / ".gitignore").is_file():
        return []
    return [(PatternList.of_file(source_name(file.read_text("utf-8-sig", "replace"))), base)]


def _gitignores_above(root: Path) -> tuple[tuple[PatternList, str], ...]:
    """Those between a folder and the top of the repository that it is in, innermost first."""
    gitignores: list[tuple[PatternList, str]] = []
    top = next((f for f in (root, *root.parents) if os.path.exists(f / ".git")), root)
    for folder in root.parents:
        if folder.is_relative_to(top):
            with naming_file_errors(f"The .gitignore above {root.name}"):
                gitignores += _gitignore_in(folder, f"{root.relative_to(folder).as_posix()}/")
    return tuple(gitignores)


def _with_distinct_names(entries: list[Entry]) -> list[Entry]:
    """Put their folders' names before the names that different files share."""
    while True:
        by_name: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            if entry.name == NO_NAME or all(
                entry.content != e.content for e in by_name[entry.name]
            ):
                by_name[entry.name].append(entry)
        clashes = {name for name, same in by_name.items() if len({e.above for e in same}) > 1}
        entries = [entry for same in by_name.values() for entry in same]
        if not clashes:
            return entries
        entries = [_one_folder_up(e) if e.name in clashes else e for e in entries]


def _one_folder_up(entry: Entry) -> Entry:
    if not entry.above:
        return entry
    name = f"{source_name(entry.above[-1])}/{entry.name}"
    return entry._replace(name=name, above=entry.above[:-1])
