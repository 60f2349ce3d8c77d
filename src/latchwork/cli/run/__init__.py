"""`latchwork run`."""

import logging
import os
from typing import Annotated, Final

import typer

from latchwork.backends import split_url
from latchwork.cli.options import Config, Namespace, Url, open_client
from latchwork.cli.output import warn
from latchwork.cli.run.job import Job, LostWhileRunning, Watchdog
from latchwork.common.durations import to_lease, to_seconds
from latchwork.errors import Busy, LatchworkError, Unavailable
from latchwork.primitives.holds.hold import Hold
from latchwork.primitives.lock import Lock
from latchwork.primitives.semaphore import Semaphore

EXIT_LOST: Final = 76
_CANNOT_EXECUTE: Final = 126
_NOT_FOUND: Final = 127


def run(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The lock, as programs name it.")],
    command: Annotated[list[str], typer.Argument(metavar="COMMAND", help="What to run, after --.")],
    wait: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION", help="How long to wait: 0, 90s, 1h or forever.", show_default="30s"
        ),
    ] = None,
    permits: Annotated[
        int | None,
        typer.Option(metavar="N", help="Take one of N permits of a semaphore, and not a lock."),
    ] = None,
    shared: Annotated[bool, typer.Option("--shared", help="Take the lock for reading.")] = False,
    lease: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help="How long the hold outlives a machine that dies.",
            show_default="30s",
        ),
    ] = None,
    grace: Annotated[
        str,
        typer.Option(metavar="DURATION", help="The most time between SIGTERM and SIGKILL."),
    ] = "5s",
    url: Url = None,
    config: Config = None,
    namespace: Namespace = None,
) -> None:
    """Run a command while holding a lock, as flock does, but across machines.

    The command finds the fencing token in $LATCHWORK_FENCING_TOKEN.
    It is stopped if the lock is lost.
    The exit status is its own, or 75 if the lock is busy, or 76 if it was lost.

    Example: latchwork run backup --wait 0 -- ./backup.sh
    """
    if shared and permits is not None:
        raise typer.BadParameter("a semaphore has no readers", param_hint="--shared")
    logging.getLogger("latchwork").setLevel(logging.ERROR)  # The outcome gets one line, below.
    try:
        with open_client(url, config, namespace) as client:
            guard: Lock | Semaphore
            if permits is None:
                lock = client.rwlock(name, wait=wait, lease=lease, on_lost="ignore")
                guard = lock.read if shared else lock.write
            else:
                guard = client.semaphore(name, permits, wait=wait, lease=lease, on_lost="ignore")
            seconds = to_lease(lease or client.settings.kinds[guard.KIND].lease)
            with Watchdog(to_seconds(grace, "grace"), seconds) as watchdog:
                if split_url(client.settings.url or "")[0] == "local":
                    from latchwork.backends.native.local import LocalDialer

                    LocalDialer.lives_as = watchdog.pid
                status = _hold_and_run(guard, command, watchdog)
    except Busy as error:
        status = _complain(error, os.EX_TEMPFAIL)
    except Unavailable as error:
        status = _complain(error, os.EX_UNAVAILABLE)
    except LatchworkError as error:
        status = _complain(error, os.EX_CONFIG)
    except ValueError as error:
        status = _complain(error, os.EX_USAGE)
    raise typer.Exit(status)


def _hold_and_run(guard: Lock | Semaphore, command: list[str], watchdog: Watchdog) -> int:
    job = Job(command, watchdog)
    with guard as hold:
        try:
            job.start(_environment(hold), hold)
        except OSError as error:
            status = _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_EXECUTE
            return _complain(f"cannot run {command[0]!r}: {error.strerror}", status)
        try:
            return job.watch(hold)
        except LostWhileRunning as loss:
            return _complain(f"{loss}; the command was stopped", EXIT_LOST)


def _environment(hold: Hold) -> dict[str, str]:
    return {**os.environ, "LATCHWORK_FENCING_TOKEN": str(hold.token)}


def _complain(cause: object, status: int) -> int:
    warn(str(cause))
    return status
