"""Cuts texts and files into chunks: `Chunker`, `chunk` and `outline`, and `cut` behind them all.

A strategy proposes seams, the fitter picks among them, and the spans that it makes are labelled.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from seamline import checks
from seamline.chunking.files import map_files, told_apart
from seamline.chunking.fitter import FREE, Fitter, Piece, Seams, Span
from seamline.chunking.labels import Contexts, label
from seamline.chunking.options import SERVES as SERVES
from seamline.chunking.options import STRATEGIES, ChunkOptions, SemanticSettings
from seamline.chunking.options import checked_overlap as checked_overlap
from seamline.chunking.options import embedder_beside as embedder_beside
from seamline.chunking.options import own_options as own_options
from seamline.chunking.strategies import ParsedSource, by_lines, by_prose, by_units
from seamline.errors import OptionError
from seamline.notices import OnNotice, log_notice
from seamline.records import Chunk, Source, Unit
from seamline.sources.entries import MAX_FILE_SIZE, WalkOptions
from seamline.sources.extract.converters import Converters
from seamline.sources.languages import check_language_option, choose_language, kind_of
from seamline.sources.secrets import mask_chunks, report_secrets
from seamline.sources.walk import PathName, names_of, walk
from seamline.structure.engines import make_engine
from seamline.structure.symbols import nest, within_depth
from seamline.structure.units import Structure
from seamline.tokens import Ruler, TokenizerSpec

if TYPE_CHECKING:
    from seamline.embedding import Embedder, EmbedderSpec, Vectors

_NORMAL_PATH = re.compile(r"/?+(?:(?!\./)[^/\\:]++/)*+(?!\.\Z)[^/\\:]++")


class Chunker:
    """Cuts texts and files into chunks. It pickles, and threads may share one.

    `size` and `tokenizer` default to the strategy's own. `overlap` is tokens, or a percentage such
    as "10%". Reports of skips, lossy decoding and fallbacks go to `on_notice`, or to `logging`.
    `embedder` and `semantic` serve strategy semantic; `endpoint` and `llm_model` engine llm.
    With a `project`, ids are those that an `Index` gives to the project of that name.
    Chunks are always exact. `redact` reports their secrets, and masks what a server is sent.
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
        semantic: SemanticSettings | None = None,
        project: str | None = None,
        redact: bool = True,
        on_notice: OnNotice | None = None,
    ) -> None:
        self._options = ChunkOptions.of(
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
            redact=redact,
        )
        self._project = project or ""
        self._on_notice = log_notice if on_notice is None else on_notice

    def chunk(
        self, text: str, path: PathName | None = None, language: str | None = None
    ) -> list[Chunk]:
        """The chunks of `text`. `path` is never opened: it names the language and the chunks."""
        source = make_source(text, path, language, self._on_notice)
        return cut_for_user(
            self._options, source, id_path_of(source), self._on_notice, self._project
        )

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
        follow: bool = False,
        max_file_size: int = MAX_FILE_SIZE,
        encoding: str | None = None,
        extract: bool | None = None,
        converters: Converters | None = None,
    ) -> Iterator[Chunk]:
        """The chunks of files and folders, streamed in path order from `jobs` processes.

        `encoding` is that of the files that are not UTF-8, which is otherwise guessed. Documents
        give their text: `extract` forces or forbids that, and `converters` are as for `extract()`.
        """
        options = WalkOptions(
            names_of(include),
            names_of(exclude),
            hidden,
            no_ignore,
            max_file_size,
            follow,
            encoding=encoding,
            extract=extract,
            converters=converters,
        )
        names = names_of(paths)
        results = map_files(
            partial(cut_for_user, self._options, project=self._project),
            told_apart(names, walk(names, options, self._on_notice)),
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
    depth: int | None = None,
    engine: str = "syntax",
    engine_model: PathName | None = None,
    endpoint: str | None = None,
    llm_model: str | None = None,
    redact: bool = True,
    on_notice: OnNotice | None = None,
) -> list[Unit]:
    """The top-level units of `text`, each with its children, down to `depth` levels."""
    if depth is not None:
        checks.whole("depth", depth, 1)
    chosen = make_engine(engine, engine_model, endpoint, llm_model, redact)
    report = log_notice if on_notice is None else on_notice
    units = chosen.parse(make_source(text, path, language, report), report).units
    return list(units) if depth is None else nest(within_depth(units, depth))


def cut(
    options: ChunkOptions,
    source: Source,
    id_path: str,
    on_notice: OnNotice,
    project: str = "",
    *,
    ruler: Ruler | None = None,
    parse: Callable[[], Structure] | None = None,
    windows: Sequence[tuple[int, int]] = (),
    shortest: int = 0,
) -> list[Chunk]:
    """Cut `source` into labelled chunks, whose ids come from `project` and `id_path`.

    A caller that shares work gives its `ruler`, and `parse` to get the structure if it is needed.
    `windows` are spans to cut one by one, in place of the whole text. A chunk of fewer than
    `shortest` tokens joins a neighbour.
    """
    if not source.text or source.text.isspace():
        return []
    ruler, size = ruler or options.counter.ruler(source.text), options.size
    parse = parse or partial(options.engine.parse, source, on_notice)
    parsed = ParsedSource(source, options, ruler, parse)
    seams = _propose(parsed)
    if windows:
        seams = replace(seams, runs=[[Piece(*window, 0, FREE, None)] for window in windows])
    contexts = None
    if options.context:
        has_tables = kind_of(source.language) != "code" and source.language != "text"
        header = parsed.structure.table_header if has_tables else lambda offset: ""
        contexts = Contexts(source.text, id_path, header, ruler.count, size // 4)
    spans = Fitter(seams, ruler, size, options.overlap, contexts).fit()
    if shortest:
        spans = _without_short(spans, ruler, size, shortest)
    return label(source, spans, id_path, project, options.categories.wanted)


def cut_for_user(
    options: ChunkOptions, source: Source, id_path: str, on_notice: OnNotice, project: str = ""
) -> list[Chunk]:
    """`cut`, for chunks that are handed out as they are: the secrets in them are reported."""
    if options.engine.redact:
        report_secrets(source, on_notice)
    return cut(options, source, id_path, on_notice, project)


def _propose(parsed: ParsedSource) -> Seams:
    """The seams of the strategy that was chosen."""
    seams = STRATEGIES[parsed.options.strategy].seams
    if seams == "topics":
        from seamline.chunking.semantic import topic_seams  # no other strategy pays for NumPy

        return topic_seams(parsed)
    if seams == "lines":
        return by_lines(parsed)
    if seams == "prose" or (seams == "auto" and kind_of(parsed.source.language) == "prose"):
        return by_prose(parsed)
    return by_units(parsed, one_each=seams == "units")


def _without_short(spans: list[Span], ruler: Ruler, size: int, minimum: int) -> list[Span]:
    """Join each span under `minimum` tokens to a neighbour, if it fits with one."""

    def joins(first: Span, second: Span) -> bool:
        if not ruler.fits(first.start, second.end, size):
            return False
        tokens = ruler.size(first.start, second.end)
        if tokens > size:
            return False
        first.end, first.tokens = second.end, tokens
        first.pieces += second.pieces
        return True

    kept: list[Span] = []
    for span, following in zip(spans, [*spans[1:], None], strict=True):
        if not (kept and kept[-1].tokens < minimum and joins(kept[-1], span)):
            kept.append(span)
        last = kept[-1]
        if last.tokens >= minimum or len(kept) < 2:
            continue
        # A short span goes with what follows, as a head or an import does, unless it ends a scope.
        goes_on = following and (
            ruler.fits(last.start, following.end, size)
            and (_siblings(last, following) or not _siblings(kept[-2], last))
        )
        if not goes_on and joins(kept[-2], last):
            kept.pop()
    return kept


def _siblings(first: Span, second: Span) -> bool:
    return first.pieces[-1].inside is second.pieces[0].inside


def vectors_of(chunks: list[Chunk], text: str, id_path: str, embedder: "Embedder") -> "Vectors":
    """A vector for each of the chunks of one file's `text`, as an index would have it."""
    shown = mask_chunks(text, chunks) if embedder.redact else chunks
    return embedder.embed_chunks(replace(chunk, path=id_path) for chunk in shown)


def make_source(
    text: str, path: PathName | None, language: str | None, on_notice: OnNotice = log_notice
) -> Source:
    """A caller's text as a source, with its language chosen."""
    if not isinstance(text, str):
        raise OptionError(
            f"text is a {type(text).__name__}, not a str; decode it, or use Chunker.chunk_paths"
        )
    name = "" if path is None else os.fspath(path)
    return Source(
        name, text, choose_language(name, text, check_language_option(language), on_notice)
    )


def id_path_of(source: Source) -> str:
    """The path that the ids of a caller's text come from: the same on every system."""
    path = source.path
    return PurePath(path).as_posix() if path and not _NORMAL_PATH.fullmatch(path) else path
