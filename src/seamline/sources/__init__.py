"""From paths to decoded text: `walk` finds entries, and `read` makes each a `Source`.

Revisions and remote repositories are in `seamline.sources.git`, which is slower to import.
"""

from seamline.sources.entries import MAX_FILE_SIZE, Entry, OnNotice, WalkOptions
from seamline.sources.language_choice import check_language_option, choose_language
from seamline.sources.languages import check_language, detect_language, kind_of
from seamline.sources.reading import from_bytes, from_stream, read
from seamline.sources.selection import is_routine, path_filter
from seamline.sources.walking import find, sees, walk

__all__ = [
    "MAX_FILE_SIZE",
    "Entry",
    "OnNotice",
    "WalkOptions",
    "check_language",
    "check_language_option",
    "choose_language",
    "detect_language",
    "find",
    "from_bytes",
    "from_stream",
    "is_routine",
    "kind_of",
    "path_filter",
    "read",
    "sees",
    "walk",
]
