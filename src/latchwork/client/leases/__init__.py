"""A client's leases. Start with `table.py`, which owns them."""
