"""Telling a process that has ended from one that is silent."""

import socket


def refuses_connections(address: tuple[str, int], timeout: float) -> bool:
    """A dead process's machine refuses at once, so that process need not be waited out."""
    try:
        socket.create_connection(address, timeout).close()
    except OSError as error:
        return isinstance(error, ConnectionRefusedError)
    return False
