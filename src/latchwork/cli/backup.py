"""`latchwork backup` and `latchwork restore`.

A backup is one line that names its format, and then a stream of rows as in `server/blocks.py`.
"""

import contextlib
import functools
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Final

import typer

from latchwork.backends import split_url
from latchwork.backends.base import LinkError
from latchwork.backends.local import LocalDialer
from latchwork.backends.sockets.link import Dialer, Link
from latchwork.backends.wire import WireDialer
from latchwork.errors import ConfigError, LimitExceeded, OutcomeUnknown, Unauthorized, Unavailable
from latchwork.protocol import frames
from latchwork.protocol.ids import RequestIds
from latchwork.protocol.replies import DENIED, FULL, NO, Reply
from latchwork.server.blocks import PIECE_BYTES, DamagedStream, StreamReader
from latchwork.settings import load_settings

_FORMAT_NAME: Final = b"Latchwork backup, format "
_FIRST_LINE: Final = _FORMAT_NAME + b"1\n"
_STEP_SECONDS: Final = 300  # One step may commit the whole state.

Url = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="The server's.", show_default="$LATCHWORK_URL"),
]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A file of settings.")]


def backup(file: Path, url: Url = None, config: Config = None) -> None:
    """Save the state of a running server or cluster, as of one moment."""
    reader, count = StreamReader(), 0
    with (
        _explaining(file),
        _connect(url, config) as take_step,
        # Beside the file, which is replaced only by a backup that is whole.
        tempfile.TemporaryDirectory(dir=file.parent, prefix=".latchwork-") as scratch,
    ):
        (draft := Path(scratch, "backup")).touch(0o600)
        with draft.open("wb") as output:
            output.write(_FIRST_LINE)
            is_last = 0
            while not is_last:
                reply = take_step(action=frames.FETCH)
                count += len(reader.feed(reply.values[0]))
                output.write(reply.values[0])
                is_last = reply.number
            reader.finish()
            output.flush()
            os.fsync(output.fileno())
        if file.exists() and not file.is_file():
            raise ConfigError(f"{file} is there already, and is not a plain file")
        draft.replace(file)
    typer.echo(f"Saved {count:,} rows to {file}")


def restore(
    file: Path,
    url: Url = None,
    config: Config = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace what the server has, live holds included.")
    ] = False,
) -> None:
    """Put a backup into a running server or cluster: all of it, or nothing."""
    with _explaining(file), file.open("rb") as source:
        if (first_line := source.readline(64)) != _FIRST_LINE:
            if first_line.startswith(_FORMAT_NAME):
                raise ConfigError(f"{file} is from a newer release; upgrade Latchwork")
            raise ConfigError(f"{file} is not a Latchwork backup")
        reader = StreamReader()
        with _connect(url, config) as take_step:
            while piece := source.read(PIECE_BYTES):
                reader.feed(piece)
                take_step(action=frames.UPLOAD, piece=piece)
            reader.finish()
            reply = take_step(action=frames.RESTORE_BY_FORCE if force else frames.RESTORE)
    if reply.status == NO:
        raise ConfigError(
            f"the server has {reply.number:,} names in use, and nothing was restored; "
            "--force replaces them"
        )
    typer.echo(f"Restored {reply.number:,} names from {file}")


@contextlib.contextmanager
def _explaining(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"cannot use {file}: {error.strerror}") from None
    except DamagedStream as error:
        raise ConfigError(f"the backup {file} is damaged: {error}") from None


@contextlib.contextmanager
def _connect(url: str | None, config: Path | None) -> Iterator[Callable[..., Reply]]:
    settings, inbox = load_settings({"url": url, "config": config}), RequestIds().inbox
    scheme, rest = split_url(settings.url) if settings.url else ("", "")
    dialer: Dialer
    if scheme == "local":
        dialer = LocalDialer(rest, inbox)
    elif scheme.startswith("latchwork"):
        dialer = WireDialer(scheme, rest, settings, inbox)
    else:
        raise ConfigError("give the --url of a server: latchwork://HOST:9410 or local://")
    deadline = time.monotonic() + settings.io_timeout
    while True:
        try:
            link = dialer.dial(settings.attempt_timeout)
            break
        except LinkError as error:
            if time.monotonic() > deadline:
                raise Unavailable(f"no answer from {dialer.name} ({error})") from None
            time.sleep(0.1)
    with contextlib.closing(link):
        yield functools.partial(_take_step, link)


def _take_step(link: Link, action: int, piece: bytes = b"") -> Reply:
    request = frames.pack(backup={"action": action, "piece": piece})
    try:
        [reply] = link.exchange(request, 1, _STEP_SECONDS)
    except LinkError as error:
        if action in (frames.FETCH, frames.UPLOAD):
            raise Unavailable(f"the server went away, and nothing was changed ({error})") from None
        raise OutcomeUnknown(
            f"the server went away ({error}); the backup was restored whole or not at all"
        ) from None
    if reply.status > NO:
        kind = {FULL: LimitExceeded, DENIED: Unauthorized}.get(reply.status, ConfigError)
        raise kind(f"the server refused the backup: {reply.values[0].decode(errors='replace')}")
    return reply
