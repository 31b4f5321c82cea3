"""A collection in one schema of PostgreSQL, with pgvector. docs/servers.md has the layout."""

from seamline.extras import require
from seamline.indexing.stores.base import Store


def connect(url: str) -> Store:
    require("postgres", "a PostgreSQL store", "psycopg")
    from seamline.indexing.stores.postgres.store import PostgresStore

    return PostgresStore(url)
