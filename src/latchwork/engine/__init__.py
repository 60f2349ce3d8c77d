"""The state machine behind `memory://` and the server. It has no I/O, clock or randomness."""
