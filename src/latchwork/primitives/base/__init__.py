"""What the primitives that are not guards share: a literal name, values, and cells."""
