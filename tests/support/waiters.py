"""Starts a call that has to wait, and tells when it is waiting."""

from unittest import mock


async def waiting(do, client, coroutine):
    """Start `coroutine`, and return once a call of `client`'s that is new has paused."""
    inbox = client.__session__().inbox
    if not isinstance(inbox._enrol, mock.Mock):
        inbox._enrol = mock.Mock(wraps=inbox._enrol)

    def paused():
        return {call.args[0].waiter for call in list(inbox._enrol.call_args_list)}

    before, waiter = paused(), do.spawn(coroutine)
    await do.until(lambda: waiter.done() or paused() - before, "the wait")
    assert not waiter.done(), waiter.result()
    return waiter


async def outcome(waiter):
    """Its result, or its exception."""
    try:
        return await waiter
    except Exception as error:
        return error
