"""For Celery: a task class with guards that put a refused task back, and unique tasks.

A unique task's claim is a lock. While the message waits, the hold is detached and its ticket
travels in a header. The worker resumes it, so from then on it is renewed, and dies with the worker.
"""

import contextlib
import datetime
import functools
import hashlib
import inspect
import logging
import random
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Final, Literal

import msgspec

import latchwork as lw
from latchwork.durations import LONGEST_SECONDS, to_lease
from latchwork.extras import needing_extra
from latchwork.primitives.base.primitive import check_choice, check_text
from latchwork.primitives.guarding.guard import Guard
from latchwork.primitives.guarding.templates import Arguments, Keywords, Name, Namer, compile_name

with needing_extra("celery", "this integration"):
    from celery import Task, signals, states
    from celery.exceptions import Reject, Retry
    from celery.result import EagerResult
    from celery.utils.time import maybe_iso8601, maybe_make_aware

__all__ = ["GuardedTask"]

_TICKET: Final = "latchwork_ticket"
_DEFERRALS: Final = "latchwork_deferrals"
# Brokers deliver a message again if a worker has sat on its countdown for long.
_LONGEST_DEFERRAL_SECONDS: Final = 300
_WIDEST_SPREAD_SECONDS: Final = 30

_log = logging.getLogger("latchwork")
_jitter = random.SystemRandom()  # Forked workers would all draw the same numbers from a seed.

if TYPE_CHECKING:
    _Task = Task[Any, Any]
else:
    _Task = Task


class _Attempt:
    """One delivery of a task to a worker."""

    def __init__(self, task_name: str, task_id: str) -> None:
        self.delivery = (task_name, task_id)
        self.name: str | None = None
        self.claim: lw.Hold | None = None
        self.has_started = False

    def release(self) -> None:
        claim, self.claim = self.claim, None
        if claim is not None:
            with contextlib.suppress(lw.LatchworkError):  # The release goes on in the background.
                claim.release()


_attempt: ContextVar[_Attempt | None] = ContextVar("latchwork-attempt", default=None)


class GuardedTask(_Task):
    """Use it as a task's `base`, and give these attributes as options of the task."""

    guards: Guard[Any] | Sequence[Guard[Any]] = ()
    """Entered in order around each run. If one refuses, the task is put back for later."""
    unique: bool | Name = False
    """Drop a call while an equal one is pending: by all arguments, or by this name."""
    unique_for: lw.Duration = "1h"
    """How long a message may wait for a worker, once it is due, and still keep others out."""
    unique_until: Literal["finished", "started"] = "finished"

    def __init__(self) -> None:
        super().__init__()
        # A mistake is found when the task is defined. But `task_annotations` are still to come.
        self._guarded, self._namer  # noqa: B018
        del self._guarded, self._namer

    def apply_async(
        self,
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
        task_id: str | None = None,
        producer: Any = None,
        link: Any = None,
        *more: Any,
        **options: Any,
    ) -> Any:
        """A duplicate is not sent. Its result has the state REJECTED, and no id."""
        ticket = None
        if self._namer is not None:
            # In a retry, a chain or a group, others count on this very message.
            must_be_sent = bool(task_id or link)
            name = self._namer(tuple(args or ()), kwargs or {})
            try:
                ticket = self._ticket_for(name, task_id, self._claim_seconds(options))
            except (lw.Unavailable, lw.LockLost):
                if not must_be_sent:
                    raise
            if ticket is not None:
                options["headers"] = {**(options.get("headers") or {}), _TICKET: ticket}
            elif not must_be_sent:
                _log.info("%s was not sent, since an equal task is pending", self.name)
                return EagerResult(None, None, states.REJECTED)  # type: ignore[arg-type]
        try:
            send: Any = super().apply_async
            return send(args, kwargs, task_id, producer, link, *more, **options)
        except BaseException:
            _release_ticket(ticket)
            raise

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        request: Any = self.request
        if request.called_directly or self._attempt_at(request.id):
            return self._guarded(*args, **kwargs)
        attempt = _Attempt(self.name, request.id)
        token = _attempt.set(attempt)
        try:
            if self._namer is not None:
                attempt.name = self._namer(args, kwargs)
                attempt.claim = self._claim(attempt.name, _header(request, _TICKET))
            return self._guarded(*args, **kwargs)
        except (lw.Busy, lw.RateLimited, lw.Unavailable) as refusal:
            if attempt.has_started or request.is_eager:
                raise
            raise self._defer(request, refusal) from None
        finally:
            _attempt.reset(token)
            attempt.release()

    @functools.cached_property
    def _guarded(self) -> Callable[..., Any]:
        """The guards stand outside `autoretry_for`, which would count a refusal as a failure."""
        call = super().__call__

        @functools.wraps(self.run)
        def start(*args: Any, **kwargs: Any) -> Any:
            if attempt := self._attempt_at(self.request.id):
                attempt.has_started = True
                if self.unique_until == "started":
                    attempt.release()
            return call(*args, **kwargs)

        guarded: Callable[..., Any] = start
        guards = self.guards if isinstance(self.guards, list | tuple) else [self.guards]
        for guard in reversed(guards):
            if not isinstance(guard, Guard):
                raise TypeError(f"guards takes a lock, semaphore or limit, not {guard!r:.60}")
            # Waiting would take up a worker, so it is done only if the guard itself says so.
            guarded = guard._changed({"wait": guard._wait or 0})(guarded)
        return guarded

    @functools.cached_property
    def _namer(self) -> Namer | None:
        to_lease(self.unique_for, "unique_for")
        check_choice(self.unique_until, "unique_until", "finished", "started")
        unique = inspect.getattr_static(self, "unique")  # Or a function would become a method.
        if unique is True:
            return functools.partial(_digest, inspect.signature(self.run))
        if unique is False or unique is None:
            return None
        return compile_name(unique if callable(unique) else check_text(unique, "unique"), self.run)

    def _attempt_at(self, task_id: str | None) -> _Attempt | None:
        attempt = _attempt.get()
        return attempt if attempt and attempt.delivery == (self.name, task_id) else None

    def _lock(self, name: str) -> lw.Lock:
        # Once the task runs, failing it would do nothing to keep duplicates out.
        return lw.lock(name, scene=f"celery:{self.name}", on_lost="ignore")

    def _claim(self, name: str, ticket: str | None) -> lw.Hold:
        """The ticket is spent if this is a second delivery, and absent after `send_task`."""
        if ticket is not None:
            with contextlib.suppress(lw.NotHeld, ValueError):
                return lw.resume(ticket, on_lost="ignore")
        return self._lock(name).acquire(wait=0)

    def _ticket_for(self, name: str, task_id: str | None, seconds: float) -> str | None:
        attempt, claim = self._attempt_at(task_id), None
        if attempt and attempt.name == name and attempt.claim and not attempt.claim.lost:
            claim, attempt.claim = attempt.claim, None  # A retry takes it along, with no gap.
        claim = claim or self._lock(name).try_acquire()
        return None if claim is None else claim.detach(seconds)

    def _claim_seconds(self, options: Mapping[str, Any]) -> float:
        due_in = _seconds_until(options.get("countdown") or options.get("eta") or 0)
        seconds = min(max(0, due_in) + to_lease(self.unique_for), LONGEST_SECONDS)
        if (expires := options.get("expires", self.expires)) is not None:
            seconds = min(seconds, max(1, _seconds_until(expires)))
        return seconds

    def _defer(self, request: Any, refusal: lw.LatchworkError) -> Exception:
        """What `retry` does, but with the count of retries left as it is."""
        deferrals = int(_header(request, _DEFERRALS) or 0)
        earliest = refusal.decision.retry_after if isinstance(refusal, lw.RateLimited) else 0.1
        # Ever wider, or a long backlog would all come back at once, again and again.
        spread = min(0.25 * 1.5 ** min(deferrals, 20), _WIDEST_SPREAD_SECONDS)
        seconds = min(earliest, _LONGEST_DEFERRAL_SECONDS) + _jitter.uniform(0, spread)
        if isinstance(refusal, lw.Unavailable):
            _log.warning("%s[%s] is put back: %s", self.name, request.id, refusal)
        again: Any = self.signature_from_request(request, countdown=seconds)
        again.set(headers={**(again.options.get("headers") or {}), _DEFERRALS: deferrals + 1})
        try:
            again.apply_async()
        except Exception as error:
            return Reject(error, requeue=True)
        return Retry(f"Put back for {seconds:.1f}s: {refusal}", refusal, seconds, sig=again)  # type: ignore[arg-type]


def _header(request: Any, name: str) -> Any:
    return (request.headers or {}).get(name) or getattr(request, name, None)


def _seconds_until(when: float | str | datetime.datetime) -> float:
    if not isinstance(when, str | datetime.datetime):
        return when
    moment: Any = maybe_iso8601(when)
    return (maybe_make_aware(moment) - datetime.datetime.now(datetime.UTC)).total_seconds()


def _digest(signature: inspect.Signature, args: Arguments, kwargs: Keywords) -> str:
    """The same whether an argument is given by position, by name or not at all."""
    call = signature.bind(*args, **kwargs)
    call.apply_defaults()
    text = msgspec.json.encode(call.arguments, order="deterministic", enc_hook=_fields_of)
    return hashlib.sha256(text).hexdigest()[:32]


def _fields_of(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, str):  # Such as Django's SafeString.
        return str.__str__(value)
    raise TypeError(
        f"unique=True cannot compare a {type(value).__name__}; name the arguments that count, "
        'as in unique="{account_id}"'
    )


def _release_ticket(ticket: str | None) -> None:
    """If it cannot be done, the claim runs out."""
    if ticket is not None:
        with contextlib.suppress(lw.LatchworkError, ValueError):
            lw.release(ticket)


# The rest runs in the worker's main process, for messages that never reach `__call__`.

_scheduled: "weakref.WeakValueDictionary[str, Any]" = weakref.WeakValueDictionary()


@signals.task_revoked.connect
def _free_discarded(request: Any, **_: Any) -> None:
    _release_ticket(_header(request, _TICKET))


@signals.task_received.connect
def _note_received(request: Any, **_: Any) -> None:
    if request.request_dict.get(_TICKET):
        _scheduled[request.id] = request


@signals.worker_ready.connect
def _watch_revocations(sender: Any, **_: Any) -> None:
    """Celery itself would not look at a revoked message until its turn came."""
    from celery.worker.state import revoked

    def free_revoked() -> None:
        for task_id, request in list(_scheduled.items()) if revoked else ():
            if task_id in revoked:
                del _scheduled[task_id]
                _release_ticket(request.request_dict[_TICKET])

    sender.timer.call_repeatedly(1, free_revoked)
