"""The connection options that everything in this package takes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Self, TypedDict, cast

from goodmem import Goodmem
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    PrivateAttr,
    SecretStr,
    ValidationError,
    field_serializer,
    field_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from ._core.connection import Connection
from ._core.errors import GoodMemError, GoodMemInputError
from ._core.ids import Id, Ids
from ._core.indexing import wait_for
from ._core.metadata import scalar
from ._core.notices import logger
from ._core.scope import MetadataFilter, Scope


def _own_copy(condition: MetadataFilter | None) -> MetadataFilter | None:
    """A mapping in its stored form: the caller may reuse theirs, and a dump must not respell it."""
    Scope().narrowed(condition)
    if isinstance(condition, Mapping):
        return {name: scalar(value, name) for name, value in condition.items()}
    return condition


# The core checks ids. Pydantic would take more spellings of one.
_AS_GIVEN = PlainValidator(lambda value: value)
IdOption = Annotated[Id | None, _AS_GIVEN]
IdsOption = Annotated[Any, _AS_GIVEN]
FilterOption = Annotated[MetadataFilter | None, PlainValidator(_own_copy)]


class ConnectionOptions(TypedDict, total=False):
    base_url: str | None
    api_key: str | SecretStr | None
    verify_ssl: bool | str | Path
    timeout: float
    max_retries: int
    client: Goodmem | None


class GoodMemConnection(BaseModel):
    """Where requests go. An unknown option is refused, so a misspelt filter cannot mean none.

    Attributes:
        base_url: Defaults to ``GOODMEM_BASE_URL``.
        api_key: Defaults to ``GOODMEM_API_KEY``. It is never shown or saved.
        verify_ssl: Whether to check the server's certificate, or the CA file to check it with.
        timeout: Seconds for each request.
        max_retries: How often a request that fails in a passing way is repeated.
        client: An SDK client to use in place of the options above. It is never closed.
        saved: True in a dump. An object built from one sends the environment's key only to the
            environment's address.
    """

    model_config = ConfigDict(
        arbitrary_types_allowed=True, extra="forbid", hide_input_in_errors=True
    )

    base_url: str | None = Field(default=None, frozen=True)
    api_key: str | SecretStr | None = Field(default=None, frozen=True, exclude=True, repr=False)
    verify_ssl: bool | str | Path = Field(default=True, frozen=True)
    timeout: float = Field(default=30, frozen=True)
    max_retries: int = Field(default=3, frozen=True)
    client: Goodmem | None = Field(default=None, frozen=True, exclude=True, repr=False)
    saved: bool = Field(default=False, frozen=True, repr=False)

    _connection: Connection = PrivateAttr()

    def __init__(self, /, **options: Any) -> None:
        try:
            super().__init__(**options)
            return
        except ValidationError as error:
            refusal = _without_input(error)
        raise refusal

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        if self.saved and self.api_key is None and self.client is None:
            self._connection = Connection.restored(vars(self))
        else:
            self._connection = Connection(**self.connection_options())

    def connection_options(self) -> ConnectionOptions:
        """These options, to pass to another object."""
        options = {name: getattr(self, name) for name in ConnectionOptions.__annotations__}
        return cast(ConnectionOptions, options)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        if update and update.keys() & ConnectionOptions.__annotations__:
            raise GoodMemInputError("A copy keeps its connection; build a new object to change it.")
        return super().model_copy(update=update, deep=deep)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        memo = {} if memo is None else memo
        memo[id(self.client)] = self.client
        return super().__deepcopy__(memo)

    def __getstate__(self) -> dict[Any, Any]:
        state = super().__getstate__()
        public = {"api_key": None, "client": None, "saved": True, **self._connection.saved()}
        return state | {"__dict__": state["__dict__"] | public}

    @field_validator("api_key")
    @classmethod
    def _conceal(cls, key: str | SecretStr | None) -> SecretStr | None:
        return SecretStr(key) if isinstance(key, str) else key

    @field_serializer("base_url", "verify_ssl", "saved")
    def _as_saved(self, _: object, field: Any) -> Any:
        return self._connection.saved().get(field.field_name, True)


def wait_for_memories(
    ids: Ids, *, connection: GoodMemConnection | None = None, timeout: float = 120
) -> dict[str, str]:
    """Wait for indexing to end, and return each id's status: ``COMPLETED`` or ``FAILED``.

    ``connection`` may also be a storage or a tool. ``timeout`` counts seconds without progress.
    """
    return wait_for((connection or GoodMemConnection())._connection, ids, timeout)


def reconnected(saved: Mapping[str, Any], connection: GoodMemConnection | None) -> dict[str, Any]:
    """A dump's options, with those of ``connection`` if it leads to the server they were for."""
    if connection and saved.get("base_url") == connection._connection.url:
        return {**saved, **connection.connection_options(), "saved": connection.saved}
    return {**saved, "saved": True}


@contextmanager
def logged(action: str) -> Iterator[None]:
    """Log a failure on its way up, because CrewAI swallows those of knowledge and memory."""
    try:
        yield
    except Exception as error:
        logger.error("GoodMem could not %s: %s", action, error)
        raise


def _without_input(error: ValidationError) -> Exception:
    """Pydantic's error keeps the constructor's arguments, the key among them."""
    details: list[InitErrorDetails] = []
    for problem in error.errors():
        if isinstance(ours := problem.get("ctx", {}).get("error"), GoodMemError):
            return ours
        kind = PydanticCustomError(problem["type"], problem["msg"])
        details.append({"type": kind, "loc": problem["loc"], "input": None})
    return ValidationError.from_exception_data(error.title, details, hide_input=True)
