"""How leases are taken, held, handed on and released."""
