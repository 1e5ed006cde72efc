"""The dicts that the client and the tools return. They spell their own keys as the server does."""

import functools
import re
from collections.abc import Mapping
from typing import Any


def camel_keys(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Only the top level: users' keys lie deeper."""
    return {_camel(key): value for key, value in fields.items()}


def success(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {"success": True, **camel_keys(fields)}


@functools.cache
def _camel(key: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), key)
