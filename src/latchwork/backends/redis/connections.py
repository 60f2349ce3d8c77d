"""redis-py's connections, for logging in and for questions that are not commands of ours."""

import collections
import contextlib
import functools
import queue
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from latchwork.backends.base import LinkError
from latchwork.backends.redis.target import Login
from latchwork.errors import ConfigError, LatchworkError, Unauthorized
from latchwork.protocol.addresses import Address

T = TypeVar("T")


class Conversation:
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def ask(self, *words: object) -> Any:
        self._connection.send_command(*words)
        return self._connection.read_response()

    def ask_all(self, questions: Sequence[Sequence[object]]) -> list[Any]:
        """In one round trip. An error stands in the place of its answer."""
        self._connection.send_packed_command(self._connection.pack_commands(questions))
        answers = []
        for _ in questions:
            try:
                answers.append(self._connection.read_response())
            except redis.ResponseError as error:
                if str(error).startswith("BUSY"):
                    raise
                answers.append(error)
        return answers

    def take_socket(self) -> socket.socket:
        sock: socket.socket = self._connection._sock  # noqa: SLF001 - redis-py has no accessor.
        self._connection._sock = None  # noqa: SLF001 - Or redis-py would shut it down when collected.
        return sock


@contextlib.contextmanager
def converse(name: str, address: Address, login: Login, timeout: float) -> Iterator[Conversation]:
    """Whatever redis-py raises in the block comes out as an error of ours."""
    connection = _prepare(address, login, timeout)
    try:
        connection.connect()
        yield Conversation(connection)
        return
    except (redis.RedisError, OSError) as error:
        failure = _translate(name, error)
    finally:
        connection.disconnect()
    raise failure  # Out here it has no context, which might quote a password.


def run_aside(name: str, task: Callable[[], object]) -> None:
    """On a thread. Where none is to be had, as in an `atexit` handler, the caller does it."""
    try:
        threading.Thread(target=task, name=name, daemon=True).start()
    except RuntimeError:
        task()


def canvass(
    addresses: Iterable[Address], ask: Callable[[Address], T], timeout: float, stagger: float
) -> Iterator[tuple[Address, T | LinkError | LatchworkError]]:
    """Ask one server after another, and give the outcomes as they come.

    The next is asked after `stagger` at the latest, so one that is silent costs little.
    """
    outcomes: queue.SimpleQueue[tuple[Address, T | LinkError | LatchworkError]]
    outcomes, unasked = queue.SimpleQueue(), collections.deque(addresses)

    def put_to(address: Address) -> None:
        try:
            outcomes.put((address, ask(address)))
        except (LinkError, LatchworkError) as error:
            outcomes.put((address, error))

    ends_at, missing = time.monotonic() + timeout, len(unasked)
    while missing and (left := ends_at - time.monotonic()) > 0:
        if unasked:
            run_aside("latchwork-discovery", functools.partial(put_to, unasked.popleft()))
        try:
            outcome = outcomes.get(timeout=min(left, stagger) if unasked else left)
        except queue.Empty:
            continue
        missing -= 1
        yield outcome


def first_answer(
    addresses: Iterable[Address], ask: Callable[[Address], T], timeout: float
) -> tuple[Address, T]:
    """If none answers, a refusal is raised rather than a failure to connect."""
    failure: Exception = LinkError("timed out", sent=False)
    for address, outcome in canvass(addresses, ask, timeout, stagger=min(0.1, timeout / 8)):
        if not isinstance(outcome, LinkError | LatchworkError):
            return address, outcome
        if isinstance(failure, LinkError):
            failure = outcome
    raise failure


def as_table(answer: Any) -> dict[str, Any]:
    """Of an answer that has names and values in turn. An error gives an empty one."""
    if not isinstance(answer, list):
        return {}
    words = [word.decode(errors="replace") if isinstance(word, bytes) else word for word in answer]
    return dict(zip(words[::2], words[1::2], strict=False))


def read_info(answer: Any) -> dict[str, str]:
    """Of what INFO answers. An error gives an empty one."""
    lines = answer.decode(errors="replace").splitlines() if isinstance(answer, bytes) else []
    return dict(line.split(":", 1) for line in lines if ":" in line)


def read_replicas(info: dict[str, str]) -> list[dict[str, str]]:
    """What a primary's INFO says of each."""
    return [
        dict(pair.partition("=")[::2] for pair in text.split(","))
        for name, text in info.items()
        if name.removeprefix("slave").isdigit()
    ]


def _prepare(address: Address, login: Login, timeout: float) -> Any:
    options = {
        name: value
        for name, value in login.options.items()
        if login.is_tls or not name.startswith("ssl_")
    }
    kind: Any = redis.SSLConnection if login.is_tls else redis.Connection
    if isinstance(address, str):
        kind = redis.UnixDomainSocketConnection
        options = {n: v for n, v in options.items() if not n.startswith("socket_keepalive")}
        options["path"] = address
    else:
        options = {"socket_keepalive": True, **options, "host": address[0], "port": address[1]}
    try:
        return kind(
            **options,
            protocol=2,
            retry=Retry(NoBackoff(), 0),
            socket_timeout=timeout,
            socket_connect_timeout=timeout,
        )
    except (TypeError, ValueError, redis.RedisError) as error:
        raise ConfigError(f"an option of the Redis connection is not usable: {error}") from None


def _translate(name: str, error: Exception) -> Exception:
    # A server that does not know a command quotes its arguments, those of AUTH too.
    text = str(error).partition(", with args beginning with")[0]
    if isinstance(error, redis.AuthenticationError | redis.exceptions.NoPermissionError):
        return Unauthorized(f"{name} refused us: {text}")
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return ConfigError(f"{name} has a certificate that we cannot trust (see tls_ca): {text}")
    if isinstance(error, redis.ResponseError) and not text.startswith("BUSY"):
        return ConfigError(f"{name} cannot be used: {text}")
    return LinkError(text, sent=False)
