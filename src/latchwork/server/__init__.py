"""The server behind `latchwork://` and `local://`."""
