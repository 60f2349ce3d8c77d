"""The string that stands for a detached hold. Whoever has it can take or end the hold."""

import base64
from collections.abc import Sequence
from typing import Annotated, Final

import msgspec

from latchwork.protocol.commands import Id, Key

_PREFIX: Final = "lwt1."

_decoder = msgspec.json.Decoder(tuple[Annotated[list[Key], msgspec.Meta(min_length=1)], Id])


def write_ticket(keys: Sequence[str], hold_id: str) -> str:
    return _PREFIX + base64.urlsafe_b64encode(msgspec.json.encode((keys, hold_id))).decode()


def read_ticket(ticket: str) -> tuple[list[str], str]:
    if not isinstance(ticket, str):
        raise TypeError(f"a ticket is the text that detach() gave, not {type(ticket).__name__}")
    try:
        return _decoder.decode(base64.urlsafe_b64decode(ticket.strip().removeprefix(_PREFIX)))
    except ValueError:
        raise ValueError("this is not a ticket from detach(), or not all of one") from None
