"""The read-only web console. It needs the extra `console`."""
