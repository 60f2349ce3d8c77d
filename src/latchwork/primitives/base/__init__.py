"""What primitives of all kinds share: options, names, keys and values."""
