"""Turns the bytes of a user's file into text."""

import codecs
from typing import NamedTuple

from seamline.errors import OptionError

# The encodings that files are found in. Each one more is another way to guess wrongly.
_CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32"),
    *("cp1252", "iso8859-1", "cp1250", "iso8859-2", "cp1254", "cp1257"),
    *("cp1251", "koi8-r", "iso8859-5", "cp866", "cp1253", "cp1255", "cp1256", "cp874"),
    *("cp932", "shift_jis_2004", "euc_jis_2004", "gb18030", "big5hkscs", "euc_kr", "cp949"),
)
# Only if the user names one: chardet takes many a small binary for UTF-16 with no mark.
_UNMARKED = ("utf-16-le", "utf-16-be")
# chardet gives these names only to valid UTF-8 and to what has a byte order mark.
_CERTAIN = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")


class Decoded(NamedTuple):
    """Text, with the kind and cause of a notice if the decoding lost or guessed something."""

    text: str
    kind: str = ""
    cause: str = ""


def decode(data: bytes, encoding: str | None = None) -> Decoded | None:
    """The text of `data`, without its byte order mark, or None if it is binary.

    What is neither UTF-8 nor marked is read as `encoding`, or else as chardet says.
    """
    # chardet is slower at UTF-8, and takes a text that starts with "BM" or "MZ" for binary. It
    # does judge what has NULs, since UTF-16 and padded binaries can be valid UTF-8 too.
    if 0 not in data:
        try:
            return Decoded(data.decode("utf-8-sig"))
        except UnicodeDecodeError:
            pass

    import chardet

    found = chardet.detect(
        data,
        max_bytes=len(data),
        include_encodings=_CANDIDATES + _UNMARKED * (encoding in _UNMARKED),
        prefer_superset=False,  # it would read ISO-8859-2 as Windows-1250, which differs
        no_match_encoding="iso8859-1",
    )
    if found["encoding"] is None:
        return None
    name = codecs.lookup(found["encoding"]).name
    if name in _CERTAIN:
        return decode_as(data, name)
    decoded = decode_as(data, encoding or name)
    is_declared = found["mime_type"] != "text/plain"
    if encoding or is_declared or decoded.kind or decoded.text.encode() == data:
        return decoded
    cause = f"not UTF-8; read as {name}, which is a guess (--encoding NAME settles it)"
    return Decoded(decoded.text, "fallback", cause)


def decode_as(data: bytes, encoding: str) -> Decoded:
    """The text of `data` in a known encoding. Bytes that do not fit it become U+FFFD."""
    try:
        return Decoded(data.decode(encoding))
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        cause = (
            f"bytes that are not valid {encoding} became U+FFFD, first on line {line} "
            "(--encoding NAME reads it as another)"
        )
        return Decoded(data.decode(encoding, "replace"), "lossy", cause)


def codec_name(encoding: str) -> str:
    """Python's own name for an encoding that a user gave, so that two spellings are one option."""
    try:
        b"\xff".decode(encoding, "replace")  # refuses the codecs that are not for text, as hex
        return codecs.lookup(encoding).name
    except (LookupError, TypeError, ValueError):
        raise OptionError(
            f"unknown encoding {encoding!r}; give one such as cp1252, shift_jis, gbk or utf-16-le"
        ) from None
