"""Where Seamline keeps indexes and caches, so that it never writes to a repository."""

import os
from pathlib import Path


def home() -> Path:
    """`SEAMLINE_HOME`, or else the user's cache folder. It may not exist yet."""
    if chosen := os.environ.get("SEAMLINE_HOME"):
        return Path(chosen).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("seamline", appauthor=False)
