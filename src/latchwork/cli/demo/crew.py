"""Starts the demo's processes, gives them orders, and ends them."""

import contextlib
import json
import subprocess
import sys
from collections.abc import Callable
from typing import Any, Final

from latchwork.cli.demo import worker
from latchwork.cli.demo.worker import Turn
from latchwork.errors import LatchworkError

_PARTING_SECONDS: Final = 3


class WorkerProcess:
    def __init__(self) -> None:
        # In a session of its own, so that Ctrl-C reaches only us. Should we be killed, the end
        # of its input stops it.
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", worker.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        self.pid: int = self._process.pid

    def order(self, work: Callable[..., list[Turn]], **arguments: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # `answer` says so.
            self._process.stdin.write(json.dumps([work.__name__, arguments]).encode() + b"\n")

    def answer(self) -> list[Turn]:
        answer = json.loads(self._process.stdout.readline() or '"it ended unexpectedly"')
        if isinstance(answer, str):
            raise LatchworkError(f"the demo's process {self.pid} failed: {answer}")
        return [Turn(*turn) for turn in answer]

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def __enter__(self) -> "WorkerProcess":
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            try:
                self._process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(_PARTING_SECONDS)
            finally:
                self.kill()


class Crew(list[WorkerProcess]):
    def order(self, work: Callable[..., list[Turn]], **arguments: object) -> None:
        for member in self:
            member.order(work, **arguments)

    def answers(self) -> dict[int, list[Turn]]:
        """By process id."""
        return {member.pid: member.answer() for member in self}
