"""What the headers of tasks' messages carry for us."""

import contextlib
from typing import Any, Final

import latchwork as lw

TICKET: Final = "latchwork_ticket"
"""For the detached hold that is a unique task's claim."""
NAME: Final = "latchwork_name"
"""Of that claim. The worker may not be able to work it out, since serializers change arguments."""
DEFERRALS: Final = "latchwork_deferrals"
SERIALIZER: Final = "latchwork_serializer"
"""The worker notes it on arrival, since Celery does not tell the task."""


def header(request: Any, name: str) -> Any:
    return (request.headers or {}).get(name) or getattr(request, name, None)


def release_ticket(ticket: str | None) -> None:
    """If it cannot be done, the claim runs out."""
    if ticket is not None:
        with contextlib.suppress(lw.LatchworkError, ValueError):
            lw.release(ticket)
