"""The SQLite file: its schema, transactions and lock, its errors, and how values are encoded."""

import contextlib
import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from zlib import crc32

from seamline.errors import SeamlineError
from seamline.home import private_folder
from seamline.records import Chunk
from seamline.stores.base import BusyError, Generation, StaleSnapshotError, StoreError

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"Seam", "big")
# The key of a chunk or region is its file's id, shifted by this, plus its place in the file.
SHIFT = 28
THE_FILE = "generation = ? AND project = ? AND path = ?"

_BUSY_SECONDS = 60
_compact_json = json.JSONEncoder(separators=(",", ":")).encode  # `dumps` would make one each time
_CREATING = threading.Lock()
_SCHEMA = f"""
CREATE TABLE generations(id INTEGER PRIMARY KEY AUTOINCREMENT, settings BLOB NOT NULL,
    dimensions INTEGER NOT NULL, live INTEGER NOT NULL, version BLOB NOT NULL,
    graph_last_file INTEGER NOT NULL DEFAULT 0, graph_size INTEGER NOT NULL DEFAULT 0);
CREATE TABLE projects(generation INTEGER, name BLOB, record BLOB NOT NULL,
    PRIMARY KEY(generation, name)) WITHOUT ROWID;
CREATE TABLE files(id INTEGER PRIMARY KEY AUTOINCREMENT, generation INTEGER NOT NULL,
    project BLOB NOT NULL, path BLOB NOT NULL, stamp TEXT NOT NULL, digest TEXT NOT NULL,
    skipped BLOB NOT NULL, language TEXT NOT NULL, segment INTEGER, first INTEGER NOT NULL,
    chunks INTEGER NOT NULL, regions INTEGER NOT NULL, columns BLOB NOT NULL,
    UNIQUE(generation, project, path));
CREATE INDEX files_by_segment ON files(segment, first, chunks, regions);
CREATE TABLE file_details(id INTEGER PRIMARY KEY, vector BLOB NOT NULL,
    region_vectors BLOB NOT NULL, gaps TEXT NOT NULL);
CREATE TABLE chunks(key INTEGER PRIMARY KEY, id TEXT NOT NULL, fields TEXT NOT NULL,
    text BLOB NOT NULL);
CREATE TABLE vectors(key INTEGER PRIMARY KEY, passage INTEGER NOT NULL, vector BLOB NOT NULL);
CREATE INDEX vectors_by_passage ON vectors(passage);
CREATE TABLE regions(key INTEGER PRIMARY KEY, start_line INTEGER NOT NULL,
    end_line INTEGER NOT NULL, summary BLOB NOT NULL);
CREATE TABLE segments(id INTEGER PRIMARY KEY AUTOINCREMENT, generation INTEGER NOT NULL,
    size INTEGER NOT NULL, directory BLOB NOT NULL);
CREATE TABLE postings(key INTEGER PRIMARY KEY, block BLOB NOT NULL);
CREATE TABLE graphs(key INTEGER PRIMARY KEY, part BLOB NOT NULL);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = 1
"""
# What format 2 adds. `{0}` is the database that gets it.
_ADDED_TABLES = """
CREATE TABLE {0}.extras(id INTEGER PRIMARY KEY, pages TEXT NOT NULL, metadata TEXT,
    symbols BLOB NOT NULL);
CREATE TABLE {0}.tags(tag TEXT, file INTEGER, PRIMARY KEY(tag, file)) WITHOUT ROWID;
CREATE INDEX {0}.tags_by_file ON tags(file);
PRAGMA {0}.user_version = 2
"""


class Database:
    """One connection, opened on first use, which threads take turns at."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._mutex = threading.RLock()
        self._has_spare = self._has_large_cache = False
        self._frozen: tuple[int, ...] | None = None  # the `_stamp` of a file read without locks

    def close(self) -> None:
        with self._mutex:
            if self._connection:
                self._connection.close()
                self._connection = None

    def exists(self) -> bool:
        with self._mutex, self._store_errors():
            return self._open(create=False) is not None

    @contextlib.contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        with self._mutex, self._store_errors():
            connection = self._open(create=True)
            assert connection
            if connection.in_transaction:
                yield connection
                return
            begin = "BEGIN IMMEDIATE" if write else "BEGIN"
            connection.execute(begin)
            try:
                if self._has_spare and _format(connection) == FORMAT:  # it has been migrated
                    for statement in ("ROLLBACK", "DETACH spare", begin):
                        connection.execute(statement)
                    self._has_spare = False
                if write:
                    self.enlarge_cache()
                    _migrate(connection)
                yield connection
                connection.commit()
            finally:
                connection.rollback()
                if self._frozen and self._frozen[:-1] != self._stamp()[:-1]:
                    raise StaleSnapshotError(f"{self.path} was written to meanwhile: try again")

    def enlarge_cache(self) -> None:
        """Keep many pages from now on. One search reads each once, so it is quicker without."""
        if self._connection and not self._has_large_cache:
            self._connection.execute("PRAGMA cache_size = -65536")
            self._has_large_cache = True

    def shrink(self) -> None:
        """Give free pages back to the file system."""
        with self._mutex, self._store_errors():
            if connection := self._open(create=False):
                connection.executescript("PRAGMA incremental_vacuum")

    @contextlib.contextmanager
    def lock(self, wait: float) -> Iterator[None]:
        """A transaction on an empty side file: it is portable, and dies with its holder."""
        with self._mutex, self._store_errors():
            self._open(create=True)
            _create(name := f"{self.path.resolve()}-lock", self.path.stat().st_mode & 0o666)
            side = sqlite3.connect(
                name, timeout=0.05, isolation_level=None, check_same_thread=False
            )
        with contextlib.closing(side):
            with self._store_errors():
                for statement in ("PRAGMA journal_mode = OFF", "BEGIN IMMEDIATE"):
                    self._retry_while_busy(side, statement, wait)
            yield

    def _retry_while_busy(
        self, connection: sqlite3.Connection, statement: str, wait: float
    ) -> None:
        # In short waits, which Ctrl-C can end.
        deadline = time.monotonic() + wait
        while True:
            try:
                connection.execute(statement)
                return
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                    raise
                time.sleep(0.02)

    def _open(self, create: bool) -> sqlite3.Connection | None:
        if (
            self._connection
            and self._frozen
            and not self._connection.in_transaction
            and self._frozen != self._stamp()
        ):
            self.close()
        if self._connection:
            return self._connection
        if create:
            private_folder(self.path.parent)
            _create(os.path.realpath(self.path), 0o600)  # SQLite gives its side files the same mode
        elif not self.path.exists():
            return None
        if not self.path.is_file():
            raise StoreError(f"{self.path} is not a file: name a file for the store")
        # The file is only ever read through SQLite: closing any other handle would drop its locks.
        connection = self._connect()
        try:
            if self._is_blank(connection):
                if not create:
                    return None
                self._create_tables(connection)
            self._has_spare = _format(connection) < FORMAT
            if self._has_spare:  # reading migrates nothing, so empty tables stand in for the new
                connection.executescript(
                    f"ATTACH ':memory:' AS spare; {_ADDED_TABLES}".format("spare")
                )
            connection.executescript(
                "PRAGMA synchronous = FULL; PRAGMA cache_size = -512;"
                "PRAGMA secure_delete = FAST;"
                "PRAGMA journal_size_limit = 67108864; PRAGMA trusted_schema = OFF"
            )
            self._connection, self._has_large_cache = connection, False
            return connection
        finally:
            if not self._connection:
                connection.close()

    def _connect(self) -> sqlite3.Connection:
        """In a folder that cannot take SQLite's side files, it reads the file as frozen."""
        stamp = self._stamp()
        is_frozen = not stamp[-1] and not os.access(self.path.resolve().parent, os.W_OK)
        self._frozen = stamp if is_frozen else None
        return sqlite3.connect(
            f"{self.path.as_uri()}?immutable=1" if is_frozen else self.path,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=is_frozen,
        )

    def _stamp(self) -> tuple[int, ...]:
        """What changes when the file is written to, and last whether a writer has it open."""
        status = self.path.stat()
        has_log = Path(f"{self.path.resolve()}-wal").exists()
        return status.st_ino, status.st_size, status.st_mtime_ns, has_log

    def _is_blank(self, connection: sqlite3.Connection) -> bool:
        """Whether the file holds nothing. Raises unless it is that, or an index that we read."""
        size = self.path.stat().st_size
        application, version, tables = connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application == APPLICATION_ID and version > FORMAT:
            raise StoreError(
                f"{self.path} has the newer format {version}, and this Seamline reads {FORMAT}: "
                "upgrade Seamline, or name another store"
            )
        if application == APPLICATION_ID and version > 0:
            return False
        if application or version or tables or size == 1:  # SQLite takes one byte for an empty file
            raise self._foreign()
        return True

    def _create_tables(self, connection: sqlite3.Connection) -> None:
        for pragma in ("page_size = 8192", "auto_vacuum = INCREMENTAL", "journal_mode = WAL"):
            self._retry_while_busy(connection, f"PRAGMA {pragma}", _BUSY_SECONDS)
        connection.execute("BEGIN IMMEDIATE")
        if self._is_blank(connection):
            for statement in _SCHEMA.split(";"):
                connection.execute(statement)
            _migrate(connection)
        connection.commit()

    @contextlib.contextmanager
    def _store_errors(self) -> Iterator[None]:
        """Turn whatever goes wrong into a `StoreError` that says what to do."""
        try:
            yield
        except SeamlineError:
            raise
        except OSError as error:
            raise StoreError(
                f"cannot use the store {self.path} ({error.strerror}): name another with --store"
            ) from error
        except sqlite3.Error as error:
            raise self._store_error(error) from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            # SQLite checks the structure of its pages, but not the values in them.
            raise self._damaged(error) from error

    def _store_error(self, error: sqlite3.Error) -> StoreError:
        match _code(error):
            case sqlite3.SQLITE_BUSY:
                return BusyError(f"another process is writing to {self.path}: try again later")
            case sqlite3.SQLITE_NOTADB:
                return self._foreign()
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                return StoreError(
                    f"cannot write or read {self.path} ({error}): free some disk space and run "
                    "again; what was indexed so far is kept"
                )
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
                return StoreError(
                    f"cannot use the store {self.path} ({error}): make it and its folder "
                    "writable, or name another with --store"
                )
        return self._damaged(error)

    def _foreign(self) -> StoreError:
        return StoreError(
            f"{self.path} is not a Seamline index, or is a damaged one, and was left as it is: "
            "name another file with --store, or delete it"
        )

    def _damaged(self, error: Exception) -> StoreError:
        return StoreError(
            f"the index {self.path} is damaged ({str(error)[:100]}): restore a backup, or delete "
            "it and index again, which loses any documents that were added to it"
        )


def _format(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA main.user_version").fetchone()[0])


def _migrate(connection: sqlite3.Connection) -> None:
    """Bring the file up to this format in the caller's transaction, so wholly or not at all."""
    if _format(connection) < FORMAT:
        for statement in _ADDED_TABLES.format("main").split(";"):
            connection.execute(statement)


def to_blob(text: str) -> bytes:
    """A user's string as a blob, since a file's name need not be Unicode."""
    return text.encode("utf-8", "surrogatepass")


def from_blob(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def keys_of(parent: int) -> tuple[int, int]:
    """The lowest and highest key that a row of this file, segment or generation can have."""
    return parent << SHIFT, ((parent + 1) << SHIFT) - 1


def rows_for(connection: sqlite3.Connection, statement: str, keys: Iterable[int]) -> sqlite3.Cursor:
    """Run a query whose `{}` is a list of whole numbers, of any length."""
    return connection.execute(statement.format(",".join(map("{:d}".format, keys))))


def tagged(connection: sqlite3.Connection, tags: Iterable[str]) -> set[int]:
    """The ids of the files, in any generation, that have one of these tags."""
    statement = "SELECT file FROM tags WHERE tag = ?"
    return {file for tag in tags for (file,) in connection.execute(statement, (tag,))}


def checksummed(data: bytes | memoryview) -> bytes:
    """`data` with its CRC-32 in front, for what a reader would trust without looking."""
    return crc32(data).to_bytes(4, "little") + data


def verified(data: bytes) -> bytes:
    """What `checksummed` was given."""
    if crc32(data[4:]) != int.from_bytes(data[:4], "little"):
        raise ValueError("a checksum fails")
    return data[4:]


def generation_of(row: tuple[Any, ...]) -> Generation:
    return Generation(row[0], json.loads(verified(row[1])), row[2], bool(row[3]))


def chunk_row(key: int, chunk: Chunk) -> tuple[int, str, str, bytes]:
    """A row of the table `chunks`. The path and the language are kept with the file."""
    place = chunk.start, chunk.end, chunk.start_line, chunk.end_line, chunk.tokens
    fields = (*place, chunk.category, chunk.scope, chunk.names, chunk.context)
    pages = () if chunk.page is None else (chunk.page, chunk.end_page)
    return key, chunk.id, _compact_json(fields + pages), to_blob(chunk.text)


def chunk_of(path: str, language: str, chunk_id: str, fields: str, text: bytes) -> Chunk:
    start, end, start_line, end_line, tokens, category, scope, names, *rest = json.loads(fields)
    return Chunk(
        chunk_id, path, language, from_blob(text), start, end, start_line, end_line, tokens,
        category, tuple(scope), tuple(names), *rest,
    )  # fmt: skip


def _create(name: str, mode: int) -> None:
    """An empty file, unless it is there. Closing it must not drop a lock of another thread's."""
    with _CREATING, contextlib.suppress(FileExistsError):
        os.close(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode))


def _code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0) or 0) & 0xFF
