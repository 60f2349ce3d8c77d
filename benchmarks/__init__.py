"""Measures Latchwork beside its peers. docs/speed.md has the method, and how to add a row."""
