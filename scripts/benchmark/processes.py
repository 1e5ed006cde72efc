"""Measures what needs a new process: start-up, memory, descriptors, and calls that may not end."""

import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from subprocess import DEVNULL, PIPE

from .harness import Figure

# The seconds after which a call that hangs is given up.
CAP = 8


def in_new_process(code):
    return lambda: subprocess.call([sys.executable, "-c", code]), lambda status: status == 0


def peak_of(code):
    """The most memory, in MB, that a new process holds. It needs Linux."""
    peak = "open('/proc/self/status').read().split('VmHWM:')[1].split()[0]"
    return lambda: _number_after(code, peak) / 1024


def descriptors_after(code):
    """The descriptors that a new process has open. It needs Linux."""
    return lambda: _number_after(f"{code}\nimport os", "len(os.listdir('/proc/self/fd'))")


def time_to_raise(setup, call):
    """The seconds until ``call`` raises."""
    code = f"{setup}\nprint('calling')\ntry: {call}\nexcept Exception: print('raised')"
    with _child(code) as child:
        assert child.stdout.readline() == b"calling\n"
        start = time.perf_counter()
        if not select.select([child.stdout], [], [], CAP)[0]:
            return Figure(CAP, capped=True)
        assert child.stdout.readline() == b"raised\n", "The call raised nothing."
        return Figure(time.perf_counter() - start)


def time_to_interrupt(setup, call, hangs):
    """The seconds from Ctrl-C, once ``hangs()``, until the process has ended."""
    # A shell's background job inherits SIGINT as ignored.
    handler = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with _child(f"{handler}\n{setup}\n{call}") as child:
        return _time_to_end(child, hangs, lambda: child.send_signal(signal.SIGINT))


def time_to_exit(setup, call, hangs):
    """The same, from the end of the main thread, with ``call`` on a daemon thread."""
    thread = f"threading.Thread(target=lambda: {call}, daemon=True).start()"
    with _child(f"import sys, threading\n{setup}\n{thread}\nsys.stdin.read()") as child:
        return _time_to_end(child, hangs, child.stdin.close)


def _number_after(code, expression):
    command = [sys.executable, "-W", "ignore", "-c", f"{code}\nprint({expression})"]
    return int(subprocess.check_output(command, timeout=120))


@contextmanager
def _child(code):
    command = [sys.executable, "-u", "-c", code]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, bufsize=0) as child:
        try:
            yield child
        finally:
            child.kill()


def _time_to_end(child, hangs, stop):
    deadline = time.monotonic() + 30
    while not hangs():
        assert child.poll() is None, "The process ended before its write."
        assert time.monotonic() < deadline, "No write arrived."
        time.sleep(0.1)
    start = time.perf_counter()
    stop()
    # Popen.wait with a timeout looks only every 50 ms.
    while child.poll() is None:
        if time.perf_counter() - start > CAP:
            return Figure(CAP, capped=True)
        time.sleep(0.002)
    return Figure(time.perf_counter() - start)
