"""What code imports, and which of a project's files each import means.

An import is read as a list of guesses, best first. A guess is the end of a path without its
extension, or a whole such path from the importer's folder if it starts with `./`.
"""

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from seamline.deferred import lazy
from seamline.structure.comments import line_pattern

Guesses = tuple[str, ...]

_FAMILIES = {
    **dict.fromkeys(("c", "cpp", "objc"), "c"),
    **dict.fromkeys(("javascript", "typescript", "tsx", "vue", "svelte"), "javascript"),
    **dict.fromkeys(("java", "kotlin", "scala", "groovy"), "java"),
    **dict.fromkeys(("css", "scss", "less"), "css"),
    "cython": "python",
}
HEADER_EXTENSIONS = (".h", ".hh", ".hpp", ".hxx", ".h++")
_FOLDER_MODULES = ("__init__", "index", "mod", "init")
_LONGEST_ENDING = 8
_MOST_OF_A_PACKAGE = 8

_INCLUDE = lazy(r'^[ \t]*+#[ \t]*+(?:include|import)[ \t]*+([<"])([^>"\n]{1,300})', re.M)
_PYTHON = lazy(
    r"^[ \t]*+(?:from[ \t]++([\w.]++)[ \t]++)?c?import\b[ \t]*+(?:\(([^()]{0,4000})|([\w., \t]*+))",
    re.M,
)
_SCRIPT = lazy(r"""\b(?:from|import|require)[ \t]*+\(?[ \t]*+["']([^"'\n]{1,300})["']""")
_DOTTED = lazy(r"^[ \t]*+import[ \t]++(?:static[ \t]++|qualified[ \t]++)?([\w.]{1,300})", re.M)
_GO = lazy(
    r'^(?:import[ \t]++|\t)(?:[\w.]++[ \t]++)?"([^"\n]{1,300})"[ \t\r]*+'
    rf"(?:{line_pattern('go')}|$)",
    re.M,
)
_RUST = lazy(
    r"^[ \t]*+(?:pub(?:\([\w ]*+\))?[ \t]++)?(?:mod[ \t]++(\w++);|use[ \t]++([\w:]{1,300}))", re.M
)
_PHP_USE = lazy(r"^[ \t]*+use[ \t]++([\w\\]{1,300})", re.M)
_LOAD = lazy(
    r"""(?:\b(?:require|include)(?:_relative|_once)?|@(?:import|use)|^[ \t]*+(?:source|\.(?= )))
    [ \t]*+\(?[ \t]*+(?:__DIR__[ \t.]*+)?["']?([\w./-]{1,300})""",
    re.M | re.X,
)

# Whole statements, in code whose comments and strings are blanked. Each starts after a line end.
_STATEMENTS = {
    "python": r"(?:from[ \t]++[\w.]++[ \t]++)?c?import\b[ \t]*+(?:\([^()]*+|(?:\\\r?\n|[^\n;])*+)",
    "javascript": r'import\b(?![.(])[\w\s$*,{}]{0,9999}+"++'
    r'|export\s*+(?:type\s*+)?(?:\*(?: as \w++)?|\{[\w\s$,]*+\})\s*+from\s*+"++'
    r'|(?:const|let|var)\b[\w\s$,:{}]{1,2000}+=\s*+require\("++\)',
    "c": r"#[ \t]*+(?:include|import)\b[^\n]*+|using\b[^\n;=(]*+;",
    "go": r"import\b[ \t]*+(?:\([^()]*+|[^\n]*+)",
    "rust": r"(?:pub(?:\([\w :]*+\))?[ \t]++)?(?:use\b[\w\s:,*{}#$]*+|extern crate\b[^\n]*+)",
    "csharp": r"(?:global )?using\b(?! var\b)[^\n;(]*+;",
    "php": r"(?:use|(?:require|include)(?:_once)?)\b[^\n]*+",
    "ruby": r"(?:require|require_relative|autoload)\b[^\n]*+",
}
_ANY_STATEMENT = r"import[ \t][^\n]*+"
_BINDING = lazy(r"(\*|\w++)(?:\s++as\s++(\w++))?")
_GO_BINDING = lazy(r'(?:\b(?!import\b)(\w++)[ \t]++)?"([^"\n]{1,300})"')
_QUOTED_PATH = lazy(r"""["'][^"'\n]*+["']""")


def family(language: str) -> str:
    """One name for the languages whose files can import each other."""
    return _FAMILIES.get(language, language)


def find_imports(text: str, language: str) -> list[Guesses]:
    """What the code imports, each once, in order."""
    reader = _READERS.get(family(language))
    return list(dict.fromkeys(reader(text))) if reader else []


def import_spans(code: str, language: str) -> list[tuple[int, int]]:
    """The start and end of each import statement, in code that `comments.blanked` has given."""
    found = _statement_pattern(family(language)).finditer("\n" + code)
    return [(statement.start(1) - 1, statement.end() - 1) for statement in found]


@cache
def _statement_pattern(kind: str) -> re.Pattern[str]:
    return re.compile(rf"\n[ \t]*+({_STATEMENTS.get(kind, _ANY_STATEMENT)})")


def imported_names(statement: str, language: str) -> Iterator[tuple[str, str, list[Guesses]]]:
    """Each name that one import statement may bind, what its module calls it, and the module."""
    kind = family(language)
    if kind == "go":
        for line in statement.split("\n"):
            if found := _GO_BINDING.search(line):
                name = found[1] or re.sub(r"[/.]v\d++$", "", found[2]).rpartition("/")[2]
                yield name, name, find_imports(f'import "{found[2]}"', language)
        return
    guesses = find_imports(statement, language)
    names = statement.partition("import")[2] if kind == "python" else statement
    for name, alias in _BINDING.findall(_QUOTED_PATH.sub("", names)):
        yield alias or name, name, guesses


def _stem(path: str) -> str:
    return posixpath.splitext(path)[0]


def _includes(text: str) -> Iterator[Guesses]:
    for quote, path in _INCLUDE.findall(text):
        yield (f"./{path}", path.lstrip("./")) if quote == '"' else (path,)


def _python(text: str) -> Iterator[Guesses]:
    for package, bracketed, plain in _PYTHON.findall(text):
        module = package.lstrip(".")
        dots = len(package) - len(module)
        base = ("./" + "../" * (dots - 1) if dots else "") + module.replace(".", "/")
        for item in (bracketed or plain).split(","):
            name = "".join(item.split()[:1]).replace(".", "/")
            yield (posixpath.join(base, name), base) if package else (name,)


def _scripts(text: str) -> Iterator[Guesses]:
    for path in _SCRIPT.findall(text):
        if path.startswith("."):
            yield f"./{path}", f"./{_stem(path)}"
        elif "/" in path:  # an alias such as @/lib/db; a bare name is a package from elsewhere
            yield path, path.partition("/")[2]


def _dotted(text: str) -> Iterator[Guesses]:
    for name in _DOTTED.findall(text):
        path = name.strip(".").replace(".", "/")
        yield path, posixpath.dirname(path), f"{path}/"


def _go(text: str) -> Iterator[Guesses]:
    for path in _GO.findall(text):
        parts = path.split("/")
        yield tuple("/".join(parts[skipped:]) + "/" for skipped in range(1, len(parts)))


def _rust(text: str) -> Iterator[Guesses]:
    for module, path in _RUST.findall(text):
        parts = [part for part in path.split("::") if part]
        if module:
            yield f"./{module}", module
        elif parts and parts[0] not in ("std", "core", "alloc"):
            parts = parts[parts[0] in ("crate", "self", "super") :]
            yield tuple("/".join(parts[:length]) for length in range(len(parts), 0, -1))


def _loads(text: str) -> Iterator[Guesses]:
    for path in _LOAD.findall(text):
        stem = _stem(path).lstrip("./")
        yield f"./{path}", f"./{_stem(path)}", path.replace(".", "/"), stem


def _php(text: str) -> Iterator[Guesses]:
    yield from _loads(text)
    for name in _PHP_USE.findall(text):
        parts = name.strip("\\").split("\\")
        yield tuple("/".join(parts[skipped:]) for skipped in range(max(len(parts) - 1, 1)))


_READERS: dict[str, Callable[[str], Iterator[Guesses]]] = {
    "c": _includes,
    "python": _python,
    "javascript": _scripts,
    "go": _go,
    "rust": _rust,
    "php": _php,
    **dict.fromkeys(("java", "haskell"), _dotted),
    **dict.fromkeys(("ruby", "lua", "shell", "tcl", "css"), _loads),
}


class ImportResolver:
    """Finds imported files among `paths`, which are POSIX. It answers with their indexes."""

    def __init__(self, paths: Sequence[str], languages: Sequence[str]) -> None:
        self._paths = ["/" + path.lstrip("/") for path in paths]
        self._families = [family(language) for language in languages]
        self._files: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._packages = {posixpath.dirname(p) for p in self._paths if p.endswith("/__init__.py")}
        for index in sorted(range(len(paths)), key=self._paths.__getitem__):
            path, kind = self._paths[index], self._families[index]
            folder, stem = posixpath.dirname(path), _stem(path)
            # An include names its extension. A name that ends with `/` is a whole package.
            names = [path] if kind == "c" else [stem, f"{folder}/"]
            if kind != "c" and posixpath.basename(stem) in _FOLDER_MODULES:
                names.append(folder)
            for name in names:
                parts = name.split("/")
                lengths: Iterable[int] = range(1, min(len(parts), _LONGEST_ENDING + 1))
                if kind == "python":  # `import json` does not mean a package's own json.py
                    outer = {n: "/".join(parts[:-n]) or "/" for n in lengths}
                    lengths = [n for n in outer if outer[n] not in self._packages]
                for ending in {name, *("/".join(parts[-length:]) for length in lengths)} - {""}:
                    self._files[kind, ending].append(index)

    def resolve(self, importer: int, guesses: Guesses) -> list[int]:
        """The file, or the files of the package, that the best matching guess names."""
        path = self._paths[importer]
        # The paths may start inside a package, and then lack its own name.
        if "/" in self._packages and self._families[importer] == "python":
            inner = (guess.split("/") for guess in guesses if not guess.startswith("."))
            endings = ["/".join(parts[n:]) for parts in inner for n in range(1, len(parts))]
            guesses = (
                *guesses,
                *(f"/{end}" for end in endings + ["__init__"] * (len(guesses) - 1)),
            )
        for guess in guesses:
            if guess.startswith("./"):
                guess = posixpath.normpath(posixpath.join(posixpath.dirname(path), guess))
            found = self._files.get((self._families[importer], guess))
            if not found:
                continue
            if guess.endswith("/"):
                return found[:_MOST_OF_A_PACKAGE]
            # In path order, the nearest file is one of the importer's two neighbours.
            place = bisect_left(found, path, key=self._paths.__getitem__)
            near = [index for index in found[max(place - 1, 0) : place + 2] if index != importer]
            if near:
                shared = {n: len(posixpath.commonpath([path, self._paths[n]])) for n in near}
                return [max(near, key=shared.__getitem__)]
        return []
