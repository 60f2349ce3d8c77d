"""The commands of topics.

Messages are numbered from 0 within an epoch, which changes if the topic is forgotten and made anew.
A `ttl_us` of 0 leaves the idle time as it is.
"""

from latchwork.protocol.commands.base import Label, Natural, Positive, Request, SomeValues


class Publish(Request, tag="topic_publish"):
    """Append `values[0]`, and keep the last `retain`. DONE: `number` is its position."""

    ttl_us: Natural
    retain: Positive
    values: SomeValues


class ReadTopic(Request, tag="topic_read"):
    """Read up to `most` from `position` on. An `epoch` of 0 asks only where the end is.

    DONE: `number` is the position of the first of `values`, which is another than the one asked for
    if messages are gone. `numbers` is the epoch.
    """

    ttl_us: Natural
    epoch: Natural
    position: Natural
    most: Positive
    owner: Label
    max_waiters: Natural

    READ_ONLY = True
    NEEDS_RECEIPT = False


class LeaveTopic(Request, tag="topic_leave"):
    """Undo a ReadTopic."""


class DeleteTopic(Request, tag="topic_delete"):
    """DONE: `number` is 1 if there was one."""
