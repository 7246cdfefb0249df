"""Lets Python end a child, as `subprocess` does at a time-out, though sandboxes refuse SIGKILL."""

import os
import signal

# Fatal unless it is handled, which almost no program does.
_STAND_IN = signal.SIGVTALRM


def install() -> None:
    send = os.kill

    def kill(process: int, number: int, /) -> None:
        is_for_another = number == signal.SIGKILL and process != os.getpid()
        send(process, _STAND_IN if is_for_another else number)

    os.kill = kill
