"""Every command that a backend decides. `wire.proto` has the same names and fields.

A command's tag is `<kernel>_<method>`: it names the field in the .proto, the method of the Python
kernel and the function of its Lua twin. The bounds are checked where commands come off the wire.
"""

from latchwork.protocol.commands.admin import DescribeKey, ForceRelease, ListKeys, ListNodes
from latchwork.protocol.commands.barrier import (
    Arrive,
    AwaitRound,
    BreakBarrier,
    Depart,
    InspectBarrier,
    RenewArrival,
)
from latchwork.protocol.commands.base import Command, Id, Key, Request
from latchwork.protocol.commands.cell import (
    AddToCell,
    CancelTimer,
    CountDown,
    DeleteCell,
    LeaveCell,
    ReadCell,
    Schedule,
    SetCell,
    WatchCell,
)
from latchwork.protocol.commands.grant import (
    Acquire,
    AwaitReleased,
    InspectGrant,
    Release,
    Renew,
    Reweigh,
    Transfer,
    Withdraw,
)
from latchwork.protocol.commands.phase import (
    ArriveAtPhase,
    AwaitPhase,
    Deregister,
    InspectPhase,
    Register,
    RenewParty,
)
from latchwork.protocol.commands.queue import (
    Acknowledge,
    DeleteQueue,
    GiveBack,
    InspectQueue,
    LeavePut,
    Put,
    RenewClaim,
    Take,
)
from latchwork.protocol.commands.rate import Charge, Limit, PeekRate, Refund, ResetRate, Settle
from latchwork.protocol.commands.signal import AwaitSignal, Enlist, LeaveSignal, Notify
from latchwork.protocol.commands.topic import DeleteTopic, LeaveTopic, Publish, ReadTopic

__all__ = [
    "TAGS",
    "Acknowledge",
    "Acquire",
    "AddToCell",
    "Arrive",
    "ArriveAtPhase",
    "AwaitPhase",
    "AwaitReleased",
    "AwaitRound",
    "AwaitSignal",
    "BreakBarrier",
    "CancelTimer",
    "Charge",
    "Command",
    "CountDown",
    "DeleteCell",
    "DeleteQueue",
    "DeleteTopic",
    "Depart",
    "Deregister",
    "DescribeKey",
    "Enlist",
    "ForceRelease",
    "GiveBack",
    "Id",
    "InspectBarrier",
    "InspectGrant",
    "InspectPhase",
    "InspectQueue",
    "Key",
    "LeaveCell",
    "LeavePut",
    "LeaveSignal",
    "LeaveTopic",
    "Limit",
    "ListKeys",
    "ListNodes",
    "Notify",
    "PeekRate",
    "Publish",
    "Put",
    "ReadCell",
    "ReadTopic",
    "Refund",
    "Register",
    "Release",
    "Renew",
    "RenewArrival",
    "RenewClaim",
    "RenewParty",
    "Request",
    "ResetRate",
    "Reweigh",
    "Schedule",
    "SetCell",
    "Settle",
    "Take",
    "Transfer",
    "WatchCell",
    "Withdraw",
]


def _with_subclasses(base: type[Command]) -> list[type[Command]]:
    return [base, *(kind for child in base.__subclasses__() for kind in _with_subclasses(child))]


TAGS: dict[type[Command], str] = {
    kind: kind.__struct_config__.tag
    for kind in _with_subclasses(Command)
    if isinstance(kind.__struct_config__.tag, str)
}
