"""Where requests go, with which key, and the one door that every SDK call passes through."""

import json
import os
import re
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, TypedDict, TypeVar, cast

import goodmem
import httpx
from goodmem import Goodmem
from pydantic import SecretStr, ValidationError

from ..errors import GoodMemError, GoodMemInputError
from ..inputs.checks import checked_count, checked_seconds
from .exiting import holding_up_exit
from .pool import pool
from .replies import explained, redacted
from .retries import BulkJob, retried
from .sdk import Sdk

Verify = bool | str | os.PathLike[str]

MAX_REPLY_BYTES = 64 * 2**20
# The largest file that we store, in base64.
MAX_CONTENT_REPLY_BYTES = 768 * 2**20

_URL = "GOODMEM_BASE_URL"
_KEY = "GOODMEM_API_KEY"
_SDK_ERRORS = (
    goodmem.GoodMemError,
    httpx.HTTPError,
    httpx.InvalidURL,
    OSError,
    RecursionError,
    json.JSONDecodeError,
    UnicodeDecodeError,
    ValidationError,
)

_R = TypeVar("_R")


class ConnectionOptions(TypedDict, total=False):
    """Where requests go, and how long they are tried.

    Attributes:
        base_url: Defaults to ``GOODMEM_BASE_URL``.
        api_key: Defaults to ``GOODMEM_API_KEY``. It is never shown or saved.
        verify_ssl: Whether to check the server's certificate, or the CA file to check it with.
        timeout: Seconds to wait for the server. The default is 30.
        max_retries: How often a request that fails in a passing way is repeated. The default is 3.
        client: An SDK client to use in place of the address and the key. It is never closed.
    """

    base_url: str | None
    api_key: str | SecretStr | None
    verify_ssl: Verify
    timeout: float
    max_retries: int
    client: Goodmem | None


CONNECTION_DEFAULTS: ConnectionOptions = {
    "base_url": None,
    "api_key": None,
    "verify_ssl": True,
    "timeout": 30,
    "max_retries": 3,
    "client": None,
}


class Connection:
    """Settings that copies share, and that are saved without the key.

    One that was ``saved`` reads the environment's key when it is first used.
    """

    _key: SecretStr | None = None
    _client: Goodmem | None = None

    def __init__(
        self,
        base_url: str | None = None,
        api_key: str | SecretStr | None = None,
        verify_ssl: Verify = True,
        timeout: float = 30,
        max_retries: int = 3,
        client: Goodmem | None = None,
        *,
        saved: bool = False,
    ) -> None:
        self._configure(verify_ssl, timeout, max_retries)
        self._pinned = any(given is not None for given in (base_url, api_key, client))
        if client is not None:
            refuse_beside_client(base_url, api_key)
            self._adopt(client)
        elif saved and api_key is None:
            self._url = "" if base_url is None else _checked_url(base_url)
        else:
            # An empty argument is an error, not a cue to use the environment's server or key.
            self._url = _checked_url(os.getenv(_URL) if base_url is None else base_url)
            self._key = _checked_key(os.getenv(_KEY) if api_key is None else api_key)

    def saved(self) -> dict[str, Any]:
        return {
            "base_url": self._url if self._pinned else None,
            "verify_ssl": self._verify,
            "timeout": self.timeout,
            "max_retries": self.max_retries,
        }

    def __getstate__(self) -> dict[str, Any]:
        return self.saved()

    def __setstate__(self, saved: Mapping[str, Any]) -> None:
        self._configure(saved["verify_ssl"], saved["timeout"], saved["max_retries"])
        self._url = saved["base_url"] or ""
        self._pinned = saved["base_url"] is not None

    def __deepcopy__(self, memo: object) -> "Connection":
        return self

    @property
    def url(self) -> str:
        """The server's address. Raises if a restored connection has no key for it."""
        if self._key is None:
            self._read_environment()
        return self._url

    @property
    def injected(self) -> bool:
        return self._client is not None

    @property
    def identity(self) -> Hashable:
        """Equal for connections whose requests are interchangeable."""
        return self.url, self._key, self._verify, self.timeout, self._client and id(self._client)

    def call(
        self,
        request: Callable[[Sdk], _R],
        job: BulkJob | None = None,
        *,
        timeout: float | None = None,
        content: bool = False,
    ) -> _R:
        """The result of ``request``, which must be safe to repeat: it is retried."""
        return retried(
            lambda: self.call_once(request, timeout=timeout, content=content),
            self.max_retries,
            self.timeout,
            job,
        )

    def call_once(
        self, request: Callable[[Sdk], _R], *, timeout: float | None = None, content: bool = False
    ) -> _R:
        """``content`` says that the reply holds whole files, and so may be large."""
        max_bytes = MAX_CONTENT_REPLY_BYTES if content else MAX_REPLY_BYTES
        try:
            with holding_up_exit(), self._borrow(timeout or self.timeout, max_bytes) as sdk:
                return request(cast(Sdk, sdk))
        except GoodMemError:
            raise
        except _SDK_ERRORS as error:
            failure = self.explain(error)
        # Raised out here, so that the SDK's exception is not even its __context__.
        raise failure

    def explain(self, error: Exception) -> GoodMemError:
        return explained(error, self._url, self._secret())

    def redact(self, text: str) -> str:
        """The server's text without our key, which a proxy may have echoed."""
        return redacted(text, self._secret())

    def _borrow(self, timeout: float, max_bytes: int) -> AbstractContextManager[Goodmem]:
        if self._client is None:
            url = self.url
            return pool().borrow(url, self._verify, cast(SecretStr, self._key), timeout, max_bytes)
        if self._pid != os.getpid():
            raise GoodMemError(
                "An injected client cannot be used after a fork, since it shares its sockets with "
                "the parent; build it in the child, or pass base_url and api_key."
            )
        if self._client._http.is_closed:
            raise GoodMemError("The injected client is closed; keep it open while it is in use.")
        return nullcontext(self._client)

    def _configure(self, verify_ssl: object, timeout: object, max_retries: object) -> None:
        if isinstance(verify_ssl, str | os.PathLike) and verify_ssl:
            verify_ssl = os.path.abspath(verify_ssl)
        elif not isinstance(verify_ssl, bool):
            raise GoodMemInputError("verify_ssl must be a boolean or the path of a CA file.")
        self._verify: bool | str = verify_ssl
        self.timeout = checked_seconds(timeout, "timeout")
        self.max_retries = checked_count(max_retries, "max_retries", least=0)

    def _adopt(self, client: object) -> None:
        if not isinstance(client, Goodmem):
            raise GoodMemInputError("client must be a goodmem.Goodmem, the synchronous client.")
        # The SDK has no public way to ask; both are read only for messages and saved state.
        http, headers = client._http, client._headers
        self._url = str(http.base_url.copy_with(userinfo=b"")).rstrip("/")
        self._key = SecretStr(
            (headers.get("x-api-key") or http.headers.get("x-api-key", "")).strip()
        )
        self._client, self._pid = client, os.getpid()

    def _read_environment(self) -> None:
        given = os.getenv(_URL)
        # A saved file must not choose where the environment's key is sent.
        if self._pinned and (not given or _checked_url(given) != self._url):
            raise GoodMemInputError(
                f"This object was saved for {self._url}, without its key; set {_URL} to that "
                f"address and {_KEY} to its key, or build the object again."
            )
        self._url, self._key = _checked_url(given), _checked_key(os.getenv(_KEY))

    def _secret(self) -> str:
        return self._key.get_secret_value() if self._key else ""


def refuse_beside_client(base_url: object, api_key: object) -> None:
    if base_url is not None or api_key is not None:
        raise GoodMemInputError("A client has its own address and key; pass it or them, not both.")


def _checked_url(value: object) -> str:
    text = "" if value is None else str(value).strip()
    if not text:
        raise GoodMemInputError(f"The server's address is missing; pass base_url or set {_URL}.")
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text)
        plain = not (url.userinfo or url.query or url.fragment or " " in text)
        if url.scheme in ("http", "https") and url.host and plain:
            return str(url).rstrip("/").removesuffix("/v1").rstrip("/")
    # The value is left out: it may be the key, or hold a password.
    raise GoodMemInputError(
        f"base_url (or {_URL}) must look like https://host:port, with no password or query."
    )


def _checked_key(value: object) -> SecretStr:
    if isinstance(value, SecretStr):
        value = value.get_secret_value()
    if not isinstance(value, str) or not value.strip():
        raise GoodMemInputError(f"The API key is missing; pass api_key or set {_KEY}.")
    if not re.fullmatch("[!-~]+", value.strip()):
        raise GoodMemInputError(
            f"api_key (or {_KEY}) holds a space, a line break or a non-ASCII character; "
            "copy it again."
        )
    return SecretStr(value.strip())
