"""Writes packs to a folder, one file each, in place of those of an earlier run."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from seamline.errors import OptionError
from seamline.packing.frames import STYLES, Frame
from seamline.records import Pack
from seamline.sources import Entry

_NAME = re.compile(r"pack-\d{5,}\.(?:xml|md)")
_OPENINGS = tuple(style.opening.encode() for style in STYLES.values())


class PackFolder:
    def __init__(self, path: str, frame: Frame) -> None:
        self._folder, self._extension = Path(path), frame.extension
        if self._folder.exists() and not self._folder.is_dir():
            raise OptionError(f"{path} is a file; -o takes a folder, which gets one file a pack")
        children = self._folder.iterdir() if self._folder.exists() else ()
        self._earlier = {child for child in children if _NAME.fullmatch(child.name)}
        for file in sorted(self._earlier):
            if not _is_pack(file):
                raise OptionError(f"{file} is not a pack; move it, or choose another folder")

    def holds(self, entry: Entry) -> bool:
        """Whether a walk came upon our own output, which must not be packed in turn."""
        folder, name = os.path.split(entry.path)
        return bool(_NAME.fullmatch(name)) and Path(folder).resolve() == self._folder.resolve()

    def write(self, packs: Iterable[Pack]) -> Iterator[Pack]:
        """Write each pack and pass it on. At the end, what is left of an earlier run goes."""
        self._folder.mkdir(parents=True, exist_ok=True)
        for number, pack in enumerate(packs, 1):
            file = self._folder / f"pack-{number:05}.{self._extension}"
            file.write_bytes(pack.text.encode("utf-8", "backslashreplace"))
            self._earlier.discard(file)
            yield pack
        for file in self._earlier:
            file.unlink(missing_ok=True)


def _is_pack(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as opened:
        start = opened.read(64)
    return not start or start.startswith(_OPENINGS)  # a full disk leaves an empty one
