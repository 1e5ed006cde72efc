"""What both libraries' agent tools do with a model's arguments."""

import re
from collections.abc import Mapping
from pathlib import Path

from .errors import GoodMemError, GoodMemInputError, GoodMemUploadError
from .ingest.files import find_upload
from .ingest.patterns import DefaultList
from .inputs.arguments import read_object, unless_empty
from .inputs.checks import check_flags, checked_text
from .inputs.ids import checked_id
from .inputs.metadata import SOURCE, SOURCE_FIELDS
from .operations import Operations, Result
from .resources.memories import delete_checked, get_memory
from .search.options import SearchSettings
from .search.searcher import problem_in
from .store import GoodMemStore
from .tool_output import memory_output, search_output
from .transport.steps import Steps


class ToolActions(Operations):
    """The operations whose arguments or results need more care when a model is the caller."""

    def search(self, query: object, k: int, settings: SearchSettings, text_key: str) -> Result:
        outcome = self._store._searcher(settings).search(checked_text(query, "query"), k)
        warning = {"warning": problem_in(outcome)} if outcome.partial else {}
        return search_output(outcome, text_key) | warning

    def remember(self, text: object, metadata: object = None, wait: bool = True) -> Steps[Result]:
        return (yield from self.write_text(text, _without_a_source(metadata), wait))

    def upload(
        self,
        folder: Path | None,
        name: object,
        metadata: object = None,
        encoding: object = None,
        wait: bool = True,
    ) -> Steps[Result]:
        _, source = find_upload(folder, name)
        defaults = DefaultList()
        for part in re.findall("[^/]+/?", source):
            if why := defaults.why(part):
                raise GoodMemUploadError(f"{part} {why}, so it is not uploaded; name another file.")
        return (
            yield from self.write_file(folder, name, _without_a_source(metadata), encoding, wait)
        )

    def read_memory(self, memory_id: object, include_content: object) -> Result:
        return memory_output(self.get_memory(memory_id, include_content, default=True))

    def forget(self, memory_id: object) -> Result:
        """Delete a note. One passage's id would take its whole file, so files are refused."""
        checked = checked_id(memory_id, "memory_id")
        memory = get_memory(self._connection, self._documents, checked)
        if SOURCE in (memory.metadata or {}):
            raise GoodMemError(
                "That memory is a file, which this tool may not delete; store a correction.",
                code="forbidden",
            )
        delete_checked(self._connection, memory.space_id, checked)
        return {"memory_id": checked}

    def change_space(
        self, space_id: object, name: object, merge_labels: object, replace_labels: object
    ) -> Result:
        merge = read_object(merge_labels, "The labels")
        replace = read_object(replace_labels, "The labels")
        return self.update_space(space_id, unless_empty(name), merge, replace)


def check_tool_set(store: GoodMemStore, prefix: object, all_spaces: bool, **allowed: bool) -> None:
    """Refuse a set of tools that could not work."""
    check_flags(all_spaces=all_spaces, **allowed)
    if not (isinstance(prefix, str) and re.fullmatch("[A-Za-z0-9_-]*", prefix)):
        raise GoodMemInputError("prefix may hold only letters, digits, _ and -.")
    if any(allowed.values()):
        store._scope.require_mapping("Any tool but search (allow_write=False leaves only that)")


def tool_description(own: str, about: object) -> str:
    """A tool's description, and what the developer says of the data that its set reaches."""
    if about is None:
        return own
    return f"{own} It works on: {checked_text(about, 'description').strip().rstrip('.')}."


def _without_a_source(metadata: object) -> object:
    """A model's note must not pass for a file, so what it says of its source is renamed."""
    fields = read_object(metadata, "metadata")
    if not isinstance(fields, Mapping):
        return fields
    return {f"claimed_{k}" if k in SOURCE_FIELDS else k: value for k, value in fields.items()}
