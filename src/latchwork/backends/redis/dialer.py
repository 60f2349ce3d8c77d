"""Connects to one primary. redis-py logs in, and we look the server over and take the socket."""

import contextlib
import functools
import math
import time
import weakref
from collections.abc import Mapping
from typing import Any, Final

import redis

from latchwork.backends.base import LinkError
from latchwork.backends.redis import fitness
from latchwork.backends.redis.admission import Admission
from latchwork.backends.redis.answers import as_table, read_info
from latchwork.backends.redis.clearance import Clearance, Overseers
from latchwork.backends.redis.codec import INFO, RedisCodec, Review
from latchwork.backends.redis.confirming import ConfirmingCodec
from latchwork.backends.redis.connections import Conversation, converse
from latchwork.backends.redis.durability import Durability, has_been_paired
from latchwork.backends.redis.grace import RedisGrace, promotion_of
from latchwork.backends.redis.replicas import ReplicaCensus, Replicas
from latchwork.backends.redis.scripts import WAKEUP_CHANNEL, Script, all_scripts, scripts_for
from latchwork.backends.redis.target import Target
from latchwork.backends.transport.link import Link
from latchwork.common.clock import start_thread
from latchwork.errors import ConfigError, LatchworkError, Unauthorized
from latchwork.protocol.addresses import Address, format_address
from latchwork.settings import Settings

_CONFIRM_SECONDS: Final = 0.5
# Where INFO does not list replicas, they are counted by waiting for more than there can be.
_ROLL_CALL: Final = ("WAIT", 1000, 100)
_ROLL_CALL_EVERY_SECONDS: Final = 1.0
# The sentinels replace a primary without telling it, in a few tenths of a second.
_REVIEW_SECONDS: Final = {"single": 1.0, "cluster": 0.5, "sentinel": 0.1}


class RedisDialer:
    def __init__(
        self,
        target: Target,
        address: Address,
        settings: Settings,
        overseers: Overseers | None = None,
        expected_replicas: int = 0,
    ) -> None:
        self.name = f"Redis at {format_address(address)}"
        self.address = address
        self._in_cluster = target.shape == "cluster"
        self._review_seconds = _REVIEW_SECONDS[target.shape]
        self._login = target.login
        self._settings = settings
        clearance = None
        if overseers:
            clearance = Clearance(overseers, settings.attempt_timeout, self._is_connected)
        self._replicas = Replicas(self.name, clearance, expected_replicas)
        self._durability = Durability(self.name, settings)
        self._grace = RedisGrace(fitness.probe_key(settings), self._in_cluster)
        self._admission = Admission(self._durability, self._grace, clearance)
        self._is_known_paired = expected_replicas > 0
        self._links: weakref.WeakSet[Link] = weakref.WeakSet()
        self._is_known = False
        self._has_info = self._lists_replicas = True
        self._roll_call_at = math.inf

    def dial(self, timeout: float, wakeups_for: str | None = None) -> Link:
        if not self._is_known:
            with converse(self.name, self.address, self._login, timeout) as talk:
                self._check_role(as_table(talk.try_asking("HELLO", 2)))
                fitness.check_rights(self.name, talk, self._settings, self._in_cluster)
        with converse(self.name, self.address, self._login, timeout) as talk:
            questions: list[tuple[object, ...]] = [("HELLO", 2), (*INFO, "server")]
            questions += [("CLUSTER", "MYID")] * self._in_cluster
            hello, answer, *node = talk.ask_all(questions)
            info = read_info(answer)
            self._check_role(as_table(hello) | info)
            if self._settings.eviction != "allow":
                fitness.check_eviction(self.name, talk, info)
            self._is_known, self._has_info = True, bool(info)
            # A cluster shows what is published on one node to all, and we may listen to several.
            channel = WAKEUP_CHANNEL + "".join(f"{i.decode()}:" for i in node if type(i) is bytes)
            if wakeups_for:
                talk.ask("SUBSCRIBE", channel + wakeups_for)
                link = Link(talk.take_socket(), RedisCodec(all_scripts()))
            else:
                link = self._link_for_commands(talk, channel, info, timeout)
        self._links.add(link)
        return link

    def hang_up(self) -> None:
        """Break all connections, so that nobody goes on waiting for a server that is replaced."""
        for link in list(self._links):
            link.interrupt()

    def _is_connected(self) -> bool:
        return any(link.sock.fileno() >= 0 for link in list(self._links))

    def _check_role(self, found: Mapping[str, Any]) -> None:
        if found.get("mode") == "sentinel":
            raise ConfigError(f"{self.name} is a sentinel: use redis+sentinel://HOST:PORT/NAME")
        if found.get("role", "master") != "master":
            raise LinkError("it is a replica, and not the primary", sent=False)

    def _link_for_commands(
        self, talk: Conversation, channel: str, info: dict[str, str], timeout: float
    ) -> Link:
        census = ReplicaCensus.of_info(info)
        self._lists_replicas = census is not None
        self._grace.learn(talk, info)
        replicas = self._count_replicas(talk, census, timeout)
        self._is_known_paired |= replicas > 0 and census is None  # There is no other trace of it.
        is_paired = replicas > 0 or self._is_known_paired or has_been_paired(talk, info)
        self._durability.learn(talk, info, is_paired)
        scripts = scripts_for(channel, replicas > 0)
        load_scripts(talk, scripts)
        joins = census.joins if census else 0
        judge = functools.partial(self._judge, replicas, joins, promotion_of(info))
        review = Review(self._review_seconds, self._wants_info, judge, self._admission)
        if not replicas:
            return Link(talk.take_socket(), RedisCodec(scripts, review, self._in_cluster))
        self._wait(talk, ("WAIT", 0, 0))
        timeout_seconds = min(_CONFIRM_SECONDS, self._settings.attempt_timeout / 2)
        codec = ConfirmingCodec(
            scripts, review, self._in_cluster, replicas, timeout_seconds, self._replicas.note
        )
        return Link(talk.take_socket(), codec, takes_turns=True)

    def _count_replicas(
        self, talk: Conversation, census: ReplicaCensus | None, timeout: float
    ) -> int:
        if self._settings.replicas is not None:
            return self._settings.replicas
        if census:
            return self._replicas.settle(census, timeout)
        if self._replicas.is_settled:
            self._roll_call_at = min(self._roll_call_at, _next_roll_call())
            return self._replicas.needed or 0
        self._roll_call_at = _next_roll_call()
        return self._replicas.settle(ReplicaCensus.of_count(self._wait(talk, _ROLL_CALL)), timeout)

    def _wants_info(self) -> bool:
        if not self._lists_replicas and time.monotonic() > self._roll_call_at:
            self._roll_call_at = _next_roll_call()
            start_thread("latchwork-replicas", self._call_roll_again)
        return self._has_info

    def _judge(self, replicas: int, joins: int, promotion: str, answer: bytes) -> None:
        """For a connection that waits for `replicas`, and was made after that many `joins`."""
        info = read_info(answer)
        if info.get("role", "master") != "master":
            raise LinkError("it has become a replica", sent=True)
        if promotion_of(info) not in (promotion, ""):
            raise LinkError("it has been a replica meanwhile", sent=True)
        census = ReplicaCensus.of_info(info)
        self._durability.review(info, has_replica=bool(census and census.replicas))
        if census and self._settings.replicas is None:
            if census.joins != joins or self._replicas.have_outgrown(replicas, census):
                raise LinkError("a replica has joined it", sent=True)
            self._replicas.review(census)

    def _call_roll_again(self) -> None:
        timeout = self._settings.attempt_timeout
        with contextlib.suppress(LinkError, LatchworkError):  # The calls will find out.
            with converse(self.name, self.address, self._login, timeout) as talk:
                census = ReplicaCensus.of_count(self._wait(talk, _ROLL_CALL))
            if self._replicas.have_outgrown(self._replicas.needed or 0, census):
                self._replicas.settle(census, timeout)
                self.hang_up()

    def _wait(self, talk: Conversation, question: tuple[object, ...]) -> int:
        answer = talk.try_asking(*question)
        if isinstance(answer, int):
            return answer
        cure = "or do without confirmation by replicas with replicas=0, as a setting or in the URL"
        if isinstance(answer, redis.exceptions.NoPermissionError):
            raise Unauthorized(f"{self.name} denies our user WAIT: grant +wait, {cure}")
        if "unknown command" in str(answer):
            raise ConfigError(f"{self.name} has no WAIT: turn it on, {cure}")
        raise LinkError(str(answer), sent=False)


def _next_roll_call() -> float:
    return time.monotonic() + _ROLL_CALL_EVERY_SECONDS


def load_scripts(talk: Conversation, scripts: Mapping[str, Script]) -> None:
    known = talk.ask("SCRIPT", "EXISTS", *(script.sha for script in scripts.values()))
    missing = [script for script, has in zip(scripts.values(), known, strict=True) if not has]
    for answer in talk.ask_all([("SCRIPT", "LOAD", script.source) for script in missing]):
        if isinstance(answer, Exception):
            raise answer
