"""Search for those who go on to read the files: `pack --query` and MCP."""

from hashlib import sha256

from seamline.indexing.index import Index
from seamline.indexing.projects import Place
from seamline.notices import OnNotice
from seamline.sources import WalkOptions


def index_for(root: str, options: WalkOptions, on_notice: OnNotice) -> Index:
    """The index that `seamline search` uses, or one beside it if the walk is not the usual one.

    An index keeps its walk's options, so giving ours to the usual one would change it for good.
    That one may in turn have been made with other options: check each hit against its file.
    """
    if options == WalkOptions():
        return Index(root, on_notice=on_notice)
    usual = Place.of(root).default_store()
    store = usual.with_stem(f"{usual.stem}-{sha256(ascii(options).encode()).hexdigest()[:8]}")
    walk = {name: getattr(options, name) for name in options.__dataclass_fields__}
    return Index(root, store, on_notice=on_notice, **walk)
