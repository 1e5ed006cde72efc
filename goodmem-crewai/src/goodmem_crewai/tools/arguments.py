"""The arguments that a model passes: strictly typed in the schema, and leniently taken.

A value that pydantic refused would reach the model as a page of text, so none is refused here.
The core checks each, and answers in one sentence.
"""

from typing import Annotated, Any

from pydantic import BaseModel, Field, WithJsonSchema, create_model, model_validator

from .._core import UUID_PATTERN

Argument = tuple[Any, Any]


class _Lenient(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _null_for_missing(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {n: None for n, field in cls.model_fields.items() if field.is_required()} | given


def schema(name: str, /, **arguments: Argument) -> type[BaseModel]:
    fields: dict[str, Any] = arguments
    return create_model(f"{name}Arguments", __base__=_Lenient, **fields)


def text(description: str, default: Any = ..., **constraints: Any) -> Argument:
    return _argument({"type": "string", **constraints}, description, default)


def identifier(description: str) -> Argument:
    return text(description, pattern=UUID_PATTERN)


def flag(description: str, default: bool) -> Argument:
    return _argument({"type": "boolean"}, description, default)


def json_object(description: str) -> Argument:
    """Asked for as text, because a strict schema cannot describe a free-form object."""
    return text(f"{description} A JSON object written as text, or empty for none.", "")


def _argument(shown: dict[str, Any], description: str, default: Any) -> Argument:
    return Annotated[Any, WithJsonSchema(shown)], Field(default, description=description)
