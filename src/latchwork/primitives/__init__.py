"""The public primitives. Each is a set of recipes, written once for both drivers."""
