"""Which `Index` the `search` command means when its PATH is left out."""

from seamline.indexing.index import Index
from seamline.indexing.projects import Place
from seamline.indexing.updating import live_generation
from seamline.sources import OnNotice


def open_for_search(
    path: str | None, store: str | None, project: str | None, on_notice: OnNotice
) -> Index:
    """A store that is named without a path is searched whole, and gains no project by that.

    The current folder is refreshed if it is one of the store's projects, or if the store is new.
    """
    if path is not None or store is None:
        return Index("." if path is None else path, store, project=project, on_notice=on_notice)
    whole = Index(None, store, project=project, on_notice=on_notice)
    kept = whole._collection.store
    live, here = live_generation(kept), Place.of(".").location
    if live is None:
        whole.close()
        return open_for_search(".", store, project, on_notice)
    for name, record in kept.projects(live).items():
        if record["location"] == here and project in (None, name):
            with Index(".", store, project=name, on_notice=on_notice) as local:
                local._collection.refresh()
    return whole
