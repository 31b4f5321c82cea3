"""Run git, and turn its failures into one-line errors that hold no credentials."""

import os
import re
import subprocess
from pathlib import Path

from seamline.errors import InputError, OptionError

# Hooks set these for their own repository, and they would override the one that we name.
_LOCAL = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_PREFIX",
)


def start(
    folder: Path, *arguments: str, errors: int = subprocess.PIPE
) -> "subprocess.Popen[bytes]":
    """Start git in `folder`, with pipes to and from it."""
    environment = {name: value for name, value in os.environ.items() if name not in _LOCAL}
    environment |= {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
    environment["GIT_NO_LAZY_FETCH"] = "1"  # a partial clone must not reach for the network
    # A repository's own settings can name a program as its file monitor.
    command = ["git", "-c", "core.fsmonitor=false", "-C", str(folder), *arguments]
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, env=environment)
    except OSError as error:
        raise OptionError(
            f"cannot run git ({error.strerror}): revisions and git URLs need it on the PATH"
        ) from None


def git(folder: Path, *arguments: str) -> bytes:
    """The output of a git command. If it fails, an InputError with git's reason."""
    with start(folder, *arguments) as process:
        output, errors = process.communicate()
    if process.returncode:
        lines = errors.decode(errors="replace").splitlines() or ["git failed"]
        reason = next((line for line in lines if line.startswith(("fatal:", "error:"))), lines[0])
        raise InputError(re.sub(r"://\S*@", "://", reason.removeprefix("fatal: ")))
    return output
