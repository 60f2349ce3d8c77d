"""Commands and replies as the Protobuf messages of `wire.proto`."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, Final

import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from msgspec.structs import asdict

from latchwork.protocol.commands import TAGS, Command, Limit
from latchwork.protocol.replies import Reply

_REPLY_FIELDS: Final = ("status", "number", "numbers", "values", "wake_us")


def _load_frame_class() -> Any:
    # A compiled descriptor suits every protobuf runtime; generated code is tied to a few.
    compiled = Path(__file__).with_name("wire.binpb").read_bytes()
    pool = descriptor_pool.DescriptorPool()
    pool.Add(descriptor_pb2.FileDescriptorSet.FromString(compiled).file[0])
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("latchwork.v1.Frame"))


Frame: Final = _load_frame_class()


def write_calls(commands: Sequence[Command]) -> Any:
    calls = []
    for command in commands:
        fields = asdict(command)
        if "limits" in fields:
            fields["limits"] = [asdict(limit) for limit in fields["limits"]]
        calls.append({TAGS[type(command)]: fields})
    return Frame(calls=calls).SerializeToString()


def write_replies(replies: Sequence[Reply]) -> Any:
    fields = [{name: getattr(reply, name) for name in _REPLY_FIELDS} for reply in replies]
    return Frame(replies=fields).SerializeToString()


def read_replies(frame: Any) -> list[Reply]:
    return [
        Reply(reply.status, reply.number, reply.numbers, reply.values, reply.wake_us)
        for reply in frame.replies
    ]


def _command_reader(kind: type[Command], tag: str) -> Callable[[Any], Command]:
    names = kind.__struct_fields__
    fields = attrgetter(*names) if len(names) > 1 else lambda message: (message.key,)
    limit_fields = attrgetter(*Limit.__struct_fields__)
    limits_at = names.index("limits") + 1 if "limits" in names else 0
    has_values = names[-1] == "values"

    def read(message: Any) -> Command:
        row = [tag, *fields(message)]
        if limits_at:
            row[limits_at] = [limit_fields(limit) for limit in row[limits_at]]
        elif has_values:
            row[-1] = row[-1][:]
        return msgspec.convert(row, kind)

    return read


COMMAND_READERS: Final = {tag: _command_reader(kind, tag) for kind, tag in TAGS.items()}
"""By tag. Each raises `msgspec.ValidationError` for a field that is out of bounds."""
