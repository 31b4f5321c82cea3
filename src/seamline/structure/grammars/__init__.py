"""Structure from tree-sitter: one walker, and a row of data for each language."""
