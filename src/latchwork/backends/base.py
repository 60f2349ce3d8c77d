"""What the runtime needs of a backend."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Final, Protocol, TypeAlias, runtime_checkable

from latchwork.protocol.commands import Command
from latchwork.protocol.replies import Reply

BRIDGE_MARK: Final = "<redis-py>"
"""On Redis, a lock's key that starts with this stands for the key of a redis-py `Lock`."""


class LinkError(Exception):
    """One attempt had no answer. Unless `sent` is false, the command may have been applied."""

    def __init__(self, cause: str, sent: bool = True) -> None:
        super().__init__(cause)
        self.sent = sent


OnWakeups: TypeAlias = Callable[[Sequence[str] | None], None]
"""Gets the ids of the waiters to wake, or None when a connection has broken or been made: wake-ups
may then have been missed, and holds lost."""


class Backend(Protocol):
    """Each call is one attempt, and fails with `LinkError`. Resending is the runtime's job."""

    name: str
    """For messages. It holds no secret."""

    def call(self, command: Command, timeout: float) -> Reply:
        """Block on the calling thread."""

    def submit(self, command: Command, timeout: float) -> Awaitable[Reply]:
        """From within an event loop."""

    def call_all(
        self, commands: Sequence[Command], timeout: float, is_urgent: bool = False
    ) -> list[Reply]:
        """Block for a batch. An urgent one, such as of renewals, queues behind no user's call.

        A failure counts as `sent` if any of the commands was.
        """

    def listen(self, on_wakeups: OnWakeups) -> None:
        """Start passing on wake-ups, from any thread. Called once, and must not block."""

    def close(self) -> None:
        """Drop connections. A later call still works, but keeps none open."""

    def detach_after_fork(self) -> None:
        """In a forked child: let go of the parent's connections without disturbing them."""


@runtime_checkable
class Sharded(Protocol):
    """A backend whose keys are spread over servers that fail one by one."""

    def route(self, key: str) -> Hashable:
        """Which server is taken to have the key. This does no I/O."""


@runtime_checkable
class Exposed(Protocol):
    """A backend in which others can delete a hold, with no wake-up and no broken connection."""

    drops_holds_silently: bool


def router(backend: Backend) -> Callable[[str], Hashable]:
    """Gives the server that has a key, which is None where there is only one."""
    return backend.route if isinstance(backend, Sharded) else lambda key: None
