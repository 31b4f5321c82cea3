"""Guess the encoding of text that is not valid UTF-8 and does not name its own."""

import re
from itertools import islice

# The encodings that source files are found in. Each one more is another way to be wrong.
_WESTERN = "cp1252"
_LATIN = ("cp1250", "iso8859-2", "cp1254", "cp1257", "cp1258")
_EAST_ASIAN = ("cp932", "euc_jis_2004", "gb18030", "big5hkscs", "cp949")
_ALPHABETS = (
    "cp1251",
    "koi8-r",
    "koi8-u",
    "cp866",
    "cp1253",
    "iso8859-7",
    "cp1255",
    "cp1256",
    "cp874",
)
_COMMON = {_WESTERN, "cp932"}
# Python's codecs for these supersets read a few common characters otherwise than their bases do.
_BASES = {"euc_jis_2004": "euc_jp", "big5hkscs": "big5"}

_RUN = re.compile(rb"[\x80-\xff]+")
_ACCENTS = re.compile(rb"(?<=[A-Za-z])[\x80-\xff]{1,2}|[\x80-\xff]{1,2}(?=[A-Za-z])")
_PASSAGE = re.compile(rb"[\x80-\xff][^\r\n]{0,120}")
_LINE_END = re.compile(rb"[\r\n]")
# What no legacy text consists of: unused bytes, or the stump of a UTF-8 character.
_STRAY = re.compile(rb"[\xfe\xff\x81\x8d\x8f\x90\x9d]{1,3}|[\xc2\xc3]|\xe2[\x80-\x9f]|\xf0\x9f.?")
# Typographer's marks, units and signs, standing where Windows-1252 would have them.
_WESTERN_SIGN = re.compile(
    rb"(?<![\x80-\xff])(?:[\x80\x85\x91-\x97\x99\xa0\xb0\xb4]{1,3}|\xb5(?=[A-Za-z]{1,3}\b)"
    rb"|(?<![A-Za-z])[\xa2\xa3\xa5\xa7\xa9\xab\xb1\xb7\xbb-\xbe\xd7\xe0\xf7](?![A-Za-z])"
    rb"|[\xae\xb2](?![A-Za-z]))(?![\x80-\xff])"
)
_WESTERN_LETTER = re.compile(
    "(?<=[A-Za-z])[àáäåçéíïñóôöúüß]|[ÄÅÉÖÜéäöü](?=[a-z]{2})".encode(_WESTERN)
)


def guess_encoding(data: bytes) -> str:
    """The likeliest encoding: "utf-8" if it is that, with stray bytes."""
    if _damaged_utf8(data):
        return "utf-8"
    sample = _sample(data)
    # Signs, or an accent or three, give a statistical model nothing to go on.
    if _WESTERN_LETTER.sub(b"", _WESTERN_SIGN.sub(b"", sample), count=3).isascii():
        return _WESTERN

    ranked = _by_kana(sample) + _ranked(sample)
    # A sample can fit an encoding that the whole does not. A few bad bytes are only damage.
    for name in ranked:
        for encoding in (_BASES.get(name, name), name):
            if "\ufffd" not in data.decode(encoding, "replace"):
                return encoding
        if len(data) > len(sample) > 200 * data.decode(name, "replace").count("\ufffd"):
            return name
    return "latin-1"


def _by_kana(sample: bytes) -> list[str]:
    """chardet overlooks Japanese that has few kanji, though a run of kana is sure evidence."""
    for encoding, least, share in (("cp932", 2, 0.25), ("euc_jis_2004", 4, 0.5)):
        text = sample.decode(encoding, "replace")
        kana = sum(map(len, re.findall("[ぁ-ヶー]{2,}", text)))
        if kana >= max(least, share * (len(text) - len(text.encode("ascii", "ignore")))):
            return [encoding]
    return []


def _ranked(sample: bytes) -> list[str]:
    """chardet's ranking, leaning to the common encodings the more, the less there is to go on."""
    import chardet

    high = len(sample) - len(sample.decode("ascii", "ignore"))
    # Accents sit inside ASCII words. Another alphabet makes whole words of its own.
    accents = sum(map(len, _ACCENTS.findall(sample)))
    alphabets = _ALPHABETS if 2 * accents < high else ()
    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        compat_names=False,
        include_encodings=(_WESTERN, *_LATIN, *_EAST_ASIAN, *alphabets),
    )
    scores = {guess["encoding"]: guess["confidence"] for guess in guesses if guess["encoding"]}
    for name in scores.keys() & _COMMON:
        scores[name] *= 1 + 1 / high
    return sorted(scores, key=lambda name: -scores[name])


def _damaged_utf8(data: bytes) -> bool:
    """Legacy text has valid UTF-8 characters by chance, but seldom whole words of them."""
    runs = [match[0] for match in islice(_RUN.finditer(data), 2000)]
    texts = [run[:4096].decode(errors="replace") for run in runs]
    broken = [run for run, text in zip(runs, texts, strict=True) if "\ufffd" in text]
    whole = len(runs) - len(broken)
    if not b"".join(broken).strip(b"\xfe\xff") and b"\xff" in b"".join(broken):
        return True
    if len(broken) <= 3 and (all(map(_STRAY.fullmatch, broken)) or b"\xff" in broken):
        return True
    characters, bad = sum(map(len, texts)), sum(text.count("\ufffd") for text in texts)
    return 2 * whole >= len(broken) or characters >= 4 * bad


def _sample(data: bytes) -> bytes:
    """The first stretches that are not ASCII. The English of the code would outvote them."""
    passages, end = [], 0
    for match in islice(_PASSAGE.finditer(data), 100):
        before = _LINE_END.split(data[max(end, match.start() - 60) : match.start()])[-1]
        passages.append(before + match[0] + b"\n" * (len(match[0]) <= 120))
        end = match.end()
    return b"".join(passages)
