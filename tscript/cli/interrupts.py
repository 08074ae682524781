"""Makes Ctrl-C end the process even while C code runs, where Python cannot raise KeyboardInterrupt."""

from __future__ import annotations

import os
import signal
import threading
import time
from types import FrameType

INTERRUPTED = 130  # as a shell reports the signal
_SECONDS_TO_NOTICE = 0.1
_SECONDS_TO_UNWIND = 1.0


def exit_on_interrupt() -> None:
    """Python gets a moment to unwind, which removes temporary files. Then a thread ends the process."""
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:  # a job in the background ignores it
        return
    noticed = threading.Event()

    def interrupt(number: int, frame: FrameType | None) -> None:
        noticed.set()
        raise KeyboardInterrupt

    def watch() -> None:
        while os.read(signals, 1)[0] != signal.SIGINT:
            continue
        if noticed.wait(_SECONDS_TO_NOTICE):
            time.sleep(_SECONDS_TO_UNWIND)
        os._exit(INTERRUPTED)

    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    signal.signal(signal.SIGINT, interrupt)
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    threading.Thread(target=watch, daemon=True).start()
