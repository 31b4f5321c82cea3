"""Tell text from binary, and decode it as its author meant."""

import codecs
import re
from typing import NamedTuple

_MARKS = (  # UTF-32's little-endian mark starts with UTF-16's, so it goes first
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_HEAD = 8000  # as far as git looks for a NUL
_BINARY_THOUGH_NO_NUL = (b"%PDF-", b"!<arch>\n")
_CONTROLS = bytes([*range(7), *range(14, 26), *range(28, 32)])
_DECLARATION = rb"""(?i)(?:coding|charset)(?:[ \t]?[:=][ \t]?["']?| ["'])([\w.-]{3,24})"""
# Labels that authors and editors give to the Windows supersets.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "shift_jis": "cp932",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "big5": "cp950",
}
_LEGACY_FAMILIES = ("cp", "iso8859", "euc", "gb", "big5", "shift_jis", "koi8", "mac", "tis", "joh")


class Decoded(NamedTuple):
    """Text, with the kind and cause of a notice if the decoding lost or guessed something."""

    text: str
    kind: str = ""
    cause: str = ""


def decode(data: bytes) -> Decoded | None:
    """The text of `data`, without its byte order mark, or None if it is binary."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            decoded = _replacing(data[len(mark) :], encoding)
            return None if "\0" in decoded.text[:_HEAD] else decoded
    head = data[:_HEAD]
    if 0 in head:
        return _unmarked_utf16(data)
    if head.startswith(_BINARY_THOUGH_NO_NUL):
        return None
    controls = len(head) - len(head.translate(None, _CONTROLS))
    try:
        return None if controls > 4 + len(head) // 4 else Decoded(data.decode())
    except UnicodeDecodeError:
        return None if controls > 1 + len(head) // 50 or 0 in data else _not_utf8(data)


def _not_utf8(data: bytes) -> Decoded:
    declared = _declared(data)
    if declared == "utf-8":
        return _replacing(data, "utf-8")
    if declared and not (decoded := _replacing(data, declared)).kind:
        return decoded

    from seamline.sources.legacy import guess_encoding

    encoding = guess_encoding(data)
    decoded = _replacing(data, encoding)
    if decoded.kind:
        return decoded
    return Decoded(decoded.text, "fallback", f"not UTF-8; read as {encoding}, which fits it best")


def _replacing(data: bytes, encoding: str) -> Decoded:
    try:
        return Decoded(data.decode(encoding))
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        cause = f"bytes that are not valid {encoding.upper()} became U+FFFD, first on line {line}"
        return Decoded(data.decode(encoding, "replace"), "lossy", cause)


def _declared(data: bytes) -> str | None:
    """The encoding named by a coding comment, an XML declaration, a meta tag or @charset."""
    head = data[:1024]
    if not head.lstrip().startswith(b"<"):
        head = b"\n".join(head.splitlines()[:2])
    for label in re.findall(_DECLARATION, head):
        try:
            name = codecs.lookup(re.sub("(?i)-(unix|dos|mac)$", "", label.decode())).name
        except LookupError:
            continue
        if name == "utf-8" or name.startswith(_LEGACY_FAMILIES):
            return _SUPERSETS.get(name, name) if label.decode(name, "replace").isascii() else None
    return None


def _unmarked_utf16(data: bytes) -> Decoded | None:
    """Text in UTF-16 with no mark, known by its many ASCII characters and its line ends."""
    for encoding in ("utf-16-le", "utf-16-be"):
        head = data[:_HEAD].decode(encoding, "replace")
        plain = len(head.encode("ascii", "ignore")) > 0.7 * len(head)
        if plain and "\n" in head and "".join(head.split()).isprintable():
            decoded = _replacing(data, encoding)
            if not decoded.kind:
                return Decoded(decoded.text, "fallback", f"no byte order mark; read as {encoding}")
    return None
