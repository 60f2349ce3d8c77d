"""What a worker knows of the task that it is running: its arguments, and its claim."""

import contextlib

import latchwork as lw
from latchwork.guards.arguments import Arguments, Keywords


class TaskAttempt:
    """One delivery of a task to a worker."""

    def __init__(self, task_name: str, task_id: str, args: Arguments, kwargs: Keywords) -> None:
        self.delivery = (task_name, task_id)
        self.args, self.kwargs = args, kwargs
        self.name: str | None = None
        self.claim: lw.Hold | None = None
        self.has_started = False

    def has_arguments(self, args: Arguments, kwargs: Keywords) -> bool:
        """The very same objects, as in a retry. Not every type can be compared with `==`."""
        ours, theirs = (
            {place: id(value) for place, value in (*enumerate(by_position), *by_name.items())}
            for by_position, by_name in ((self.args, self.kwargs), (args, kwargs))
        )
        return ours == theirs

    @property
    def has_claim(self) -> bool:
        return self.claim is not None and not self.claim.lost

    def release(self) -> None:
        claim, self.claim = self.claim, None
        if claim is not None:
            with contextlib.suppress(lw.LatchworkError):  # The release goes on in the background.
                claim.release()
