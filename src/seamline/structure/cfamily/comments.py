"""Judge from its words whether a comment describes the item below it."""

import re

from seamline.structure.cfamily.items import Item

# Every comment is searched for these, and one pattern for them all would be several times slower.
_LICENCE_PHRASES = (
    *("spdx-", "all rights reserved", "licensed under", "permission is hereby", "free software"),
    *("redistribution and use", "public domain"),
)
_COPYRIGHT = re.compile(r"copyright\b.{0,40}(?:\d{4}|\(c\)|©)|\(c\) ?\d{4}")
_FILE_TAG = re.compile(r"^[/*! \t]*+[@\\]file\b(?!:)", re.MULTILINE)
_ABOUT_THE_FILE = re.compile(
    r"licen[cs]e|copyright|\bauthor|this (?:file|header|module|program)|generated"
    r"|\w\.(?:[chm]|cc|cs|[ch]pp)\b"
)
_RULE = re.compile(r"[-=*#~_/+]{8}|[-=]{3} |\*{3} ")
_HEADING = re.compile(
    r"[@\\](?:[{}]|(?:name|defgroup|addtogroup|section|page)\b(?!:))|MARK:|SECTION:|[{}]{3}"
)
_ENDS_GROUP = re.compile(r"[/*!\s]*+[@\\](?:\}|endcond)[/*\s]*+")
_POINTS_BACK = re.compile(r"(?:/\*[*!]|//[/!])<(?![a-z/]\w*+(?:>|\s\w++=|\s?/>))")
_SAYS_WHAT_IT_DOES = re.compile(
    r"\W*+(?:[A-Z][a-z]++ (?:an?|the|true|whether) |(?:\w++ )?(?i:con|de)structor\b)"
)
_PLURAL = re.compile(
    r"\b(?:these|(?:function|routine|method|macro|helper|test|definition|declaration|prototype"
    r"|structure|type|operation|callback|handler|command|variable|constant)s)\b"
)
_NOTE = re.compile(r"\W*+(?:todo|fixme|xxx|nolint|clang-format|end\b|this (?:file|header))", re.I)
_DOCUMENTATION = re.compile(r"/\*[*!](?![*/])|//[/!](?!/)")
_PROSE_WORD = re.compile(r"[^\W\d_]{2,}+")
_CODE_LINE = re.compile(
    r"#\s*+(?:include|import|define|undef|if|ifdef|ifndef|endif|pragma)\b.*"
    r"|(?:.*[;{]|(?:.*[;{\s])?\})(?:\s*+//.*)?"
)
_STATEMENT_OR_BODY = re.compile(r"[;()\n]|\{\s*+\}")
_HEAD_LINE = re.compile(r"(?:[\w:<>*&~]++[ \t*&]*+){1,6}+\(.*[),]|template\s*+<.*")
_SENTENCE = re.compile(
    r"(?:[A-Za-z']++,? ){6}|[@\\][{}]|[{}]{3}|^[A-Z]\w++: "
    r'|^[^"/]*?(?<![\w.])(?:[Tt]he|[Ss]ee|are|of|e\.g\.|i\.e\.) \w'
)
_ENOUGH = 4000  # characters; what a comment is shows early


def stands_alone(comment: str) -> bool:
    """Whether it is a licence, commented-out code or a group's end, and so describes nothing."""
    if _is_code(comment) or _ENDS_GROUP.fullmatch(comment):
        return True
    text = comment[:300].lower()
    if ("copyright" in text or "(c)" in text) and _COPYRIGHT.search(text):
        return True
    if "file" in text and _FILE_TAG.search(text):
        return True
    return any(map(text.__contains__, _LICENCE_PHRASES))


def points_back(comment: str) -> bool:
    """Whether it is marked as documenting what precedes it, as `///<` is. XML tags are not."""
    return _POINTS_BACK.match(comment) is not None


def describes_the_file(comment: str, below: Item, opens_file: bool) -> bool:
    """Whether a comment above a file's first item is about the file and not about that item."""
    if opens_file and below.category in ("include", "directive", "namespace", "misc"):
        return True
    text = comment[:_ENOUGH].lower()
    return _ABOUT_THE_FILE.search(text) is not None


def reaches_across_blank(comment: str, below: Item, heads_a_run: bool) -> bool:
    """Whether it describes `below` in spite of a blank line, rather than heading a section."""
    text = comment[:_ENOUGH]
    if below.category == "include" or _HEADING.search(text) or _NOTE.match(text):
        return False
    words = len(_PROSE_WORD.findall(text))
    name = below.name.rpartition("::")[2]
    is_named = (len(name) > 3 and not name.islower()) or "_" in name
    if is_named and name in text and not heads_a_run:
        return words > 3 or not _RULE.search(text)
    is_definition = below.category == "function" and below.has_body
    if is_definition and (_SAYS_WHAT_IT_DOES.match(text) or (name and f" {name}(" in text)):
        return True
    if heads_a_run or _RULE.search(text) or (words < 20 and _PLURAL.search(text.lower())):
        return False
    if words >= (2 if _DOCUMENTATION.match(text) else 6):
        return True
    stems = (word[:5].lower() for word in _PROSE_WORD.findall(text) if len(word) > 3)
    return words > 2 and below.has_body and any(stem in name.lower() for stem in stems)


def _is_code(comment: str) -> bool:
    if _DOCUMENTATION.match(comment):
        return False
    body = comment.removesuffix("*/").strip("/* \t\r\n")
    if not body or (body[-1] not in ";{}" and body[0] != "#"):
        return False
    if body[-1] == "}" and not _STATEMENT_OR_BODY.search(body):
        return False  # a set or a mapping, written in braces
    lines = [line.strip("/ \t\r") for line in body[:_ENOUGH].split("\n")]
    first, *rest = [line[:200] for line in lines if line and line[0] != "<"] or [""]
    last = body[-200:].rpartition("\n")[2].strip("/ \t")
    if last in ("}", "};") and comment.startswith("/*"):
        return True
    opens_as_code = _CODE_LINE.fullmatch(first) or _HEAD_LINE.fullmatch(first) or rest[:1] == ["{"]
    return bool(opens_as_code and _CODE_LINE.fullmatch(last) and not _SENTENCE.search(first))
