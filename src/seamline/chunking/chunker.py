"""The public face of chunking: `Chunker`, `chunk` and `outline`."""

import os
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from seamline.chunking.cutter import Cutter, checked_overlap, checked_size
from seamline.chunking.files import log_notice, map_files
from seamline.chunking.selection import CategoryFilter
from seamline.chunking.strategies import find_strategy
from seamline.errors import OptionError
from seamline.records import Chunk, Source, Unit
from seamline.sources import (
    MAX_FILE_SIZE,
    OnNotice,
    WalkOptions,
    check_language_option,
    choose_language,
    walk,
)
from seamline.structure.engines import make_engine
from seamline.tokens import TokenizerSpec

if TYPE_CHECKING:
    from seamline.chunking.semantic import SemanticSettings
    from seamline.embedding import Embedder, EmbedderSpec

PathName = str | os.PathLike[str]


def make_cutter(
    *,
    strategy: str = "auto",
    size: int | None = None,
    overlap: int | str = 0,
    tokenizer: TokenizerSpec | None = None,
    engine: str = "syntax",
    engine_model: PathName | None = None,
    endpoint: str | None = None,
    llm_model: str | None = None,
    context: bool = False,
    category: str | Iterable[str] = (),
    exclude_category: str | Iterable[str] = (),
    embedder: "EmbedderSpec" = None,
    semantic: "SemanticSettings | None" = None,
) -> Cutter:
    """Check `Chunker`'s options and fill in the strategy's defaults."""
    defaults = find_strategy(strategy)
    size = checked_size(defaults.size if size is None else size)
    return Cutter(
        strategy,
        size,
        checked_overlap(overlap, size),
        defaults.tokenizer if tokenizer is None else tokenizer,
        make_engine(engine, engine_model, endpoint, llm_model),
        bool(context),
        CategoryFilter.of(category, exclude_category),
        *_semantic_options(strategy, embedder, semantic),
    )


def _semantic_options(
    strategy: str, embedder: "EmbedderSpec", settings: object
) -> "tuple[Embedder, SemanticSettings] | tuple[None, None]":
    if strategy != "semantic":
        if settings is not None:
            raise OptionError(f"semantic settings do nothing under {strategy}; choose 'semantic'")
        return None, None
    from seamline.chunking.semantic import SemanticSettings
    from seamline.embedding import load_embedder

    if not isinstance(settings, SemanticSettings | None):
        raise OptionError("semantic must be a seamline.SemanticSettings")
    return load_embedder(embedder), settings or SemanticSettings()


class Chunker:
    """Cuts texts and files into chunks. It pickles, and threads may share one.

    `size` and `tokenizer` default to the strategy's own. `overlap` is tokens, or a percentage such
    as "10%". Reports of skips, lossy decoding and fallbacks go to `on_notice`, or to `logging`.
    `embedder` and `semantic` serve strategy semantic; `endpoint` and `llm_model` engine llm.
    """

    def __init__(
        self,
        *,
        strategy: str = "auto",
        size: int | None = None,
        overlap: int | str = 0,
        tokenizer: TokenizerSpec | None = None,
        engine: str = "syntax",
        engine_model: PathName | None = None,
        endpoint: str | None = None,
        llm_model: str | None = None,
        context: bool = False,
        category: str | Iterable[str] = (),
        exclude_category: str | Iterable[str] = (),
        embedder: "EmbedderSpec" = None,
        semantic: "SemanticSettings | None" = None,
        on_notice: OnNotice | None = None,
    ) -> None:
        self._cutter = make_cutter(
            strategy=strategy,
            size=size,
            overlap=overlap,
            tokenizer=tokenizer,
            engine=engine,
            engine_model=engine_model,
            endpoint=endpoint,
            llm_model=llm_model,
            context=context,
            category=category,
            exclude_category=exclude_category,
            embedder=embedder,
            semantic=semantic,
        )
        self._cutter.check_size()
        self._on_notice = log_notice if on_notice is None else on_notice

    def chunk(
        self, text: str, path: PathName | None = None, language: str | None = None
    ) -> list[Chunk]:
        """The chunks of `text`. `path` is never opened: it names the language and the chunks."""
        source = make_source(text, path, language, self._on_notice)
        return self._cutter.cut(source, id_path_of(source), self._on_notice)

    def chunk_paths(
        self,
        paths: PathName | Iterable[PathName],
        jobs: int | None = None,
        *,
        language: str | None = None,
        include: Iterable[str] = (),
        exclude: Iterable[str] = (),
        hidden: bool = False,
        no_ignore: bool = False,
        max_file_size: int = MAX_FILE_SIZE,
    ) -> Iterator[Chunk]:
        """The chunks of files and folders, streamed in path order from `jobs` processes."""
        options = WalkOptions(_listed(include), _listed(exclude), hidden, no_ignore, max_file_size)
        results = map_files(
            self._cutter.cut,
            walk(_listed(paths), options, self._on_notice),
            options,
            self._on_notice,
            language=check_language_option(language),
            jobs=jobs,
        )
        return (chunk for _, chunks in results for chunk in chunks or ())


def chunk(
    text: str, path: PathName | None = None, *, language: str | None = None, **options: Any
) -> list[Chunk]:
    """The chunks of `text`. `options` are those of `Chunker`."""
    return Chunker(**options).chunk(text, path, language)


def outline(
    text: str,
    path: PathName | None = None,
    *,
    language: str | None = None,
    engine: str = "syntax",
    engine_model: PathName | None = None,
    endpoint: str | None = None,
    llm_model: str | None = None,
    on_notice: OnNotice | None = None,
) -> list[Unit]:
    """The top-level units of `text`, each with its children."""
    chosen = make_engine(engine, engine_model, endpoint, llm_model)
    report = log_notice if on_notice is None else on_notice
    return list(chosen.parse(make_source(text, path, language, report), report).units)


def make_source(
    text: str, path: PathName | None, language: str | None, on_notice: OnNotice = log_notice
) -> Source:
    if not isinstance(text, str):
        raise OptionError(
            f"text is a {type(text).__name__}, not a str; decode it, or use Chunker.chunk_paths"
        )
    name = "" if path is None else os.fspath(path)
    return Source(
        name, text, choose_language(name, text, check_language_option(language), on_notice)
    )


def id_path_of(source: Source) -> str:
    return PurePath(source.path).as_posix() if source.path else ""


def _listed(given: PathName | Iterable[PathName]) -> list[str]:
    return [
        os.fspath(name) for name in ([given] if isinstance(given, str | os.PathLike) else given)
    ]
