"""Find ignore files on disk, among them those that git keeps outside the work tree."""

import os
import stat
from collections.abc import Container
from pathlib import Path

from seamline.errors import SeamlineError
from seamline.notices import OnNotice
from seamline.records import Notice
from seamline.sources.entries import MAX_FILE_SIZE
from seamline.sources.ignores import IGNORE_FILES, Ignores
from seamline.sources.patterns import octets

MARKS = frozenset({".git", *IGNORE_FILES})


def inherited(root: str, on_notice: OnNotice) -> tuple[Ignores, str]:
    """The rules of the folders above `root`, and its path as those rules see it.

    They reach up to the top of the repository, or of the file system if there is none.
    """
    folders = [Path(root).resolve()]
    while _git_folder(folders[-1]) is None and folders[-1].parent != folders[-1]:
        folders.append(folders[-1].parent)
    ignores, key = Ignores(), ""
    while len(folders) > 1:
        ignores = entered(ignores, folders.pop(), key, MARKS, on_notice)
        key += octets(folders[-1].name) + "/"
    ignores.admit(key.removesuffix("/"))
    return ignores, key


def entered(
    ignores: Ignores, folder: Path, key: str, names: Container[str], on_notice: OnNotice
) -> Ignores:
    """The rules inside `folder`, which may hold the `MARKS` that are in `names`."""
    files = [(name, folder / name) for name in IGNORE_FILES if name in names]
    if ".git" in names and (git_folder := _git_folder(folder)):
        excludes, fold_case = _settings(folder, git_folder)
        ignores = ignores.in_new_repository(fold_case)
        files[:0] = [
            ("git's global excludes file", excludes),
            (".git/info/exclude", git_folder / "info" / "exclude"),
        ]
    for origin, path in files:
        try:
            # Like git, follow no link that a repository's author could have planted.
            data = _contents(path, follow=origin not in IGNORE_FILES)
        except OSError as error:
            on_notice(Notice(str(path), "fallback", f"its rules are not used: {error.strerror}"))
        else:
            ignores = ignores.adding(origin, key, data) if data else ignores
    return ignores


def outside_the_tree(folder: Path, depth: int, on_notice: OnNotice) -> Ignores:
    """The rules that no commit holds, for the work tree whose top is `depth` above `folder`."""
    return entered(Ignores(), [folder, *folder.parents][depth], "", {".git"}, on_notice)


def _contents(path: Path, follow: bool = True) -> bytes:
    try:
        status = path.stat(follow_symlinks=follow)
    except (FileNotFoundError, NotADirectoryError):
        return b""
    fit = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_SIZE
    return path.read_bytes() if fit else b""


def _text(path: Path) -> str:
    try:
        return _contents(path).decode(errors="surrogateescape").replace("\0", "").strip()
    except OSError:
        return ""


def _git_folder(folder: Path) -> Path | None:
    """Where the repository whose top is `folder` keeps what all its work trees share."""
    own = folder / ".git"
    if not os.access(own, os.F_OK):
        return None
    if pointer := _text(own):  # a linked work tree or a submodule
        own = folder / pointer.removeprefix("gitdir: ")
    return own / _text(own / "commondir")


def _settings(folder: Path, git_folder: Path) -> tuple[Path, bool]:
    """core.excludesFile and core.ignoreCase. Git is started only if some file may set them."""
    user = Path(os.environ.get("HOME") or os.path.expanduser("~"))  # noqa: PTH111 (never raises)
    shared = Path(os.environ.get("XDG_CONFIG_HOME") or user / ".config") / "git"
    files = (git_folder / "config", user / ".gitconfig", shared / "config", Path("/etc/gitconfig"))
    text = "".join(map(_text, files)).lower()
    if not any(name.startswith("GIT_CONFIG") for name in os.environ) and not any(
        word in text for word in ("excludesfile", "ignorecase", "[include", "worktreeconfig")
    ):
        return shared / "ignore", False

    from seamline.sources.git_command import git

    try:
        found = git(folder, "config", "-z", "--get-regexp", r"^core\.(excludesfile|ignorecase)$")
    except SeamlineError:  # neither is set, or there is no git whose settings could matter
        found = b""
    values = dict(line.partition("\n")[::2] for line in os.fsdecode(found).split("\0"))
    excludes = values.get("core.excludesfile", str(shared / "ignore"))
    fold_case = values.get("core.ignorecase", "no").lower() not in ("false", "no", "off", "0")
    return folder / os.path.expanduser(excludes), fold_case  # noqa: PTH111
