"""What a sync takes, and what it reports."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from ..errors import GoodMemInputError
from ..inputs.checks import check_flags, refuse_unknown
from ..inputs.metadata import checked_metadata
from .patterns import PatternList, Patterns
from .text import checked_encoding

FileMetadata = Mapping[str, Any] | Callable[[str], Mapping[str, Any] | None]
Encodings = str | Mapping[str, str]


class FileOptions(TypedDict, total=False):
    """Which files a collection mirrors, and how they are read.

    Attributes:
        include: Patterns, as in a .gitignore, that choose the files. An unknown type is text.
        exclude: Patterns to leave out. A ``!pattern`` takes back what is left out by default.
        metadata: Stored with each file: a mapping, or a function of the file's name.
        encoding: In place of detecting it: a name, or a mapping of patterns to names.
        allow_empty: Allow deletions that look like an accident, such as those of an empty folder.
    """

    include: Patterns | None
    exclude: Patterns | None
    metadata: FileMetadata | None
    encoding: Encodings | None
    allow_empty: bool


class SyncOptions(FileOptions, total=False):
    """The file options, and ``dry_run``, which reports what would change and changes nothing."""

    dry_run: bool


@dataclass
class SyncReport:
    """What a sync did, by file name. An edited file is in ``added``.

    ``skipped`` and ``failed`` give the reason for each name. A failed file keeps its old text.
    """

    added: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)


class SyncSettings:
    """``SyncOptions`` once they are checked."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        refuse_unknown(options, SyncOptions.__annotations__, "a sync")
        self.allow_empty: bool = options.get("allow_empty", False)
        self.dry_run: bool = options.get("dry_run", False)
        check_flags(allow_empty=self.allow_empty, dry_run=self.dry_run)
        self.include = PatternList.of(options.get("include"), "include")
        self.exclude = PatternList.of(options.get("exclude"), "exclude")
        metadata = options.get("metadata")
        self._metadata = metadata if callable(metadata) else checked_metadata(metadata)
        encoding = options.get("encoding")
        by_pattern = encoding if isinstance(encoding, Mapping) else {}
        self._encoding = None if encoding is by_pattern else checked_encoding(encoding)
        self._encodings = [
            (PatternList.of(pattern, "Each key of encoding"), checked_encoding(name))
            for pattern, name in by_pattern.items()
        ]

    def metadata_of(self, name: str) -> dict[str, Any]:
        if not callable(self._metadata):
            return self._metadata
        try:
            return checked_metadata(self._metadata(name))
        except GoodMemInputError as error:
            raise GoodMemInputError(f"{name}: {error}") from None

    def encoding_of(self, name: str) -> str | None:
        """As in a .gitignore, the last pattern that matches decides."""
        for pattern, encoding in reversed(self._encodings):
            if pattern and pattern.matches(name):
                return encoding
        return self._encoding
