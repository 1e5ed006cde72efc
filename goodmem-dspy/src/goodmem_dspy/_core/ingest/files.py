"""Files made ready to write: text is decoded here, PDF and Office files go to the server whole."""

import hashlib
import os
import posixpath
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import Any, NamedTuple

from ..errors import GoodMemUploadError, brief
from ..inputs.checks import checked_text
from ..inputs.ids import derived_id
from ..inputs.metadata import FINGERPRINT, SOURCE
from ..inputs.scope import Scope
from .documents import Document, make_document
from .text import read_text

StrPath = str | os.PathLike[str]

MAX_FILE_BYTES = 512 * 2**20
# Decoding a text and sending it takes about ten times its size in memory.
MAX_TEXT_BYTES = 32 * 2**20
# From this size, hashing a file takes about as long as a round trip.
_SLOW_TO_HASH = 16 * 2**20

_OFFICE = "application/vnd.openxmlformats-officedocument"
TEXT_TYPES = {
    **dict.fromkeys(".txt .text .rst .adoc .org .tex .log .srt .vtt".split(), "text/plain"),
    **dict.fromkeys(".yaml .yml .toml .jsonl .ndjson".split(), "text/plain"),
    **dict.fromkeys(".md .markdown .mdx".split(), "text/markdown"),
    **dict.fromkeys(".html .htm .xhtml".split(), "text/html"),
    ".csv": "text/csv",
    ".tsv": "text/tab-separated-values",
    ".json": "application/json",
    # The server extracts no text from application/xml.
    ".xml": "text/xml",
}
_BINARY_TYPES = {
    ".pdf": "application/pdf",
    ".rtf": "application/rtf",
    ".doc": "application/msword",
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
}
_TEXT_NAMES = "readme license licence notice changelog authors contributing copying faq".split()
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


class NothingToStoreError(GoodMemUploadError):
    """An empty file, or no file: refused when it is named, skipped when found in a folder."""


def known_type(name: str) -> str | None:
    """The content type that a file's name stands for."""
    stem, suffix = posixpath.splitext(posixpath.basename(name).lower())
    if not suffix and stem in _TEXT_NAMES:
        return "text/plain"
    return TEXT_TYPES.get(suffix) or _BINARY_TYPES.get(suffix)


class File(NamedTuple):
    """A file that was read once. ``data`` is None for the kinds that are streamed."""

    path: Path
    source: str
    content_type: str
    digest: str
    data: bytes | None
    encoding: str | None
    stat: os.stat_result | None = None

    @classmethod
    def read(cls, path: Path, source: str, encoding: str | None) -> "File":
        """A type that we do not know is read as text."""
        content_type = known_type(source) or "text/plain"
        streamed = content_type in _BINARY_TYPES.values()
        with naming_file_errors(source):
            info = path.stat()
            _check_size(source, info, MAX_FILE_BYTES if streamed else MAX_TEXT_BYTES)
            with path.open("rb") as file:
                data = file.read(2**20 if streamed else -1)
                digest = hashlib.sha256(data)
                while streamed and (block := file.read(2**20)):
                    digest.update(block)
        if data.startswith(_LFS_POINTER):
            raise GoodMemUploadError(f"{source} is only a Git LFS pointer; run git lfs pull.")
        if not streamed:
            return cls(path, source, content_type, digest.hexdigest(), data, encoding)
        if os.fsencode(path.name).decode(errors="replace") != path.name:
            raise GoodMemUploadError(f"The name of {source} is not UTF-8; rename it.")
        return cls(path, source, content_type, digest.hexdigest(), None, None, info)

    def fingerprint(self, metadata: Mapping[str, Any]) -> str:
        """Lets sync recognise an unchanged file without decoding it."""
        return f"{self.digest}:{self.encoding or ''}:{derived_id(metadata) if metadata else ''}"

    def document(
        self, scope: Scope, metadata: Mapping[str, Any], notes: Mapping[str, Any] | None = None
    ) -> Document:
        html = self.content_type == "text/html"
        content: str | Path = self.path
        if self.data is not None:
            content = read_text(self.data, self.source, self.encoding, html)
            if not content.strip():
                raise NothingToStoreError(f"{self.source} is empty; give a file that holds text.")
        return make_document(
            scope,
            content,
            {**metadata, SOURCE: self.source},
            label=self.source,
            content_type="text/plain" if html else self.content_type,
            digest=self.digest,
            stat=self.stat,
            # The server may give the title to the embedder as a hint.
            notes={FINGERPRINT: self.fingerprint(metadata), "title": self.source, **(notes or {})},
        )


def find_upload(upload_dir: Path | None, name: object) -> tuple[Path, str]:
    """The path and source of the file that ``name``, which may come from a model, leads to."""
    if upload_dir is None:
        raise GoodMemUploadError("Uploads are off; set upload_dir to the folder that holds them.")
    given = checked_text(os.fspath(name) if isinstance(name, os.PathLike) else name, "file_name")
    if "\0" in given:
        raise GoodMemUploadError("file_name holds a NUL character; remove it.")
    path = Path(os.path.realpath(upload_dir / given))
    if not path.is_relative_to(upload_dir):
        raise GoodMemUploadError(
            f"{brief(given)} is outside the upload folder; name a file inside it."
        )
    return path, source_name(path.relative_to(upload_dir).as_posix())


def draft_if_slow_to_hash(path: Path, source: str) -> File | None:
    """A large streamed file, unread, with zeros for its digest. None for any other."""
    with naming_file_errors(source):
        info = path.stat()
    content_type = known_type(source) or ""
    if content_type in _BINARY_TYPES.values() and _SLOW_TO_HASH <= info.st_size <= MAX_FILE_BYTES:
        return File(path, source, content_type, "0" * 64, None, None, info)
    return None


def file_changed(document: Document) -> bool:
    """Whether a streamed file may no longer be the one that its id was derived from."""
    with naming_file_errors(document.label):
        states = document.stat, os.stat(document.content)
    return len({(state.st_mtime_ns, state.st_size) for state in states if state}) > 1


def checked_upload_dir(folder: StrPath) -> Path:
    # An empty path would mean the working directory.
    if not os.path.isdir(expanded := os.path.expanduser(folder)):
        raise GoodMemUploadError(f"upload_dir {os.fspath(folder)!r} is not a folder; create it.")
    return Path(expanded).resolve()


def source_name(relative_path: str) -> str:
    """The same valid text for a name on every system; macOS stores accents decomposed."""
    if relative_path.isascii():
        return relative_path
    return unicodedata.normalize("NFC", os.fsencode(relative_path).decode(errors="replace"))


@contextmanager
def naming_file_errors(name: str) -> Iterator[None]:
    """Report a failure of the file system by the file's name, without the host's path."""
    try:
        yield
    except OSError as error:
        why = error.strerror or "it is gone"
        raise GoodMemUploadError(
            f"{brief(name)} cannot be read ({why}); check its name and permissions."
        ) from None


def _check_size(source: str, info: os.stat_result, limit: int) -> None:
    if not S_ISREG(info.st_mode):
        kind = "a folder" if S_ISDIR(info.st_mode) else "not a regular file"
        raise NothingToStoreError(f"{source} is {kind}; name a file.")
    if not info.st_size:
        raise NothingToStoreError(f"{source} is empty; give a file that holds text.")
    if info.st_size > limit:
        raise GoodMemUploadError(f"{source} is over {limit >> 20} MiB; split it.")
