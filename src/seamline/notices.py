"""Where reports go: to the caller's function, to `logging`, or nowhere."""

from collections.abc import Callable

from seamline.records import Notice

OnNotice = Callable[[Notice], None]

# How the causes of routine skips begin.
IGNORED = "ignored by "
BY_SETTINGS = "left out by "
HIDDEN = "hidden (--hidden takes it)"
HISTORY = "version control's own data"
BINARY = "binary"
SECOND_NAME = "a link to what the walk meets under another name"
WORK_TREE = "another work tree of the same repository (name it to take it)"
OUTPUT = "where this run's output goes"


def is_routine(notice: Notice) -> bool:
    """Whether this is a skip that every tree has, which is better counted than listed."""
    return notice.kind == "skipped" and notice.cause.startswith(
        (IGNORED, BY_SETTINGS, HIDDEN, HISTORY, BINARY, SECOND_NAME, WORK_TREE, OUTPUT)
    )


def log_notice(notice: Notice) -> None:
    """Where notices go unless the caller takes them. Routine skips are not warnings."""
    import logging

    level = logging.INFO if is_routine(notice) else logging.WARNING
    path = f"{notice.path!r}: " if notice.path else ""
    logging.getLogger("seamline").log(level, "%s%s: %s", path, notice.kind, notice.cause)


def unheard(notice: Notice) -> None:
    """For a second look at files that another step reports on, or that must not be spoken of."""
