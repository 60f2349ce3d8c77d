"""Tasks' messages: what their headers carry for us, and sending one that must not be lost."""

import contextlib
from typing import Any, Final

from kombu import pools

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


def publish_confirmed(app: Any, signature: Any) -> None:
    """Unless asked to confirm, RabbitMQ does not say that it has dropped a message."""
    connection = app.connection_for_write(transport_options={"confirm_publish": True})
    if connection.transport.driver_type != "amqp":
        signature.apply_async()
        return
    with pools.producers[connection].acquire(block=True) as producer:
        signature.apply_async(producer=producer)
