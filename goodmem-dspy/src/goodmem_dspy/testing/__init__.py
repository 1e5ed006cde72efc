"""An in-memory GoodMem on loopback, to try and test a program without a server.

It needs the extra ``[testing]``. With ``pytest_plugins = [<this module's name>]`` in a
``conftest.py``, a test gets one as the ``goodmem_server`` fixture.

Edit it only in goodmem-dspy; ``scripts/vendor_core`` writes the copy in goodmem-crewai.
"""

import sys

try:
    from .standin import StandIn
except ModuleNotFoundError as error:
    _DISTRIBUTION = __name__.partition(".")[0].replace("_", "-")
    raise ModuleNotFoundError(
        f'The stand-in needs {error.name}; install "{_DISTRIBUTION}[testing]".', name=error.name
    ) from None
from .embedders import Embedder
from .faults import Fault

__all__ = ["Embedder", "Fault", "StandIn"]

# The stand-in itself does not need pytest.
if "pytest" in sys.modules:
    from .fixture import goodmem_server as goodmem_server
