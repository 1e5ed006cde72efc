"""Files made ready to write: text is decoded here, PDF and Office files go to the server whole."""

import codecs
import hashlib
import os
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import Any

from .checks import checked_text
from .documents import Document, document
from .errors import GoodMemInputError, GoodMemUploadError, brief
from .metadata import FINGERPRINT, SOURCE, checked_metadata
from .scope import Scope

StrPath = str | os.PathLike[str]

MAX_FILE_BYTES = 512 * 2**20

_OFFICE = "application/vnd.openxmlformats-officedocument"
_TEXT_TYPES = {
    **dict.fromkeys(".txt .text .rst .adoc .org .tex .log .srt .vtt".split(), "text/plain"),
    **dict.fromkeys(".yaml .yml .toml .jsonl .ndjson".split(), "text/plain"),
    **dict.fromkeys(".md .markdown .mdx".split(), "text/markdown"),
    **dict.fromkeys(".html .htm".split(), "text/html"),
    ".csv": "text/csv",
    ".tsv": "text/tab-separated-values",
    ".json": "application/json",
    ".xml": "application/xml",
}
_BINARY_TYPES = {
    ".pdf": "application/pdf",
    ".rtf": "application/rtf",
    ".doc": "application/msword",
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
}
# Left to choose among all that it knows, chardet mistakes short files for rare encodings.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *(f"cp{number}" for number in range(1250, 1257)),
    *("cp932", "cp949", "gb18030", "big5"),
)


class NothingToStoreError(GoodMemUploadError):
    """An empty or unsupported file: refused when it is named, skipped when found in a folder."""


@dataclass(frozen=True)
class File:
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
        suffix = usable_suffix(path, source)
        with reading(source):
            if suffix in _TEXT_TYPES:
                data = path.read_bytes()
                digest = hashlib.sha256(data).hexdigest()
                return cls(path, source, _TEXT_TYPES[suffix], digest, data, encoding)
            if os.fsencode(path.name).decode(errors="replace") != path.name:
                raise GoodMemUploadError(f"The name of {source} is not UTF-8; rename it.")
            info = path.stat()
            return cls(
                path, source, _BINARY_TYPES[suffix], _streamed_digest(path), None, None, info
            )

    @property
    def fingerprint(self) -> str:
        """Lets sync recognise an unchanged file without decoding it."""
        return f"{self.digest}:{self.encoding or ''}"

    def document(self, scope: Scope, metadata: Mapping[str, Any]) -> Document:
        return document(
            scope,
            self.path if self.data is None else self._text(self.data),
            {**metadata, SOURCE: self.source},
            label=self.source,
            content_type=self.content_type,
            digest=self.digest,
            stat=self.stat,
            notes={FINGERPRINT: self.fingerprint},
        )

    def _text(self, data: bytes) -> str:
        import chardet  # Slow to import, and most programs read no file.

        encoding = (
            self.encoding
            or chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
        )
        if encoding is None:
            raise GoodMemUploadError(
                f"{self.source} holds binary data or control codes; if it is text, pass encoding=."
            )
        try:
            text = data.decode(encoding)
        except UnicodeError:
            raise GoodMemUploadError(
                f"{self.source} is not valid {encoding}; save it as UTF-8, or pass its encoding=."
            ) from None
        text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        if not text.strip():
            raise NothingToStoreError(f"{self.source} is empty; give a file that holds text.")
        return text


def uploaded_document(
    scope: Scope, upload_dir: Path | None, name: object, metadata: object, encoding: str | None
) -> Document:
    """The file that ``name``, which may come from a model, leads to inside ``upload_dir``."""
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
    source = source_name(path.relative_to(upload_dir).as_posix())
    file = File.read(path, source, checked_encoding(encoding))
    return file.document(scope, checked_metadata(metadata))


def changed(document: Document) -> bool:
    """Whether a streamed file may no longer be the one that its id was derived from."""
    with reading(document.label):
        states = document.stat, os.stat(document.content)
    return len({(state.st_mtime_ns, state.st_size) for state in states if state}) > 1


def checked_upload_dir(folder: StrPath) -> Path:
    # An empty path would mean the working directory.
    if not os.path.isdir(folder):
        raise GoodMemUploadError(f"upload_dir {os.fspath(folder)!r} is not a folder; create it.")
    return Path(folder).resolve()


def checked_encoding(encoding: str | None) -> str | None:
    try:
        "a".encode(encoding or "ascii")
        return codecs.lookup(encoding).name if encoding else None
    except LookupError:
        raise GoodMemInputError(f"{encoding!r} is not a text encoding that Python knows.") from None


def source_name(relative_path: str) -> str:
    """The same valid text for a name on every system; macOS stores accents decomposed."""
    return unicodedata.normalize("NFC", os.fsencode(relative_path).decode(errors="replace"))


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report a failure of the file system by the file's name, without the host's path."""
    try:
        yield
    except OSError as error:
        why = error.strerror or "it is gone"
        raise GoodMemUploadError(
            f"{brief(name)} cannot be read ({why}); check its name and permissions."
        ) from None


def usable_suffix(path: Path, source: str) -> str:
    """The file's extension, after every check that needs no reading."""
    suffix = os.path.splitext(source)[1].lower()
    with reading(source):
        info = path.stat()
    if not S_ISREG(info.st_mode):
        kind = "a folder" if S_ISDIR(info.st_mode) else "not a regular file"
        raise NothingToStoreError(f"{source} is {kind}; name a file.")
    if suffix not in _TEXT_TYPES and suffix not in _BINARY_TYPES:
        raise NothingToStoreError(
            f"{source} is of an unsupported type; use text (.txt, .md, .csv…), PDF or Office."
        )
    if not info.st_size:
        raise NothingToStoreError(f"{source} is empty; give a file that holds text.")
    if info.st_size > MAX_FILE_BYTES:
        raise GoodMemUploadError(f"{source} is over {MAX_FILE_BYTES >> 20} MiB; split it.")
    return suffix


def _streamed_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()
