"""The stand-in's public face."""

import os

from typing_extensions import Self

from .embedders import Embedder
from .faults import Fault, FaultKind
from .server import Server
from .state import KEY


class StandIn:
    """An empty GoodMem that lives for one ``with`` block, and needs no key or model.

    Inside the block, ``GOODMEM_BASE_URL`` and ``GOODMEM_API_KEY`` point at it.

    Args:
        embedder: A function from a text to its vector. By default, texts are compared by the
            words that they share.
    """

    def __init__(self, *, embedder: Embedder | None = None) -> None:
        self._server = Server(embedder)
        self._replaced: dict[str, str | None] = {}

    def __enter__(self) -> Self:
        self._server.__enter__()
        settings = {"GOODMEM_BASE_URL": self.url, "GOODMEM_API_KEY": self.api_key}
        self._replaced = {name: os.environ.get(name) for name in settings}
        os.environ.update(settings)
        return self

    def __exit__(self, *_: object) -> None:
        for name, value in self._replaced.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        self._server.__exit__()

    @property
    def url(self) -> str:
        """Its address."""
        return self._server.url

    @property
    def api_key(self) -> str:
        """The one key that it accepts."""
        return KEY

    def fail(
        self, kind: FaultKind, times: float = 1, *, route: str | None = None, skip: int = 0
    ) -> Fault:
        """Make the next requests fail. The result's ``fired`` counts how many did.

        Args:
            kind: An HTTP status, or a name such as ``hang``, ``drop_after`` or ``dead_embedder``.
            times: How many requests fail; ``math.inf`` for all.
            route: Only requests of this kind fail, such as ``retrieve`` or ``batch_create``.
            skip: How many requests pass first.
        """
        return self._server.fail(kind, times, route=route, skip=skip)
