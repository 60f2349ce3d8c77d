"""Connections, for any backend that answers commands in order over a socket."""
