"""Refuses a Redis on which we could not keep our promises, before anything is written to it."""

import secrets
from typing import Final

import redis

from latchwork.backends.redis.answers import as_table
from latchwork.backends.redis.connections import Conversation
from latchwork.backends.redis.scripts import WAKEUP_CHANNEL
from latchwork.errors import ConfigError, Unauthorized
from latchwork.settings import Settings

_KEY: Final = object()

SCRIPTS_COMMANDS: Final[dict[str, tuple[object, ...]]] = {
    "EXISTS": (_KEY,),
    "HDEL": (_KEY, ""),
    "HGET": (_KEY, ""),
    "HKEYS": (_KEY,),
    "HMGET": (_KEY, ""),
    "HSET": (_KEY, "", "", ""),  # Redis checks our rights before it misses the last value.
    "PERSIST": (_KEY,),
    "PEXPIRE": (_KEY, 1),
    "TIME": (),
}
"""What the scripts call, each with arguments that change nothing."""


def probe_key(settings: Settings) -> str:
    """A key that does not exist, and that our user may touch."""
    return f"{settings.kinds['lock'].key_prefix}probe-{secrets.token_hex(16)}"


def check_rights(name: str, talk: Conversation, settings: Settings, is_cluster: bool) -> None:
    """A script that is denied a command keeps what it has written so far."""
    key = probe_key(settings)
    channel = f"{WAKEUP_CHANNEL}probe"
    questions = [
        (command, *(key if word is _KEY else word for word in words))
        for command, words in SCRIPTS_COMMANDS.items()
    ]
    questions += [("ASKING",), ("CLUSTER", "MYID")] * is_cluster
    questions += [("PUBLISH", channel, ""), ("SUBSCRIBE", channel)]  # No question can follow this.
    missing = []
    for question, answer in zip(questions, talk.ask_all(questions), strict=True):
        if isinstance(answer, redis.exceptions.NoPermissionError):
            # Rights to keys are checked for each call, and its key may have another prefix.
            if "to run" in str(answer):
                missing.append("+" + str(question[0]).lower().replace("cluster", "cluster|myid"))
            elif channel in question:
                missing.append(f"&{WAKEUP_CHANNEL}*")
    if missing:
        raise Unauthorized(
            f"{name} denies our user rights that Latchwork needs; grant them with "
            f"ACL SETUSER <user> {' '.join(dict.fromkeys(missing))}"
        )


def check_eviction(name: str, talk: Conversation, memory: dict[str, str]) -> None:
    """`memory` is what INFO has said, if anything."""
    policy, most = memory.get("maxmemory_policy"), memory.get("maxmemory")
    if policy is None:
        config = as_table(talk.try_asking("CONFIG", "GET", "maxmemory*"))
        policy, most = config.get("maxmemory-policy"), config.get("maxmemory")
    if policy is None:
        raise ConfigError(
            f"{name} does not show its maxmemory-policy, and may evict keys when its memory is "
            "full. Grant our user +info, or make sure that the policy is noeviction and then say "
            "eviction=allow, as a setting or in the URL"
        )
    if objection := object_to_eviction(name, policy, most):
        raise ConfigError(objection)


def object_to_eviction(name: str, policy: str, most_bytes: str | None) -> str | None:
    if policy == "noeviction" or most_bytes == "0":
        return None
    return (
        f"{name} evicts keys when its memory is full (maxmemory-policy {policy}), and would "
        "then free locks that are held and drop data. Set its maxmemory-policy to noeviction, "
        "use another Redis, or accept that risk with eviction=allow, as a setting or in the URL"
    )
