"""Times cases inside one package's environment."""

import io
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from goodmem import Goodmem, MemoryCreationRequest
from pypdf import PdfWriter

LATENCY, INDEXING = 0.02, 0.1
CASES = {}

_WORDS = "refund policy order manager ship days customer invoice approve travel leave audit".split()
_dice = random.Random(0)


def case(name, trips, indexes=False, published=True, cpu=False):
    """Register a function that sets up and returns ``(run, check)``; only ``run`` is timed.

    ``trips`` counts the round trips that must follow one another, and with ``indexes`` sets the
    floor. ``published`` says whether the published package has the feature.
    """

    def register(prepare):
        floor = None if cpu else trips * LATENCY + indexes * INDEXING
        CASES[name] = prepare, floor, published
        return prepare

    return register


def warm(run):
    run()
    return run


def in_new_process(code):
    return lambda: subprocess.call([sys.executable, "-c", code]), lambda status: status == 0


def peak_of(code):
    """A case that gives the most memory, in MB, that a new process holds. It needs Linux."""
    report = "; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    return lambda: int(subprocess.check_output([sys.executable, "-c", code + report])) / 1024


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

    def space(self, documents=0):
        embedders = [{"embedderId": os.environ["GOODMEM_EMBEDDER_ID"]}]
        space = self.sdk.spaces.create(name=str(uuid.uuid4()), space_embedders=embedders).space_id
        self.spaces.append(space)
        if documents:
            requests = [
                MemoryCreationRequest(space_id=space, original_content=text, metadata={"n": 1})
                for text in texts(documents)
            ]
            results = self.sdk.memories.batch_create(requests=requests).results
            self.ids = [result.memory.memory_id for result in results]
            time.sleep(INDEXING)
        return space

    def count(self, space, status="COMPLETED"):
        return len(
            list(self.sdk.memories.list(space_id=space, status_filter=status, page_size=500))
        )

    def folder(self, files=0, pdfs=0):
        folder = Path(tempfile.mkdtemp(dir=self.scratch.name))
        for number, text in enumerate(texts(files)):
            (folder / f"{number}.md").write_text(f"{text} café\n" * 4)
        for number in range(pdfs):
            (folder / f"{number}.pdf").write_bytes(pdf(50_000))
        return folder

    def clear(self):
        while self.spaces:
            self.sdk.spaces.delete(id=self.spaces.pop())


def pdf(size):
    writer, data = PdfWriter(), io.BytesIO()
    writer.add_blank_page(100, 100)
    writer.add_attachment("padding", os.urandom(size))
    writer.write(data)
    return data.getvalue()


def run_once(name, world, requests_so_far):
    """The seconds (for a peak, the megabytes) and the requests that one run of a case takes."""
    prepare, floor, _ = CASES[name]
    clock = time.process_time if floor is None else time.perf_counter
    run, check = prepare(world)
    before, start = requests_so_far(), clock()
    result = run()
    taken = result if name.startswith("Peak") else clock() - start, requests_so_far() - before
    if not check(result):
        raise AssertionError(f"wrong result: {result!r:.300}")
    world.clear()
    return taken
