"""Fill context windows: files become framed blocks, and blocks become packs."""
