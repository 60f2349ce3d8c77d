"""The client of our own server, for `latchwork://` and `local://`."""
