"""Which names a walk takes, on disk or in a revision, and why it leaves the others."""

import posixpath
from collections.abc import Mapping
from typing import NamedTuple

from seamline.notices import (
    HIDDEN,
    HISTORY,
    OnNotice,
)
from seamline.records import Notice
from seamline.sources.credentials import credential_name
from seamline.sources.entries import WalkOptions
from seamline.sources.ignore import IGNORE_FILES, Filters, Ignores, from_octets
from seamline.sources.settings import SETTINGS_FILES, Limits

LINK = "a link (--follow takes it)"
HISTORY_NAMES = frozenset({".git", ".hg", ".svn", ".jj", ".bzr"})
RULE_FILES = (*IGNORE_FILES, *SETTINGS_FILES)
_ADVICE = {
    "--include": "a hidden or ignored file also needs --hidden or --no-ignore",
    "--exclude": "patterns are as in .gitignore, and start at the folder given",
}


class Rules(NamedTuple):
    """The ignore files and settings in force in a folder. A `key` is a path as they see it."""

    options: WalkOptions
    ignores: Ignores = Ignores()
    limits: Limits = Limits()
    base: str = ""  # the folder from which notices name a settings file

    def adding(
        self, folder: str, files: Mapping[str, bytes], on_notice: OnNotice, committed: bool = False
    ) -> "Rules":
        """These rules and those in a folder's `RULE_FILES`. Broken settings raise OptionError."""
        ignores, limits = self.ignores, self.limits
        for name, data in files.items():
            if name in IGNORE_FILES and not self.options.no_ignore:
                ignores = ignores.adding(name, folder, data, committed)
            elif name in SETTINGS_FILES and self.options.repo_settings:
                file = from_octets(posixpath.relpath(f"/{folder}{name}", f"/{self.base}"))
                limits = limits.adding(file, folder, data, self.options, on_notice)
        return self._replace(ignores=ignores, limits=limits)

    def inside(self, key: str) -> "Rules":
        """The rules for the contents of a folder that is taken, before its own files add theirs."""
        ignores = self.ignores.inside(key)
        return self if ignores is self.ignores else self._replace(ignores=ignores)

    def skip_cause(self, key: str, is_folder: bool, size: int = 0) -> str | None:
        """Why a walk leaves this out, judged without reading it."""
        name = key.rpartition("/")[2]
        if name in HISTORY_NAMES:
            return HISTORY
        if not is_folder and (cause := credential_name(key)):
            return cause
        if name.startswith(".") and not self.options.hidden:
            return HIDDEN
        return self.ignores.cause(key, is_folder) or self.limits.cause(key, is_folder, size)

    def root_cause(self, key: str) -> str | None:
        """Why a folder that the user named is left out whole. It is worded not to be routine."""
        cause = self.limits.cause(key.removesuffix("/"), True)
        return cause and f"all of it is {cause}"


class Choice:
    """The user's own patterns, for the paths below one root."""

    def __init__(self, options: WalkOptions, root: str | None) -> None:
        self._given = Filters(options.include, options.exclude, root)
        self._usual = Filters((), options.user_exclude, root) if options.user_exclude else None
        self.has_patterns = bool(options.include or options.exclude or options.user_exclude)

    def wants(self, relative: str, is_folder: bool) -> bool:
        is_wanted = self._given.wants(relative, is_folder)
        return is_wanted and (not self._usual or self._usual.wants(relative, is_folder))

    def took(self, relative: str) -> None:
        self._given.took(relative)

    def unmatched(self) -> set[tuple[str, str]]:
        return self._given.unmatched()


def report_unmatched(patterns: set[tuple[str, str]], on_notice: OnNotice) -> None:
    for flag, glob in sorted(patterns):
        why = f"{flag} {glob!r} matches nothing that is walked ({_ADVICE[flag]})"
        on_notice(Notice("", "fallback", why))
