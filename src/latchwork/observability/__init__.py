"""A client's optional metrics and spans. None of this is imported while both are off."""
