"""What the cases work on: spaces, files, and the stand-in's behaviour."""

import functools
import io
import os
import random
import tempfile
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

import httpx
from goodmem import Goodmem, MemoryCreationRequest
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from . import INDEXING

_WORDS = "refund policy order manager ship days customer invoice approve travel leave audit".split()
_dice = random.Random(0)


def texts(count):
    return [f"{' '.join(_dice.choices(_WORDS, k=30))} {uuid.uuid4()}" for _ in range(count)]


@dataclass
class World:
    """Sets a case up through the bare SDK."""

    published: bool
    sdk: Goodmem = field(
        default_factory=lambda: Goodmem(
            os.environ["GOODMEM_BASE_URL"], os.environ["GOODMEM_API_KEY"]
        )
    )
    scratch: tempfile.TemporaryDirectory = field(default_factory=tempfile.TemporaryDirectory)
    spaces: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    http: httpx.Client = field(default_factory=httpx.Client)

    def requests(self):
        return self.http.get(f"{os.environ['GOODMEM_BASE_URL']}/standin/count").json()

    def arrange(self, **settings):
        """Change the stand-in until ``clear``, and return how many requests have met a fault."""
        return self.http.post(os.environ["STANDIN_CONTROL_URL"], json=settings).json()

    def faults_met(self):
        return self.arrange()

    def space(self, documents=0, also=()):
        embedders = [{"embedderId": os.environ["GOODMEM_EMBEDDER_ID"]}]
        space = self.sdk.spaces.create(name=str(uuid.uuid4()), space_embedders=embedders).space_id
        self.spaces.append(space)
        if documents:
            requests = [
                MemoryCreationRequest(space_id=space, original_content=text, metadata={"n": 1})
                for text in [*texts(documents), *also]
            ]
            results = self.sdk.memories.batch_create(requests=requests).results
            self.ids = [result.memory.memory_id for result in results]
            time.sleep(INDEXING)
        return space

    def memory_ids(self, space, status="COMPLETED"):
        memories = self.sdk.memories.list(space_id=space, status_filter=status, page_size=500)
        return {memory.memory_id for memory in memories}

    def count(self, space, status="COMPLETED"):
        return len(self.memory_ids(space, status))

    def folder(self, files=0, pdfs=0):
        folder = Path(tempfile.mkdtemp(dir=self.scratch.name))
        for number, text in enumerate(texts(files)):
            (folder / f"{number}.md").write_text(f"{text} café\n" * 4)
        for number in range(pdfs):
            (folder / f"{number}.pdf").write_bytes(pdf(50_000))
        return folder

    @functools.cached_property
    def repository(self):
        """10,000 files in 100 packages; 40,000 more in ignored folders, and 10,000 among them."""
        root = self.folder()
        (root / ".git").mkdir()
        (root / ".gitignore").write_text("/generated/\nout/\n*.draft.md\n")
        for package in (f"package{number}" for number in range(100)):
            docs = root / package / "docs"
            for folder in (root / "generated" / package, docs / "out"):
                folder.mkdir(parents=True)
                for number in range(200):
                    (folder / f"{number}.md").write_bytes(b"ignored")
            (root / package / ".gitignore").write_text("scratch-*\n")
            for number, text in enumerate(texts(100)):
                (docs / f"{number}.md").write_text(f"{text} café\n" * 4)
                ignored = f"scratch-{number}.md" if number % 2 else f"{number}.draft.md"
                (docs / ignored).write_bytes(b"ignored")
        return root

    def clear(self):
        self.arrange(indexing=INDEXING, faults=[])
        while self.spaces:
            self.sdk.spaces.delete(id=self.spaces.pop())


def pdf(size):
    writer, data = PdfWriter(), io.BytesIO()
    page, line = writer.add_blank_page(300, 100), ContentStream(None, None)
    line.set_data(b"BT /F1 12 Tf 10 50 Td (Refunds take five days.) Tj ET")
    page.replace_contents(line)
    font = _entries(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    page.update(_entries(Resources=_entries(Font=_entries(F1=font))))
    writer.add_attachment("padding", os.urandom(size))
    writer.write(data)
    return data.getvalue()


def _entries(**entries):
    return DictionaryObject(
        (NameObject(f"/{key}"), NameObject(value) if isinstance(value, str) else value)
        for key, value in entries.items()
    )
