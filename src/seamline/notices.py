"""Where reports go: to the caller's function, to `logging`, or nowhere."""

from collections.abc import Callable

from seamline.records import Notice

OnNotice = Callable[[Notice], None]


def log_notice(notice: Notice) -> None:
    """Where notices go unless the caller takes them. Routine skips are not warnings."""
    import logging

    level = logging.INFO if notice.kind == "skipped" else logging.WARNING
    logging.getLogger("seamline").log(level, "%r: %s: %s", notice.path, notice.kind, notice.cause)


def unheard(notice: Notice) -> None:
    """For a second look at files that another step reports on, or that must not be spoken of."""
