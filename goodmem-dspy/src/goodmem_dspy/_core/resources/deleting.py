"""Deletes one thing by id, and reports success only if it is gone."""

from collections.abc import Callable

from ..errors import GoodMemError
from ..transport.connection import Connection
from ..transport.replies import unreadable_reply
from ..transport.sdk import Sdk


def delete_if_there(
    connection: Connection, delete: Callable[[Sdk], None], get: Callable[[Sdk], object]
) -> bool:
    """Whether there was anything to delete."""
    attempts = 0

    def request(sdk: Sdk) -> None:
        nonlocal attempts
        attempts += 1
        delete(sdk)

    try:
        connection.call(request)
        # Through an injected client, a redirect or a proxy's page looks like success.
        if not connection.injected:
            return True
        attempts += 1
        connection.call(get)
    except GoodMemError as error:
        if error.code != "not_found":
            raise
        # After a first attempt whose reply was lost, "not found" is that attempt's work.
        return attempts > 1
    raise unreadable_reply()
