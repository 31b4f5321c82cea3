"""Name a text's language: by its file name, its shebang, and at last its content."""

import re
from typing import Literal

from seamline.errors import OptionError
from seamline.sources.language_table import CODE, MARKUP, PROSE

DOCUMENT_LANGUAGES = ("markdown", "rst", "text")
_ROWS = CODE | MARKUP | PROSE
_BY_EXTENSION, _BY_FILE_NAME, _BY_INTERPRETER, _BY_ALIAS = (
    {word: name for name, row in _ROWS.items() for word in row[field].split()} for field in range(4)
)
_WRAPPERS = (".in", ".tmpl", ".template", ".dist", ".example", ".sample", ".orig", ".bak")
_HEAD = 2**16

# The patterns start with a line end, not `^`, which lets the regex engine skip ahead to each.
_OBJC = r"\n[ \t]*+(?:@(?:interface|implementation|protocol|class|import|end)\b|#[ \t]*+import\b)"
_OBJC_FRAGMENT = r"\n[ \t]*+(?:[-+] ?\(\w|//|/\*|#[ \t]*+(?:include|define|ifn?def|pragma)\b)"
_MATLAB = r"\n[ \t]*+(?:%|function\b|classdef\b|end(?:if|for|function)?;?[ \t]*+(?:[\r\n]|$))"
_CPP = (
    r"\n[ \t]*+(?:template[ \t]*+<|(?:inline )?namespace(?: [\w:]++)?\s{0,80}+\{|using namespace "
    r"|using \w++ ?(?:=|::)"
    r"|(?:enum )?class(?: ++\w++(?:\([^()\n]*+\))?){1,3}+\s{0,80}+[:;{<]|struct \w++ ?: ?\w"
    r"|(?:public|protected|private):|virtual [\w~:<>*& ]{1,200}+\(|#[ \t]*+include[ \t]*+<[a-z_]++>"
    r"|(?:static |inline )*+constexpr |[\w <(,]{0,120}+(?<=std)::)"
)
_CODE_LINE = (
    r"[{}\[(;]$|^[})\]]|^(?://|/\*|#(?:include|define|if|endif)|<[\w/!?])|^end$"
    r"|^(?:def|class|fn|func|function|import|let|var|const|local|sub|module|package) "
    r"\S++ ?(?:$|[=(])"
    r"|^(?:def|class|if|elif|else|for|while|try|with)\b.*:$|^from \S++ import |^return\b"
    r"|^[\w.$\[\]-]++ *+(?:[-+:?|]?=|<-|::)|\w\(.*\)[:,]?$"
)


def detect_language(path: str | None, text: str) -> str:
    """The language's name. Failing all else it is "code" or "text", by the look of the lines."""
    name = (path or "").replace("\\", "/").rpartition("/")[2].lower()
    if name.endswith(_WRAPPERS):
        name = name.rpartition(".")[0]
    stem, dot, extension = name.rpartition(".")
    if dot and extension == "h":
        return _header_language(_head(text))
    if dot and extension == "m":
        return _m_language(_head(text))
    if dot and extension == "ts" and text.startswith("<?xml"):  # Qt's translations
        return "xml"
    return (
        (dot and (_BY_FILE_NAME.get(name) or _BY_EXTENSION.get(extension)))
        or _by_first_line(text[:256])
        or _BY_FILE_NAME.get(stem if dot else name)  # Dockerfile.dev, README.win32
        or ("code" if _looks_like_code(text) else "text")
    )


def check_language(name: str) -> str:
    """The canonical name for a language, an alias or an extension, in any letter case."""
    word = name.strip().lower().removeprefix(".")
    if found := word if word in _ROWS else _BY_ALIAS.get(word) or _BY_EXTENSION.get(word):
        return found
    raise OptionError(f"unknown language {name!r}: choose from {', '.join(sorted(_ROWS))}")


def kind_of(language: str) -> Literal["code", "markup", "prose"]:
    return "prose" if language in PROSE else "markup" if language in MARKUP else "code"


def _by_first_line(head: str) -> str | None:
    if head.startswith("#!") and not head.startswith("#!["):
        for word in head[2:].lower().splitlines()[0].split() if head[2:] else ():
            program = word.rpartition("/")[2]
            if program != "env" and not word.startswith("-") and "=" not in word:
                return _BY_INTERPRETER.get(program.rstrip("0123456789."), "code")
    openings = {"<?php": "php", "<?xml": "xml", "<!doctype html": "html", "<html": "html"}
    head = head.lstrip().lower()
    return next((name for opening, name in openings.items() if head.startswith(opening)), None)


def _head(text: str) -> str:
    return "\n" + text[:_HEAD].replace("\r", "\n")


def _header_language(head: str) -> str:
    if ("@" in head or "import" in head) and re.search(_OBJC, head):
        return "objc"
    return "cpp" if re.search(_CPP, head) else "c"


def _m_language(head: str) -> str:
    if re.search(_OBJC, head) or re.search(_OBJC_FRAGMENT, head):
        return "objc"
    return "matlab" if re.search(_MATLAB, head) or (head.strip() and "{" not in head) else "objc"


def _looks_like_code(text: str) -> bool:
    """Whether three in ten of some lines, from the start and the middle, are shaped like code."""
    middle = max(2000, len(text) // 2)
    sample = text[:2000].splitlines() + text[middle : middle + 2000].splitlines()[1:]
    if len(sample) < 3 and text.count(";", 0, 2000) + text.count("{", 0, 2000) > 20:
        return True  # minified
    lines = [line.strip()[:200] for line in sample]
    lines = [line for line in lines if line and not line.startswith(("# ", "* ", "-- "))]
    shaped = re.compile(_CODE_LINE).search
    return sum(1 for line in lines if shaped(line)) > 0.3 * len(lines)
