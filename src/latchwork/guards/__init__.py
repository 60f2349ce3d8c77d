"""How a guard covers a block or a function, whatever it is that it grants."""
