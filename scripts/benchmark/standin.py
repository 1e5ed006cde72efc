"""Serves the stand-in, and beside it a control port, until standard input closes.

A published package's environment has no stand-in of its own, so cases give their orders over HTTP.
"""

import importlib
import json
import math
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from . import INDEXING, LATENCY

Server, Fault, state = (
    importlib.import_module(f"goodmem_{sys.argv[1]}.testing.server").Server,
    importlib.import_module(f"goodmem_{sys.argv[1]}.testing.faults").Fault,
    importlib.import_module(f"goodmem_{sys.argv[1]}.testing.state"),
)


class TimedFault(Fault):
    """Begins ``after`` some seconds, and ``lasts`` some more from the first request it meets."""

    def __init__(self, kind, times=math.inf, after=0, lasts=math.inf, **options):
        super().__init__(kind, times, **options)
        self._begins, self._lasts, self._ends = time.monotonic() + after, lasts, math.inf

    def strikes(self, request):
        now = time.monotonic()
        if struck := self._begins <= now < self._ends and super().strikes(request):
            self._ends = min(self._ends, now + self._lasts)
        return struck


class Control(BaseHTTPRequestHandler):
    def do_POST(self):
        orders = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.state.indexing = orders.get("indexing", server.state.indexing)
        server.state.keys.update(dict.fromkeys(orders.get("keys", ()), ()))
        if "faults" in orders:
            server.faults = [TimedFault(**fault) for fault in orders["faults"]]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"%d" % sum(fault.fired for fault in server.faults))

    def log_message(self, *_):
        pass


with Server() as server, HTTPServer(("127.0.0.1", 0), Control) as control:
    server.latency, server.state.indexing, server.recording = LATENCY, INDEXING, False
    threading.Thread(target=control.serve_forever, daemon=True).start()
    settings = {
        "GOODMEM_BASE_URL": server.url,
        "GOODMEM_API_KEY": state.KEY,
        "GOODMEM_EMBEDDER_ID": state.EMBEDDER_ID,
        "STANDIN_CONTROL_URL": f"http://127.0.0.1:{control.server_port}",
    }
    print(json.dumps(settings), flush=True)
    sys.stdin.read()
    control.shutdown()
