"""A source to a tree of units."""
