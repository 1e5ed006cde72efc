"""The connection options that everything in this package takes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

from goodmem import Goodmem
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    SecretStr,
    ValidationError,
    field_serializer,
    field_validator,
)
from typing_extensions import Self

from ._core import (
    Connection,
    ConnectionOptions,
    GoodMemError,
    GoodMemInputError,
    GoodMemStore,
    Ids,
    logger,
    run_steps,
    wait_for,
)

_M = TypeVar("_M", bound=BaseModel)


class GoodMemConnection(BaseModel):
    """Where requests go. An unknown option is refused, so a misspelt filter cannot mean none.

    Attributes:
        base_url: Defaults to ``GOODMEM_BASE_URL``.
        api_key: Defaults to ``GOODMEM_API_KEY``. It is never shown or saved.
        verify_ssl: Whether to check the server's certificate, or the CA file to check it with.
        timeout: Seconds to wait for the server.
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
    # An object that was built on a store has the store's connection here.
    client: Goodmem | Connection | None = Field(default=None, frozen=True, exclude=True, repr=False)
    saved: bool = Field(default=False, frozen=True, repr=False)

    _connection: Connection = PrivateAttr()

    def __init__(self, /, **options: Any) -> None:
        with own_errors():
            super().__init__(**options)

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        if isinstance(self.client, Connection):
            self._connection = self.client
        else:
            self._connection = Connection(**self.connection_options(), saved=self.saved)

    def connection_options(self) -> ConnectionOptions:
        """These options, to pass to another object."""
        options = {name: getattr(self, name) for name in ConnectionOptions.__annotations__}
        return cast(ConnectionOptions, options)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A copy. Each ``update`` is checked like an assignment."""
        return assigned(super().model_copy(deep=deep), update)

    def __setattr__(self, name: str, value: Any) -> None:
        # Pydantic's own refusal would print the value, which may be a key.
        if (field := type(self).model_fields.get(name)) and field.frozen:
            raise GoodMemInputError(f"{name} is frozen; build a new object to change it.")
        super().__setattr__(name, value)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        memo = {} if memo is None else memo
        memo[id(self.client)] = self.client
        return super().__deepcopy__(memo)

    def __getstate__(self) -> dict[Any, Any]:
        state = super().__getstate__()
        public = {"api_key": None, "client": None, "saved": True, **self._connection.saved()}
        return state | {"__dict__": state["__dict__"] | public}

    def __setstate__(self, state: dict[Any, Any]) -> None:
        super().__setstate__(state)
        # A pickle of an earlier release lacks the newer options.
        for name, field in type(self).model_fields.items():
            vars(self).setdefault(name, field.get_default(call_default_factory=True))

    @field_validator("api_key")
    @classmethod
    def _conceal(cls, key: str | SecretStr | None) -> SecretStr | None:
        return SecretStr(key) if isinstance(key, str) else key

    @field_serializer("base_url", "verify_ssl", "timeout", "max_retries", "saved")
    def _as_saved(self, _: object, field: Any) -> Any:
        return self._connection.saved().get(field.field_name, True)


Connected = GoodMemConnection | GoodMemStore


def wait_for_memories(
    ids: Ids, *, connection: Connected | None = None, timeout: float = 120
) -> dict[str, str]:
    """Wait for indexing to end, and return each id's status: ``COMPLETED`` or ``FAILED``.

    ``connection`` may also be a store, a storage or a tool. ``timeout`` counts seconds without
    progress.
    """
    return run_steps(wait_for((connection or GoodMemConnection())._connection, ids, timeout))


def reconnected(saved: Mapping[str, Any], connection: Connected | None) -> dict[str, Any]:
    """A dump's options, on ``connection`` if that leads to the server that they were for."""
    if connection and saved.get("base_url") == connection._connection.url:
        return {**saved, "client": connection._connection, "saved": True}
    return {**saved, "saved": True}


def assigned(model: _M, values: Mapping[str, Any] | None) -> _M:
    """``model`` with these values. Pydantic's ``update`` takes any name, and checks nothing."""
    for name, value in (values or {}).items():
        setattr(model, name, value)
    return model


@contextmanager
def logged(action: str) -> Iterator[None]:
    """Log a failure on its way up, because CrewAI swallows those of knowledge and memory."""
    try:
        yield
    except Exception as error:
        logger.error("GoodMem could not %s: %s", action, error)
        raise


@contextmanager
def own_errors() -> Iterator[None]:
    """Replace pydantic's error, which keeps the arguments and so the key, with one of ours."""
    try:
        yield
    except ValidationError as error:
        refusal = _refusal(error)
        try:
            raise refusal from None
        finally:
            refusal.__context__ = None


def _refusal(error: ValidationError) -> GoodMemError:
    problems = []
    for problem in error.errors(include_input=False):
        if isinstance(ours := problem.get("ctx", {}).get("error"), GoodMemError):
            return ours
        unknown = problem["type"] == "extra_forbidden"
        name = problem["loc"][0] if problem["loc"] else "an option"
        problems.append(f"{name}: {'There is no such option' if unknown else problem['msg']}.")
    return GoodMemInputError(f"Correct the options of {error.title}. {' '.join(problems)}")
