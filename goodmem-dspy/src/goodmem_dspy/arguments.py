"""The arguments that a model passes: described in the schema, and leniently taken.

DSPy drops a bare ``Annotated`` from the schema, but keeps an alias. DSPy 2.5 shows only the alias's
name, so each name says its type.
"""

from typing import Annotated, Any

from pydantic import Field, WithJsonSchema
from typing_extensions import TypeAliasType

from ._core import MAX_TOP_K, UUID_PATTERN


def _optional(schema: dict[str, Any], description: str) -> WithJsonSchema:
    """With no one ``type``, DSPy passes on whatever the model wrote, and the core reads it."""
    return WithJsonSchema({"anyOf": [schema, {"type": "null"}], "description": description})


QueryStr = TypeAliasType(
    "QueryStr", Annotated[str, Field(description="What to look for, in plain words.")]
)
TextStr = TypeAliasType(
    "TextStr", Annotated[str, Field(description="The fact or note, clear without any context.")]
)
FileNameStr = TypeAliasType(
    "FileNameStr", Annotated[str, Field(description="The file's path in the upload folder.")]
)
NameStr = TypeAliasType("NameStr", Annotated[str, Field(description="The space's name.")])
UUIDStr = TypeAliasType(
    "UUIDStr",
    Annotated[str, Field(pattern=UUID_PATTERN, description="An id from a search or a listing.")],
)
CountInt = TypeAliasType(
    "CountInt",
    Annotated[Any, _optional({"type": "integer"}, f"How many passages, at most {MAX_TOP_K}.")],
)
NewNameStr = TypeAliasType(
    "NewNameStr", Annotated[Any, _optional({"type": "string"}, "The new name; null to keep it.")]
)
LabelsDict = TypeAliasType(
    "LabelsDict",
    Annotated[
        Any,
        _optional(
            {"type": "object", "additionalProperties": {"type": "string"}},
            "Labels to add or overwrite; null for none.",
        ),
    ],
)
ReplaceBool = TypeAliasType(
    "ReplaceBool",
    Annotated[Any, _optional({"type": "boolean"}, "Whether the space's other labels are removed.")],
)
ContentBool = TypeAliasType(
    "ContentBool", Annotated[Any, _optional({"type": "boolean"}, "Whether to return the text.")]
)
