"""Commands into script calls, and Redis's answers into replies."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final

import hiredis
import msgspec

from latchwork.backends.base import LinkError
from latchwork.backends.redis.scripts import Script
from latchwork.protocol.commands import TAGS, Command
from latchwork.protocol.replies import DENIED, DONE, FAULT, FULL, WRONG_KIND, Reply, refusal

# The script did not run, and may on a new connection, which also loads the scripts again.
_PASSING_ERRORS: Final = {"NOSCRIPT", "LOADING", "BUSY", "READONLY", "MASTERDOWN", "NOREPLICAS"}
_REFUSALS: Final = {"OOM": FULL, "WRONGTYPE": WRONG_KIND, "NOPERM": DENIED, "NOAUTH": DENIED}

_CARRIERS: Final = {kind for kind in TAGS if kind.__struct_fields__[-1] == "values"}

_pack_command: Callable[[Any], bytes] = hiredis.pack_command
_pack_fields = msgspec.msgpack.Encoder().encode


class RedisCodec:
    def __init__(self, scripts: Mapping[str, Script]) -> None:
        self._reader = hiredis.Reader()
        self._shas = {kind: scripts[tag.split("_")[0]].sha.encode() for kind, tag in TAGS.items()}

    def encode(self, command: Command) -> bytes:
        kind = type(command)
        if kind not in _CARRIERS:
            return _pack_command(
                (b"EVALSHA", self._shas[kind], b"1", command.key, _pack_fields(command))
            )
        # Redis's MessagePack has no bytes, and it would only copy them once more.
        *fields, values = msgspec.structs.astuple(command)
        packed = _pack_fields((TAGS[kind], *fields))
        return _pack_command((b"EVALSHA", self._shas[kind], b"1", command.key, packed, *values))

    def encode_all(self, commands: Sequence[Command]) -> bytes:
        return b"".join(map(self.encode, commands))

    def decode(self, data: bytes) -> list[Reply]:
        reader = self._reader
        reader.feed(data)
        replies = []
        try:
            while (answer := reader.gets()) is not False:
                if type(answer) is int:
                    replies.append(Reply(DONE, answer))
                elif type(answer) is list:
                    replies.append(Reply(*answer))
                else:
                    replies.append(_from_error(answer))
        except hiredis.ProtocolError as error:
            raise LinkError(f"the answer is not RESP: {error}", sent=True) from None
        return replies

    def decode_hints(self, data: bytes) -> list[str]:
        self._reader.feed(data)
        return [
            message[2].decode(errors="replace")
            for message in iter(self._reader.gets, False)
            if isinstance(message, list) and message[0] == b"message"
        ]


def _from_error(error: Any) -> Reply:
    text = str(error)
    code = text.partition(" ")[0]
    if code in _PASSING_ERRORS:
        raise LinkError(f"Redis said {text!r}", sent=False)
    return refusal(_REFUSALS.get(code, FAULT), f"Redis said {text!r}")
