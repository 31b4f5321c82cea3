"""A project: its name in a collection, where its files come from, and which of them are taken."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from seamline.errors import OptionError
from seamline.home import home
from seamline.indexing.origins import Folder, GitRevision, Origin
from seamline.indexing.stores.base import Document
from seamline.sources import WalkOptions


@dataclass(frozen=True)
class Place:
    """A folder, file or git URL. `location` is its full name, with no credentials."""

    given: str
    location: str
    is_url: bool

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> "Place":
        given = os.fspath(path)
        if ":" in given and not os.path.exists(given):  # noqa: PTH110 (Path raises on odd names)
            from seamline.sources.git import is_url, public_url

            if is_url(given):
                return cls(given, public_url(given), True)
        return cls(given, "" if "\0" in given else os.path.realpath(given), False)

    @property
    def reached(self) -> str:
        """As it was given, unless the working folder has changed since."""
        is_same = self.is_url or not self.location or os.path.realpath(self.given) == self.location
        return self.given if is_same else self.location

    @property
    def label(self) -> str:
        """How to name it to the user."""
        return self.location if self.is_url else self.given

    @property
    def name(self) -> str:
        last = self.location.replace("\\", "/").rstrip("/").rpartition("/")[2]
        return last.rpartition(":")[2].removesuffix(".git") or "root"

    def check(self) -> None:
        if self.is_url or os.path.isdir(self.reached) or os.path.isfile(self.reached):  # noqa: PTH112, PTH113
            return
        from seamline.sources.git import public_url

        dashed = "; a URL cannot start with '-'" if self.given.startswith("-") else ""
        raise OptionError(f"no such folder, file or git URL: {public_url(self.given)!r}{dashed}")

    def has_work_tree(self) -> bool:
        folder = Path(self.location)
        is_bare = all((folder / name).exists() for name in ("HEAD", "objects", "refs"))
        return not self.is_url and not is_bare

    def default_store(self) -> Path:
        digest = sha256(self.location.encode("utf-8", "surrogatepass")).hexdigest()[:16]
        readable = "".join(letter for letter in self.name if letter.isascii() and letter.isalnum())
        return home() / "indexes" / f"{readable[:40]}-{digest}.sqlite"


def name_for(place: Place, projects: Mapping[str, Document]) -> str:
    """The project that a place is when the caller names none.

    It has no name if it can, so that its ids are those of `seamline chunk` on any machine. It never
    takes over the project of another place, unless that is a nameless folder that has gone.
    """
    for name, record in sorted(projects.items()):
        if record["location"] == place.location:
            return name
    nameless = projects.get("", {}).get("location")
    if nameless is None or (Path(nameless).is_absolute() and not Path(nameless).exists()):
        return ""
    return place.name if place.name not in projects else place.location


@dataclass(frozen=True)
class Project:
    """`rev` is None for a working tree."""

    name: str
    place: Place
    rev: str | None
    walk: WalkOptions

    @classmethod
    def of(
        cls,
        name: str,
        place: Place,
        stored: Document | None,
        rev: str | None,
        walk: Mapping[str, Any],
        keep_rev: bool,
    ) -> "Project":
        """The stored project, with what the caller gave. `keep_rev` keeps it at its revision."""
        if rev is None and stored and (keep_rev or not place.has_work_tree()):
            rev = stored["rev"] if stored["location"] == place.location else None
        if rev is None and not place.has_work_tree():
            rev = "HEAD"
        return cls(name, place, rev, WalkOptions(**{**(stored["walk"] if stored else {}), **walk}))

    def origin(self, store_name: str) -> Origin:
        if self.rev is None:
            return Folder(self.place.reached, self.walk, store_name)
        return GitRevision(self.place.reached, self.rev, self.walk)

    def record(self, commit: str, complete: bool) -> Document:
        """`complete` says that the project has been indexed to the end at least once."""
        walk = asdict(self.walk) | {
            "include": list(self.walk.include),
            "exclude": list(self.walk.exclude),
        }
        return {
            "location": self.place.location,
            "rev": self.rev,
            "commit": commit,
            "walk": walk,
            "complete": complete,
        }
