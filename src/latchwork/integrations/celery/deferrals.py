"""Puts a task that a guard has refused back on the broker, for later."""

import logging
import random
from typing import Any, Final

from celery.exceptions import Retry, SoftTimeLimitExceeded
from kombu import pools

import latchwork as lw
from latchwork.integrations.celery.messages import DEFERRALS, SERIALIZER, header

# Brokers deliver a message again if a worker has sat on its countdown for long.
_LONGEST_DEFERRAL_SECONDS: Final = 300
_WIDEST_SPREAD_SECONDS: Final = 30

_log = logging.getLogger("latchwork")
_jitter = random.SystemRandom()  # Forked workers would all draw the same numbers from a seed.


def put_back(task: Any, request: Any, refusal: lw.LatchworkError) -> Exception:
    """What `retry` does, but with the count of retries left as it is.

    It raises `Retry` once the message is sent, and else gives the reason why it was not.
    """
    deferrals = int(header(request, DEFERRALS) or 0)
    earliest = refusal.decision.retry_after if isinstance(refusal, lw.RateLimited) else 0.1
    # Ever wider, or a long backlog would all come back at once, again and again.
    spread = min(0.25 * 1.5 ** min(deferrals, 20), _WIDEST_SPREAD_SECONDS)
    seconds = min(earliest, _LONGEST_DEFERRAL_SECONDS) + _jitter.uniform(0, spread)
    again = task.signature_from_request(request, countdown=seconds)
    again.set(headers={**(again.options.get("headers") or {}), DEFERRALS: deferrals + 1})
    if serializer := header(request, SERIALIZER):  # Another might change the arguments.
        again.set(serializer=serializer)
    try:
        _publish_confirmed(task.app, again)
    except SoftTimeLimitExceeded:
        raise
    except Exception as error:
        return error
    if not isinstance(refusal, lw.Busy | lw.RateLimited):
        _log.warning("%s[%s] is put back: %s", task.name, request.id, refusal)
    message = f"Put back for {seconds:.1f}s: {refusal}"
    raise Retry(message, refusal, seconds, sig=again) from None  # type: ignore[arg-type]


def _publish_confirmed(app: Any, signature: Any) -> None:
    """Unless asked to confirm, RabbitMQ does not say that it has dropped a message."""
    connection = app.connection_for_write(transport_options={"confirm_publish": True})
    if connection.transport.driver_type != "amqp":
        signature.apply_async()
        return
    with pools.producers[connection].acquire(block=True) as producer:
        signature.apply_async(producer=producer)
