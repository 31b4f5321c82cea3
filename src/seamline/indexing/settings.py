"""Which options an index is made with: those of the call, of today's settings files, or stored.

Three rules decide, and `IndexOptions.plan` applies them:

1. What a call gave stays until another call changes it.
2. What came from a settings file follows that file, unless that would change others' projects.
3. A stored option that names a server, a download or a file to load is used only once this user
   has named it too, since anyone may have written the store. `Consent` sees to that.

To tell the first two apart, a project's record has `sources`: the `user` whose files count, the
`settings` that follow those files, and the `walk` options that calls gave. It has `unmasked` once
a run has embedded secrets as they are.
"""

import contextlib
import dataclasses
import json
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from seamline.chunking import CHUNKING_VERSION
from seamline.chunking.options import SERVES, ChunkOptions, SemanticSettings
from seamline.deferred import lazy
from seamline.embedding import Embedder, load_embedder
from seamline.errors import OptionError, SeamlineError
from seamline.home import home, is_mine, private_folder
from seamline.indexing.projects import Place, Project, Target, live_projects
from seamline.notices import OnNotice
from seamline.records import Notice
from seamline.sources.entries import WalkOptions
from seamline.sources.settings import SETTINGS_FILES, settings_table
from seamline.stores.base import FileText, Generation, JsonObject, Store
from seamline.tokens.loading import as_loaded

# Raise it in a release that changes terms, regions, summaries or skips: old indexes then refresh.
INDEXING_VERSION = 3

_FILTERS = ("category", "exclude_category")
# The settings of a whole store that a settings file can give.
_IN_FILES = ("strategy", "size", "overlap", "tokenizer", "engine", "context", *_FILTERS, "embedder")
# Walk options that take in files which may be private.
_WIDENING = ("hidden", "no_ignore", "follow")
# Any other value of these options names a server, a download or a file to load.
_BUILT_IN = {
    "embedder": ("default",),
    "tokenizer": ("cl100k_base", "o200k_base", "chars", "bytes", "lines", "pre_bert"),
    "endpoint": (),
    "engine_model": (),
}
_CALLABLE = "callable:"
_KEY_IN_QUERY = lazy(r"([?&][\w-]*(?:key|token|secret|password|sig|code)=)[^&#]*", re.I)

Records = Mapping[str, JsonObject]  # of projects, by name


class Plan(NamedTuple):
    """The settings and the project that an update is to use, beside what the store has now."""

    settings: "Settings"
    project: Project
    live: Generation | None
    record: JsonObject | None

    @property
    def needs_draft(self) -> bool:
        return self.settings.differ_from(self.live)

    @property
    def lock_scope(self) -> str | None:
        """The project to lock, or None for all: new settings or a new name concern the others."""
        return None if self.needs_draft or self.record is None else self.project.name


class IndexOptions:
    """What a caller asks of a store, and the plans that follow. None keeps what is stored.

    `given` are the call's options: an embedder, and those of `Chunker` and of a walk. `files` are
    today's values from the settings files, or None if those are not read.
    """

    def __init__(
        self,
        store: Store,
        given: Mapping[str, Any],
        files: Mapping[str, Any] | None,
        redact: bool,
        on_notice: OnNotice,
    ) -> None:
        self._store, self._files, self._on_notice = store, files, on_notice
        self.redact = redact
        self.chunking = {name: value for name, value in given.items() if value is not None}
        self._given = self.chunking.keys() - set(WalkOptions.__slots__)
        spec = self.chunking.pop("embedder", None)
        self._embedder = None if spec is None else load_embedder(spec)
        walk = {n: self.chunking.pop(n) for n in WalkOptions.__slots__ if n in self.chunking}
        self._walk = {name: getattr(WalkOptions(**walk), name) for name in walk}
        self._embedders: dict[str, Embedder] = {}
        self._told: set[str] = set()

    def plan(self, target: Target, place: Place, is_search: bool) -> Plan:
        """How to update the project at `place`. A search changes less than `index` may."""
        place.check()
        live, records = live_projects(self._store)
        record = records.get(name := target.name_in(records))
        prefix = place.prefix() if self.is_default_store and self._is_store_of(place) else None
        settings, following = self.settings(live, records, name, is_search, prefix)
        keeps_rev = is_search and not self.is_default_store
        rev = place.revision(record, keeps_rev) if target.rev is None else target.rev
        return Plan(settings, self.project(name, place, record, rev, following, live), live, record)

    def settings(
        self,
        live: Generation | None,
        records: Records,
        name: str,
        is_search: bool,
        prefix: str | None = None,
    ) -> tuple["Settings", JsonObject]:
        """The store's settings for a run on one project, and those that follow its files."""
        following = self._decided_by_files(live, records, name, is_search)
        chunking = {**self.chunking}
        if self._files is not None:
            chunking |= {option: self._in_files.get(option) for option in following}
        embedder = self._embedder
        if "embedder" in chunking:
            embedder = chunking.pop("embedder") or load_embedder()
        if embedder is None:
            embedder = self.embedder_for(live) if live else load_embedder()
        stored = live.settings if live else None
        settings = Settings(stored, chunking, self._shared(embedder), self._consent, prefix)
        values = _file_options(settings.document)
        for option, value in () if is_search else self._in_files.items():
            is_ignored = option not in self._given | following
            if is_ignored and _described(option, value) != values[option]:
                self._tell(
                    f"the {option} of a settings file does not change a store that others share: "
                    f"to change it for all, give {_flag(option)}"
                )
        following |= self._left_by_files(live, name, records.get(name)) - self._given
        return settings, {option: values[option] for option in sorted(following)}

    def project(
        self,
        name: str,
        place: Place,
        record: JsonObject | None,
        rev: str | None,
        following: JsonObject,
        live: Generation | None,
    ) -> Project:
        """The project with its walk options. `following` is what `settings` gave."""
        stored = _unusual(record["walk"]) if record else {}
        base = stored if self._files is None else self._walk_in_files
        sources: JsonObject = {"user": self._user, "settings": following}
        if record and self._is_anothers(record):
            # Their walk stays, or each of us would undo the other's. Exclusions add up.
            sources = record["sources"]
            given = dict(sources["walk"])
            excluded = {*stored.get("exclude", ()), *stored.get("user_exclude", ())}
            if mine := [glob for glob in base.get("user_exclude", ()) if glob not in excluded]:
                given["exclude"] = [*stored.get("exclude", ()), *mine]
            for option in _WIDENING if rev is None else ():
                if stored.get(option) and option not in self.new_walk:
                    raise OptionError(
                        f"someone else indexed this project with {_flag(option)}, "
                        "which takes files that may be private here: give that too, or --project"
                    )
            base = stored
        elif record and "sources" in record:
            given = dict(record["sources"]["walk"])
        else:
            given = self._inferred_walk(live, name, stored) if live and record else {}
        given |= json.loads(json.dumps(self._walk))
        is_masked = self.redact and (self._embedder is None or self._embedder.redact)
        if self.is_default_store and (not is_masked or is_unmasked(record)):
            sources = {**sources, "unmasked": True}
        # JSON keeps a converter's name alone, and only this call can give its function.
        own = {"converters": self._walk["converters"]} if "converters" in self._walk else {}
        options = WalkOptions(**{**base, **given, **own})
        return Project(name, place, rev, options, {**sources, "walk": given})

    @property
    def new_walk(self) -> dict[str, Any]:
        """The walk options for a project that the store does not have yet."""
        return {**self._walk_in_files, **self._walk}

    @cached_property
    def is_default_store(self) -> bool:
        """Whether the store is the one that this user's cache folder has for some path."""
        file = Path(self._store.name)
        is_inside = file.parent == (home() / "indexes").absolute() and file.suffix == ".sqlite"
        return is_inside and (is_mine(file) or not os.path.lexists(file))

    def _is_store_of(self, place: Place) -> bool:
        return Path(self._store.name).stem.startswith(place.default_store().stem)

    # The embedder

    def embedder_for(self, generation: Generation) -> Embedder:
        """The embedder that this generation was made with, loaded once."""
        spec = generation.settings["embedder"]
        if self._embedder and _described("embedder", self._embedder) == _without_key(spec):
            self._consent.approved("embedder", spec)
            return self._shared(self._embedder)
        if spec not in self._embedders:
            embedder = stored_embedder(generation.settings, self._consent)
            self._embedders[spec] = self._shared(embedder)
        return self._embedders[spec]

    def check_same_embedder(self, generation: Generation) -> None:
        """Refuse a call that names another embedder than the one that made this generation."""
        stored = _without_key(generation.settings["embedder"])
        if self._embedder and _described("embedder", self._embedder) != stored:
            raise OptionError(f"the index's embedder is {stored}: change it with `seamline index`")

    def _shared(self, embedder: Embedder) -> Embedder:
        """The one copy of it that is used, so that its model loads once."""
        copy = embedder if self.redact else embedder.unredacted()
        return self._embedders.setdefault(embedder.spec, copy)

    @cached_property
    def _consent(self) -> "Consent":
        today = (
            {name: _described(name, value, with_key=True) for name, value in options.items()}
            for options in ({**self.chunking, "embedder": self._embedder}, self._in_files)
        )
        return Consent(self._store.name, self.is_default_store, tuple(today))

    # The settings files

    @cached_property
    def _in_files(self) -> dict[str, Any]:
        found = {name: value for name, value in (self._files or {}).items() if name in _IN_FILES}
        if "embedder" in found:
            found["embedder"] = load_embedder(found["embedder"])
        return found

    @cached_property
    def _walk_in_files(self) -> dict[str, Any]:
        files = self._files or {}
        return _unusual({name: files[name] for name in WalkOptions.__slots__ if name in files})

    def _decided_by_files(
        self, live: Generation | None, records: Records, name: str, is_search: bool
    ) -> set[str]:
        """The settings that this project's files decide now."""
        record = records.get(name)
        if not records:
            return set(_IN_FILES) - self._given
        if self._is_anothers(record):
            return set()
        decided = self._left_by_files(live, name, record)
        if records.keys() == {name}:
            decided |= set() if is_search else self._in_files.keys()
        elif is_search:
            return set()
        else:  # a filter would take chunks from the other projects
            decided -= self._in_files.keys() & set(_FILTERS)
            if any("embedder" in self._left_by_files(live, *other) for other in records.items()):
                decided.add("embedder")  # it is the user's, not one project's
        return decided - self._given

    def _left_by_files(
        self, live: Generation | None, name: str, record: JsonObject | None
    ) -> set[str]:
        """The settings that are still as this user's files for this project left them."""
        if not live or not record or self._is_anothers(record):
            return set()
        if "sources" not in record:
            return self._inferred_settings(live, name)
        left, values = record["sources"]["settings"], _file_options(live.settings)
        return {option for option in _IN_FILES if left.get(option, ...) == values[option]}

    def _is_anothers(self, record: JsonObject | None) -> bool:
        user = record["sources"]["user"] if record and "sources" in record else self._user
        return not self.is_default_store and user != self._user

    @cached_property
    def _user(self) -> str:
        """Tells users apart by their cache folders, and names none."""
        return sha256(ascii(str(home().absolute())).encode()).hexdigest()[:12]

    def _tell(self, cause: str) -> None:
        if cause not in self._told:
            self._told.add(cause)
            self._on_notice(Notice("", "fallback", cause))

    # Older records have no `sources`, so where their options came from is inferred.

    def _inferred_settings(self, live: Generation, name: str) -> set[str]:
        """The settings that are taken to have come from files."""
        values = _file_options(live.settings)
        today = {option: _described(option, value) for option, value in self._in_files.items()}
        if not self.is_default_store:
            then = {**today, **self._indexed_settings_file(live, name)}
            then["embedder"] = today.get("embedder", "default")
            return {option for option in _IN_FILES if _is_same(values[option], then.get(option))}
        # No repository's file can have given these.
        by_user = {o for o, v in values.items() if _needs_consent(o, v) or _CALLABLE in str(v)}
        by_user |= {SERVES[option][0] for option in live.settings["chunking"].keys() & SERVES}
        return set(_IN_FILES) - (by_user - today.keys())

    def _inferred_walk(self, live: Generation, name: str, stored: JsonObject) -> dict[str, Any]:
        """The walk options that are taken to have come from calls."""
        unexplained = {
            option: value
            for option, value in stored.items()
            if value != self._walk_in_files.get("user_exclude" if option == "exclude" else option)
        }
        if not self.is_default_store:
            then = self._indexed_settings_file(live, name)
            return {o: v for o, v in unexplained.items() if not _is_same(v, then.get(o))}
        # What was kept from an embedding server stays kept from it.
        is_remote = live.settings["embedder"].startswith(("http:", "https:", "openai:"))
        kept = {o: v for o, v in stored.items() if is_remote and o in ("include", "exclude")}
        if self._files is not None and (dropped := unexplained.keys() - kept.keys()):
            flags = ", ".join(map(_flag, sorted(dropped)))
            self._tell(f"the index now follows today's settings: if it had {flags}, give it again")
        return kept

    def _indexed_settings_file(self, live: Generation, name: str) -> dict[str, Any]:
        """The project's settings file as it was last indexed, if it was."""
        for file in SETTINGS_FILES:
            data = (
                (self._store.read(live, name, file) or FileText()).whole().encode(errors="replace")
            )
            with contextlib.suppress(OptionError):
                if table := settings_table(file, data):
                    return table
        return {}


class Settings:
    """The chunk options and the embedder of a generation: the `stored` ones, overlaid with `given`.

    In `given`, None stands for the default. Terms and vectors are made with `prefix` before each
    path. A default index sets it so that they are the same from any folder of a repository.
    """

    def __init__(
        self,
        stored: JsonObject | None,
        given: Mapping[str, Any],
        embedder: Embedder,
        consent: "Consent",
        prefix: str | None = None,
    ) -> None:
        self._stored, self._given, self._consent = stored, given, consent
        self.embedder = embedder
        self.prefix: str = (stored or {}).get("prefix", "") if prefix is None else prefix
        kept = dict(stored["chunking"]) if stored else {}
        for name, (served, _) in SERVES.items():
            if given.get(served, kept.get(served)) != kept.get(served):
                kept.pop(name, None)
        self._options = {
            name: value for name, value in {**kept, **given}.items() if value is not None
        }

    @cached_property
    def document(self) -> JsonObject:
        """What a generation with these settings keeps. Equal documents give equal indexes."""
        chunking = {name: _described(name, value) for name, value in self._options.items()}
        before = self._stored["chunking"] if self._stored else None
        if chunking != before and self._cuts_as(before, chunking):
            chunking = dict(before or {})
        return {
            "chunking": chunking,
            "embedder": _described("embedder", self.embedder),
            "identity": self.embedder.identity,
            "versions": [CHUNKING_VERSION, INDEXING_VERSION],
        } | ({"prefix": self.prefix} if self.prefix else {})

    @cached_property
    def chunking(self) -> ChunkOptions:
        """The options to cut with. Raises if they cannot work here."""
        tokenizer = self._options.get("tokenizer")
        if isinstance(tokenizer, str) and tokenizer.startswith(_CALLABLE):
            raise OptionError(_only_from_python("tokenizer", tokenizer))
        return ChunkOptions.of(**self._arguments(self._options))

    def approved(self) -> dict[str, Any]:
        """Its embedder and options as this user gave them. Raises if they have not named one."""
        return {
            name: self._consent.approved(name, _described(name, value, with_key=True))
            for name, value in {**self._options, "embedder": self.embedder}.items()
        }

    def differ_from(self, generation: Generation | None) -> bool:
        return generation is None or generation.settings != self.document

    def change_from(self, generation: Generation) -> str:
        """How they differ from that generation's, in words."""
        if generation.settings["chunking"] != self.document["chunking"]:
            return "the chunking options have changed"
        if generation.settings["versions"] != self.document["versions"]:
            return "another release of Seamline made this index"
        if generation.settings.get("prefix", "") != self.prefix:
            return "the top of its repository has changed"
        return "the embedder has changed"

    def _cuts_as(self, before: JsonObject | None, now: JsonObject) -> bool:
        """Whether the options differ only in spelling, as when a default is named."""

        def filled(options: JsonObject) -> ChunkOptions:
            return ChunkOptions.with_defaults(**self._arguments(options))

        filled(self._options)  # a wrong option is the caller's error
        try:
            return before is not None and filled(before) == filled(now)
        except SeamlineError:  # such as a model that has since been deleted
            return False

    def _arguments(self, options: JsonObject) -> dict[str, Any]:
        """Options that may have been stored, as keywords of `Chunker`."""
        options = {
            name: value if value is self._given.get(name) else self._consent.approved(name, value)
            for name, value in options.items()
        }
        if isinstance(options.get("semantic"), dict):
            options["semantic"] = SemanticSettings(**options["semantic"])
        return options | {"embedder": self.embedder}


def is_unmasked(record: JsonObject | None) -> bool:
    """Whether some of a project's vectors and summaries may be made from text with its secrets."""
    return bool(record and record.get("sources", {}).get("unmasked"))


def prepare_alike(one: JsonObject, other: JsonObject) -> bool:
    """Whether two generations' settings make the same of a file at one place in a repository."""
    if _CALLABLE in json.dumps(one):  # two functions may share a name
        return False
    if one["chunking"].get("context"):  # the path below the root is then a part of the size
        return one == other
    return {**one, "prefix": ""} == {**other, "prefix": ""}


def main_settings(stored: JsonObject) -> dict[str, Any]:
    """The main ones of a generation's settings, to show: with defaults, and without any key."""
    main, given = ("strategy", "size", "overlap", "tokenizer"), stored["chunking"]
    options = ChunkOptions.with_defaults(**{name: given[name] for name in main if name in given})
    return {
        **{name: getattr(options, name) for name in main},
        "engine": given.get("engine", options.engine.name),
        "embedder": _without_key(stored["embedder"]),
    }


@dataclass(frozen=True)
class Consent:
    """What this user has named of the servers, downloads and files that a store may ask for.

    `today` holds the options of the call and of the user's settings. What was once named for a
    store is remembered in the cache folder. All in a store that `is_own` was named by this user.
    """

    store: str
    is_own: bool
    today: tuple[Mapping[str, Any], ...] = field(default=(), repr=False)
    remembers: bool = True

    def approved(self, option: str, stored: Any) -> Any:
        """A stored value as this user gave it, with any key. Raises if they never did."""
        if not _needs_consent(option, stored):
            return stored
        public = _without_key(stored)
        digest = sha256(json.dumps([self.store, option, public]).encode()).hexdigest()
        file = home() / "named" / f"{digest[:32]}.json"
        earlier = _recall(file)
        for value in (options.get(option) for options in self.today):
            if isinstance(value, str) and _without_key(value) == public:
                if self.remembers and value != earlier:
                    _remember(file, value)
                return value
        if earlier or self.is_own:
            return earlier or stored
        command = "`seamline search` or `index`" if option == "embedder" else "`seamline index`"
        raise OptionError(
            f"{self.store} has a setting that you have not named, so it is not used: if you trust "
            f"it, give {_flag(option)} {shlex.quote(public)} to {command} once "
            f"(in Python, {option}=)"
        )


def _needs_consent(option: str, value: Any) -> bool:
    """Whether a value names something to load. A function's name is never imported."""
    is_open = option in _BUILT_IN and isinstance(value, str) and not value.startswith(_CALLABLE)
    return is_open and value not in _BUILT_IN[option]


def _recall(file: Path) -> str | None:
    with contextlib.suppress(OSError, ValueError):
        if is_mine(file) and isinstance(value := json.loads(file.read_bytes()), str):
            return value
    return None


def _remember(file: Path, value: str) -> None:
    with contextlib.suppress(OSError):  # it then has to be named again
        private_folder(file.parent)
        file.touch(0o600)
        if is_mine(file):
            file.write_text(json.dumps(value), encoding="ascii")


def stored_embedder(stored: JsonObject, consent: Consent) -> Embedder:
    """The embedder that stored settings name. It fails on use if it cannot be had here."""
    spec = stored["embedder"]
    if spec.startswith(_CALLABLE):
        return _Absent(stored, _only_from_python("embedder", spec))
    try:
        spec = consent.approved("embedder", spec)
    except OptionError as error:
        return _Absent(stored, str(error))
    try:
        return load_embedder(spec)
    except OptionError:
        cause = f"the index's embedder {_without_key(spec)} is gone: name one with --embedder"
        return _Absent(stored, cause)


class _Absent(Embedder):
    """Stands in for an embedder that cannot be had, so that a search by keywords still works."""

    def __init__(self, stored: JsonObject, cause: str) -> None:
        super().__init__(stored["embedder"])
        self._identity, self._cause = str(stored["identity"]), cause

    def _fingerprint(self) -> str:
        return self._identity

    def _encode(self, texts: list[str], query: bool) -> Any:
        raise OptionError(self._cause)


def _only_from_python(option: str, described: str) -> str:
    name = described.removeprefix(_CALLABLE)
    return f"the index's {option} is the function {name}: pass it to Index, or name another"


def _described(name: str, value: Any, with_key: bool = False) -> Any:
    """An option as a store keeps it: JSON, which means the same from any working folder."""
    if isinstance(value, os.PathLike) or name == "engine_model":
        return str(Path(value).expanduser().resolve())
    if name == "tokenizer" and isinstance(value, str) and os.path.isfile(value):  # noqa: PTH113
        return str(Path(value).resolve())
    if isinstance(value, Embedder | str):
        text = value if isinstance(value, str) else value.spec
        return text if with_key or name not in ("embedder", "endpoint") else _without_key(text)
    if isinstance(value, bool | int | float | None):
        return value
    if dataclasses.is_dataclass(value) and not callable(value):
        fields = dataclasses.fields(value)
        return {field.name: _described("", getattr(value, field.name)) for field in fields}
    if isinstance(value, dict):
        return value
    if loaded := as_loaded(value):
        digest = sha256(loaded.to_str().encode()).hexdigest()[:16]
        return f"{_CALLABLE}tokenizers.Tokenizer.{digest}"
    if callable(value):
        named = value if hasattr(value, "__qualname__") else type(value)
        return f"{_CALLABLE}{named.__module__}.{named.__qualname__}"
    if hasattr(value, "__index__"):
        return int(value)
    if isinstance(value, list | tuple | set | frozenset):
        return sorted(value) if name.endswith("category") else list(value)
    raise OptionError(f"an index cannot keep a {type(value).__name__} as its {name}: give a name")


def _without_key(value: str) -> str:
    """What a store may keep of a URL that has a key in its query."""
    return _KEY_IN_QUERY.sub(r"\1***", value) if "://" in value else value


def _file_options(settings: JsonObject) -> dict[str, Any]:
    """A generation's value for each setting that a file can give."""
    chunking = {option: settings["chunking"].get(option) for option in _IN_FILES}
    return chunking | {"embedder": settings["embedder"]}


def _unusual(walk: Mapping[str, Any]) -> dict[str, Any]:
    """The walk options that differ from their defaults, as JSON has them."""
    usual, now = asdict(WalkOptions()), asdict(WalkOptions(**walk))
    return {name: json.loads(json.dumps(now[name])) for name in now if now[name] != usual[name]}


def _is_same(stored: Any, written: Any) -> bool:
    """Whether a store and a file agree. A file may have one string where a store has a list."""
    as_list = written if isinstance(written, list) else [written]
    if isinstance(stored, list):
        return set(map(str, stored)) == set(map(str, as_list))
    return bool(stored == written)


def _flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"
