"""The pytest fixture."""

from collections.abc import Iterator

import pytest

from .standin import StandIn


@pytest.fixture
def goodmem_server() -> Iterator[StandIn]:
    """An empty stand-in, which the environment points at for one test."""
    with StandIn() as server:
        yield server
