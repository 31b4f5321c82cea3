"""Keep chunks in a store, up to date with their sources, and search them. Start at `index.py`."""
