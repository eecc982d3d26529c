"""The command line. It is the only part of cfsolve that prints."""

import gc
import io
import os
import signal
import socket
import sys
import threading
import time

INTERRUPTED = 130
_GRACE = 0.6  # seconds for an interrupted command to tidy up


def main() -> None:
    """The `cfsolve` command."""
    # Loading the scientific libraries makes a million objects and no garbage.
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    threading.Thread(target=_end_after_interrupt, args=_signal_sockets(), daemon=True).start()
    interrupts: list[int] = []

    def interrupt(number: int, _: object) -> None:
        interrupts.append(number)
        raise KeyboardInterrupt

    try:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, interrupt)
        from cfsolve.cli.app import app

        app(prog_name="cfsolve")
    except BaseException as error:
        # Compiled code that is interrupted may raise something else (numba, a SystemError), or
        # nothing. So the signal decides, and not the exception.
        if interrupts or isinstance(error, KeyboardInterrupt):
            sys.exit(INTERRUPTED)
        raise
    finally:
        gc.freeze()  # spares the interpreter a last walk through them all


def _signal_sockets() -> tuple[socket.socket, socket.socket]:
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.fileno())
    return receiver, sender


def _end_after_interrupt(receiver: socket.socket, sender: socket.socket) -> None:
    """End the process even if it is deep in compiled code, where Python cannot raise."""
    with receiver, sender:
        while signal.SIGINT not in receiver.recv(64):
            pass
        time.sleep(_GRACE)
        if os.isatty(2):
            os.write(2, b"\x1b[?25h\n")  # a progress bar may have hidden the cursor
        os._exit(INTERRUPTED)
