"""The actor that keeps one `assay` process running."""

import collections
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence

import ray

from .._errors import ServiceError
from .._functions.private_service import find_assay
from .._tied import tied

_PAUSE_SECONDS = 2.0
_LINES_KEPT = 5


class Daemon:
    def __init__(self, arguments: Sequence[str], files: Mapping[str, str]) -> None:
        """`files` has the text of the file that each of those flags is to name."""
        self._arguments = list(arguments)
        self._descriptors = []
        for flag, text in files.items():
            self._descriptors.append(descriptor := os.memfd_create(flag))
            os.write(descriptor, text.encode())
            self._arguments.append(f"{flag}=/proc/self/fd/{descriptor}")
        self._failure = ""
        self._process: subprocess.Popen[str] | None = None
        self._ending = threading.Event()
        threading.Thread(target=self._keep_running, daemon=True).start()

    def failure(self) -> str:
        """Why the process last ended, or empty if it never has."""
        return self._failure

    def end(self) -> None:
        self._ending.set()
        if self._process:
            self._process.send_signal(signal.SIGINT)
            self._process.wait()

    def _keep_running(self) -> None:
        while not self._ending.is_set():
            try:
                cause = self._run()
            except (OSError, ServiceError) as error:
                print(cause := str(error), file=sys.stderr)
            self._failure = f"the {self._arguments[0]} on {os.uname().nodename} has ended: {cause}"
            self._ending.wait(_PAUSE_SECONDS)

    def _run(self) -> str:
        # Ray can be told not to set this itself.
        cards = {"CUDA_VISIBLE_DEVICES": ",".join(map(str, ray.get_gpu_ids()))}
        with subprocess.Popen(
            tied(find_assay(), *self._arguments),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
            env=os.environ | cards,
            pass_fds=self._descriptors,
            # Ray kills a dead actor's process group. A worker should first give back its jobs.
            start_new_session=True,
        ) as self._process:
            assert self._process.stderr
            last: collections.deque[str] = collections.deque(maxlen=_LINES_KEPT)
            for line in self._process.stderr:
                print(line, end="", file=sys.stderr)
                last.append(line)
        return "".join(last).strip() or f"status {self._process.returncode}"
