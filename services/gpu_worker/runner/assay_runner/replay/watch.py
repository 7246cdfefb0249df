"""The part of every script that runs the case in a process of its own, and says how it ended."""

import contextlib
import multiprocessing
import os
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

GONE = 0
SHOWS = 1
CANNOT_TELL = 2
# What the task's code and a compiler get, however short the case's time-out is.
LONGEST_WAIT_SECONDS = 1200
POLL_SECONDS = 0.1

# An exit status, and the words for it.
Ending = tuple[int, str]
# Is told whether the candidate's code runs next, and for how many seconds it may.
Turn = Callable[[bool, float], None]


def watched(work: Callable[[Turn], Ending]) -> Ending:
    """A crash, a hang or an exit is the fault only while it is the candidate's turn."""
    context = multiprocessing.get_context("fork")
    heard, said = context.Pipe(duplex=False)

    def run() -> None:
        try:
            ending = work(lambda *turn: said.send(("turn", turn)))
        except BaseException as error:
            traceback.print_exc()
            ending = CANNOT_TELL, f"the script raised {type(error).__name__}"
        sys.stdout.flush()
        said.send(("ending", ending))

    sys.stdout.flush()
    (child := context.Process(target=run)).start()
    is_candidates, allowed, used, began = False, float(LONGEST_WAIT_SECONDS), 0.0, time.monotonic()
    try:
        while True:
            is_alive = child.is_alive()
            status, who = (SHOWS, "the candidate") if is_candidates else (CANNOT_TELL, "the task")
            if heard.poll(POLL_SECONDS):
                kind, content = heard.recv()
                if kind == "ending":
                    return content[0], content[1]
                (is_candidates, allowed), used, began = content, 0.0, time.monotonic()
            elif not is_alive:
                return status, f"{who} ended its process, with the status {child.exitcode}"
            elif not runs_a_compiler(child.pid):
                used += POLL_SECONDS
            if used > allowed or time.monotonic() - began > allowed + LONGEST_WAIT_SECONDS:
                return status, f"{who} gave no answer within {allowed:g} s; --timeout gives it more"
    finally:
        child.kill()


def runs_a_compiler(process: int | None) -> bool:
    with contextlib.suppress(OSError):
        tasks = Path(f"/proc/{process}/task")
        return any((tasks / task / "children").read_text() for task in os.listdir(tasks))
    return False
