"""Seamline's errors. Each message is one line that names the cause and the fix."""


class SeamlineError(Exception):
    """The base of every error that Seamline raises on purpose."""


class OptionError(SeamlineError, ValueError):
    """The call is wrong: an unknown name, a missing path, a value out of range."""


class InputError(SeamlineError):
    """One input cannot be handled, though others may be."""
