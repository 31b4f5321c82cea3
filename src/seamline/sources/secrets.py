"""Find secrets in text, and mask them for models.

A mask is as long as what it hides, and no line end is ever hidden, so offsets and line numbers
hold for the masked text. Mask a whole file before cutting it: half a key matches no format.
"""

import re
from binascii import a2b_base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, count, pairwise, repeat
from operator import add

from seamline.deferred import lazy
from seamline.lines import LineCounter
from seamline.notices import OnNotice
from seamline.records import Chunk, Notice, Source
from seamline.sources.credentials import WITHHELD, is_credential_file
from seamline.sources.vendor_tokens import SHORT_TOKEN, TokenSearch

Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Secret:
    """A secret in `text[start:end]`. Only its `parts` are hidden: a key has one for each line."""

    start: int
    end: int
    kind: str
    parts: tuple[Span, ...]


def find_secrets(text: str) -> list[Secret]:
    """The private keys, tokens and passwords in `text`, in order and apart. Linear in time."""
    found = [*_private_keys(text), *_web_keys(text), *_tokens(text), *_url_passwords(text)]
    apart: list[Secret] = []
    for secret in sorted(found, key=lambda secret: (secret.start, -secret.end)):
        if apart and secret.start < apart[-1].end:
            outer = apart.pop()
            parts = outer.parts + secret.parts
            secret = replace(outer, end=max(outer.end, secret.end), parts=parts)
        apart.append(secret)
    return apart


def mask(text: str) -> str:
    """`text` with each secret replaced by the name of its kind, padded to the same length."""
    return _masked(text, find_secrets(text))


def mask_file(path: str, text: str) -> str:
    """As `mask`, but nothing is left of a credential file, whose secrets have no format."""
    return _masked(text, _secrets_of_file(path, text))


def mask_chunks(text: str, chunks: Iterable[Chunk]) -> list[Chunk]:
    """Chunks that were cut from the whole file `text`, masked. `tokens` is not counted again."""
    chunks = list(chunks)
    secrets = _secrets_of_file(chunks[0].path, text) if chunks else []
    if not secrets:
        return chunks
    hidden = _masked(text, secrets)
    # A name or a head may hold part of a secret, and does not say where it came from.
    grams = {
        text[at : at + _GRAM]
        for secret in secrets
        for start, end in secret.parts
        for at in range(start, end - _GRAM + 1)
    }

    def scrubbed(label: str) -> str:
        letters = list(mask(label))
        for at in range(len(label) - _GRAM + 1):
            if label[at : at + _GRAM] in grams:
                letters[at : at + _GRAM] = "_" * _GRAM
        return "".join(letters)

    return [
        replace(
            chunk,
            text=hidden[chunk.start : chunk.end],
            scope=tuple(map(scrubbed, chunk.scope)),
            names=tuple(map(scrubbed, chunk.names)),
            context=scrubbed(chunk.context),
        )
        for chunk in chunks
    ]


def for_model(source: Source, on_notice: OnNotice) -> Source | None:
    """The source masked, or None if it is a credential file, even one named outright."""
    if is_credential_file(source.path, source.text):
        on_notice(Notice(source.path, "skipped", WITHHELD))
        return None
    if not (secrets := find_secrets(source.text)):
        return source
    cause = f"masked {_listed(source.text, secrets)} (--no-redact turns this off)"
    on_notice(Notice(source.path, "secret", cause))
    return replace(source, text=_masked(source.text, secrets))


def report_secrets(source: Source, on_notice: OnNotice) -> None:
    """Report the secrets of a source whose text is passed on as it is."""
    if secrets := find_secrets(source.text):
        cause = f"holds {_listed(source.text, secrets)}, which chunks keep unmasked"
        on_notice(Notice(source.path, "secret", cause))


_GRAM, _MOST_LISTED = 8, 5


def _secrets_of_file(path: str, text: str) -> list[Secret]:
    if not is_credential_file(path, text):
        return find_secrets(text)
    words = tuple(word.span() for word in re.finditer(r"\S+", text))
    return [Secret(0, len(text), "credentials", words)]


def _masked(text: str, secrets: Iterable[Secret]) -> str:
    # A mask is one word, so a string, a YAML value or a URL still parses as it did.
    pieces, done = [], 0
    for secret in secrets:
        labels = ("REDACTED_" + re.sub(r"\W", "_", secret.kind.upper()), "REDACTED", "***", "")
        for start, end in sorted(secret.parts):
            if (start := max(start, done)) < end:
                label = next(label for label in labels if len(label) <= end - start)
                pieces += [text[done:start], label.ljust(end - start, "_" if label[3:] else "*")]
                done = end
    return "".join([*pieces, text[done:]]) if pieces else text


def _listed(text: str, secrets: list[Secret]) -> str:
    lines = LineCounter(text)
    shown = [f"{one.kind} at line {lines.line_at(one.start)}" for one in secrets[:_MOST_LISTED]]
    more = len(secrets) - len(shown)
    how_many = "a secret" if len(secrets) == 1 else f"{len(secrets)} secrets"
    return f"{how_many}: {', '.join(shown)}" + (f" and {more} more" if more else "")


# Tokens

_SHORTEST_TOKEN = 20
_LONG_WORD = 32  # a shorter word is random only if it has a digit
_DIGIT = lazy(r"\d")
_IN_TOKEN = bytes(97 if bytes([byte]).isalnum() or byte in b"_+/.~-" else 32 for byte in range(256))
_LONG_START = b" " + b"a" * _SHORTEST_TOKEN
# A word that may be random, or hold a token. Few names do: most are shorter, and have no digit.
_SUSPECT = lazy(
    rf"(?=[A-Za-z_+/.~]{{0,{_LONG_WORD - 1}}}+[\w+/.~-]|{SHORT_TOKEN})[\w+/.~-]++", re.ASCII
)
# Names and paths of short words, which most long runs are.
_PLAIN_NAME = lazy(
    r"[A-Z]?+[a-z]{2,12}+(?:[A-Z][a-z]{1,12}+){1,6}+"
    r"|(?:(?:[A-Z]{2,12}+|[A-Z]?+[a-z]{0,12}+)\d{0,2}+(?:[_./~+-]++|\Z))++"
)
_PLACEHOLDER = lazy(r"EXAMPLE|REDACTED|x{8}|X{8}")
# What stands before a random value that has no format of its own.
_NAMED = lazy(
    r"(?:(?P<aws>aws_?secret\w{0,11}|secret_?access_?key)|secret(?:[_-]?key(?:_base)?)?"
    r"|passw(?:or)?d|(?:api|access|account|private|signing|encryption|master)[_-]?key"
    r"|token|client-key-data)"
    r"""\\?["']?\]?(?: *: *&?str(?:ing)?)?\s*(?:=>|:=|[:=>])\s*[br]?\\?["'`]?\Z"""
    r"""|(?:\bbearer|authorization["']? *[:=] *["']?(?:basic|token)) \Z""",
    re.IGNORECASE,
)
_NAME_CLUES = ("secret", "passw", "key", "token", "bearer", "basic")  # `_NAMED` holds one
_GIVEN = lazy(r"""["'`]?\\?[br]?\s*+[:=>]| [rRcCnN]""")  # how `_NAMED` ends, read backwards
_NAME_REACH, _PAIR_REACH = 64, 200
_URL_PASSWORD = lazy(r"""://([^\s/:"'`<>]{0,128}+):([^\s/"'`<>(){}\[\]\\]{1,256})@(?=[\w\[${%])""")
_LONGEST_LOGIN = 400  # more than `_URL_PASSWORD` reads
_NO_PASSWORD = lazy(
    r"\$\w+|%(?:[a-z_]\w*%?)?|%[a-z]+#|[*x._-]+|redacted.*|pwd?|bar|test|x-oauth-basic"
    r"|(?:(?:my|your|db|the|some)[_-]?)?(?:pass(?:wd|word)?|secret|token)",
    re.IGNORECASE,
)


def _suspects(text: str) -> Iterator[re.Match[str]]:
    """The words that could hold a token. Finding them first spares the patterns most of a text."""
    shapes = b" " + text.encode("ascii", "replace").translate(_IN_TOKEN)
    # In this direction the search takes long strides, and no Python runs for a word.
    *pieces, _ = shapes.rsplit(_LONG_START)
    starts = map(add, accumulate(map(len, pieces)), count(0, len(_LONG_START)))
    return filter(None, map(_SUSPECT.match, repeat(text), starts))


def _tokens(text: str) -> Iterator[Secret]:
    suspects = [word for word in _suspects(text) if not _PLAIN_NAME.fullmatch(word[0])]
    if not suspects:
        return
    search = TokenSearch(text, (word[0] for word in suspects))
    for suspect in suspects:
        start, end = suspect.span()
        if matches := search.tokens(start, end):
            for kind, match in matches:
                if not _PLACEHOLDER.search(match[0]):
                    yield _secret(kind, match.span())
        elif (kind := _kind_of_value(text, start, end)) and not _PLACEHOLDER.search(suspect[0]):
            yield _secret(kind, (start, end))


def _kind_of_value(text: str, start: int, end: int) -> str:
    """The kind of secret that a word of no vendor's format is, or an empty string."""
    word = text[start:end]
    if word.startswith("LS0tLS1CRUdJTi") and _encodes_private_key(word):
        return "private key"
    if len(word) == 40 and _is_aws_secret(text, start, end):
        return "AWS secret key"
    if text.startswith("(", end) or not _GIVEN.match(text[max(0, start - 24) : start][::-1]):
        return ""
    before = text[max(0, start - _NAME_REACH) : start]
    if before.isascii() and not any(map(before.lower().__contains__, _NAME_CLUES)):
        return ""
    name = _may_be_random(word) and _NAMED.search(text, start - len(before), start)
    if name and _is_random(word[:64]):
        return "AWS secret key" if name["aws"] else "credential"
    return ""


def _is_aws_secret(text: str, start: int, end: int) -> bool:
    """Such a key has no prefix, but tends to stand near its ID."""
    near = text[max(0, start - _PAIR_REACH) : end + _PAIR_REACH]
    has_id = "IA" in near and re.search(r"\bA[KS]IA[A-Z0-9]{16}\b", near)
    return bool(has_id and re.fullmatch(r"(?=.*[G-Z])[A-Za-z0-9+/]+", text[start:end]))


def _may_be_random(word: str) -> bool:
    """What `_is_random` asks at the least, which is far quicker to tell."""
    return len(word) >= _LONG_WORD or _DIGIT.search(word) is not None


def _is_random(word: str) -> bool:
    """Names change between digits, small letters and capitals far less often than keys do."""
    kinds = [letter.isdigit() + 2 * letter.isupper() for letter in word if letter.isalnum()]
    changes = sum(one != other and (one, other) != (2, 0) for one, other in pairwise(kinds))
    least = 0.2 if 1 in kinds else 0.25 if len(word) >= _LONG_WORD else 1
    return len(set(word)) > 8 and changes >= least * len(word)


def _encodes_private_key(word: str) -> bool:
    start = re.match(r"[A-Za-z0-9+/]{64}", word)
    return start is not None and b"PRIVATE KEY" in a2b_base64(start[0])


def _url_passwords(text: str) -> Iterator[Secret]:
    if "@" not in text or (last := text.rfind("://")) < 0:
        return
    for match in _URL_PASSWORD.finditer(text, 0, last + _LONGEST_LOGIN):
        if not _NO_PASSWORD.fullmatch(match[2]) and not re.match(r"\d{1,5}[?#,;]", match[2]):
            yield _secret("password", match.span(2))


def _secret(kind: str, *parts: Span) -> Secret:
    return Secret(parts[0][0], parts[-1][1], kind, parts)


# Private keys

_KEY_EDGE = lazy(r"PRIVATE KEY(?: BLOCK)?(?:-----| ----)|Private-Lines: \d+|Private-MAC: ")
_LONGEST_KEY = 32_000
# Escapes, entities and a field are matched only so that their letters are not taken for base64.
_BASE64 = lazy(r"\\++[nrt]|&#\w++;|DEK-Info: [\w,-]++|((?:[A-Za-z0-9+/]|\\/|\\u002[bB])++=*+)")
# Between two lines of a key: PEM's own fields, or the quotes and escapes of a string literal.
_KEY_GAP = lazy(r"(?:\\++[nrt]|&#\w++;|[^A-Za-z0-9]|[A-Z][A-Za-z-]++: [^\n\\]*+|[bruL](?=[\"']))*+")
_ENDS_LINE = lazy(r"""[ \t]*+(?:[\r\n"'`<&-]|\\+[nr]|\Z)""")
_WEB_KEY_PART = lazy(
    r"""\b(?:d[pq]?|p|qi?|k)\\?["']?[ \t]*+(?::|=>)[ \t]*+\\?["']([\w-]{22,}+)""", re.ASCII
)


def _web_keys(text: str) -> Iterator[Secret]:
    """The private members of JSON web keys."""
    if text.rfind("kty") >= 0:  # quicker than `in`, which looks for the last letter first
        yield from (_secret("private key", part.span(1)) for part in _WEB_KEY_PART.finditer(text))


def _private_keys(text: str) -> Iterator[Secret]:
    if "PRIVATE KEY" not in text and "Private-Lines: " not in text:
        return
    edges = [
        (edge, text[max(0, edge.start() - 24) : edge.start()]) for edge in _KEY_EDGE.finditer(text)
    ]
    for (edge, before), (after, before_next) in pairwise([*edges, (None, "")]):
        if edge and ("BEGIN " in before or edge[0].startswith("Private-Lines")):
            end = min(after.start() if after else len(text), edge.end() + _LONGEST_KEY)
            closed = after is not None and after.start() == end
            if closed and "END " in before_next:
                end -= len(before_next) - before_next.rindex("END ")
            elif after and not after[0].startswith("Private-MAC"):
                closed = False
            if lines := _key_lines(text, edge.end(), end, closed):
                yield _secret("private key", *lines)


def _key_lines(text: str, start: int, end: int, closed: bool) -> list[Span]:
    """The base64 after a header, and nothing else: a made-up key must not hide code.

    Before a footer (`closed`), lines may be apart, as calls that build a string put them.
    """
    lines: list[Span] = []
    gap = None  # what stood between the last two lines
    for run in _BASE64.finditer(text, start, end):
        word = run[1]
        if not word or not word.strip("+/"):
            continue
        ends_line = _ENDS_LINE.match(text, run.end()) is not None
        is_whole = len(word) >= 40 or (len(word) >= 16 and ends_line and _is_random(word))
        if is_whole and len(set(word)) > (0 if lines else 8) and "REDACTED" not in word:
            if not closed and not _KEY_GAP.fullmatch(text, start, run.start()):
                break
        elif not (lines and ends_line and _is_last_line(text, lines, gap, run.start())):
            continue
        gap = text[start : run.start()] if lines else None
        lines.append(run.span())
        start = run.end()
    return lines


def _is_last_line(text: str, lines: list[Span], gap: str | None, start: int) -> bool:
    """Whether a short word at `start` follows a full line, as the lines before it did."""
    first, (last_start, last_end) = lines[0], lines[-1]
    if last_end - last_start < 0.8 * (first[1] - first[0]) or text[last_end - 1] == "=":
        return False
    if gap is None:
        return start - last_end < 100 and bool(_KEY_GAP.fullmatch(text, last_end, start))
    return start - last_end == len(gap) and text.startswith(gap, last_end)
