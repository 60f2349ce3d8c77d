"""The `latchwork` command."""
