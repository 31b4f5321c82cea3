import gzip
import io
import random
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import seamline
from seamline.errors import OptionError
from seamline.sources.entries import WalkOptions
from seamline.sources.read import from_bytes
from seamline.sources.settings import settings_table
from seamline.sources.walk import walk

CODE = "/* {} */\nint weigh(int sacks)\n{{\n    return sacks * 25;\n}}\n"
RUSSIAN = CODE.format("Вычисляет вес по числу мешков")


def decoded(data, **options):
    notices = []
    source = from_bytes(data, "a.c", notices.append, **options)
    return source and source.text, [notice.kind for notice in notices]


def cause(data, **options):
    notices = []
    from_bytes(data, "a.c", notices.append, **options)
    return notices[0].cause


@pytest.mark.parametrize("encoding", [None, "cp1251"])
@pytest.mark.parametrize(
    "text",
    [
        *("", "é", "a", "BM25 ranks it\n", "MZ = 1\n", "+/v8/api.cc\n", "\x1b[31mred\x1b[0m\f\n"),
        "# coding: latin-1\nx = 'saved again as UTF-8: é'\n",
        CODE.format("plain") * 5000 + "é",
        *(CODE.format(comment) for comment in ["\0", "é\0\0\0", "\0\x1b" + " and so on" * 30]),
    ],
    ids=lambda text: repr(text[:20]),
)
def test_valid_utf8_is_read_as_it_is(text, encoding):
    assert decoded(text.encode(), encoding=encoding) == (text, [])


@pytest.mark.parametrize("given_one", [None, "cp1251"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_is_dropped_and_line_ends_are_kept(encoding, given_one):
    text = "café 🦋\r\nnext\rlast\n"
    assert decoded(("\ufeff" + text).encode(encoding), encoding=given_one) == (text, [])


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [
        *(("cp1252", text) for text in ["It’s “fine” – €5", "© 2001", "Größe"]),
        *(("cp932", text) for text in ["袋の数から重さを求める", "①～③の処理を行います"]),
        ("euc_jp", "袋の数から重さを求める"),
        ("gbk", "根据袋子的数量计算重量"),
        ("big5", "根據袋子的數量計算重量"),
        ("euc_kr", "자루의 수로 무게를 계산합니다"),
        *((name, "Вычисляет вес по числу мешков") for name in ["cp1251", "koi8_r", "cp866"]),
        ("cp1250", "Oblicza wagę z liczby worków, łącznie z opakowaniem"),
        ("cp1253", "Υπολογίζει το βάρος από τους σάκους"),
    ],
)
def test_a_short_legacy_file_is_read_as_written_and_the_guess_reported(encoding, comment):
    text = CODE.format(comment)
    assert decoded(text.encode(encoding)) == (text, ["fallback"])


def test_a_guess_names_the_encoding_and_the_way_to_settle_it():
    assert "cp1251" in cause(RUSSIAN.encode("cp1251"))
    assert "--encoding" in cause(RUSSIAN.encode("cp1251"))


@pytest.mark.parametrize("comment", ["café", "déjà vu, résumé", "José Muñoz", "São João", "£5"])
def test_a_guess_on_a_word_or_two_is_never_silent_and_can_be_settled(comment):
    text = CODE.format(comment)
    assert decoded(text.encode("cp1252"))[1] == ["fallback"]
    assert decoded(text.encode("cp1252"), encoding="cp1252") == (text, [])


def test_one_accent_far_into_a_file():
    text = CODE.format("plain") * 5000 + CODE.format("Jürgen")
    assert decoded(text.encode("cp1252")) == (text, ["fallback"])


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("iso8859_5", "#!/usr/bin/python\n# -*- coding: iso-8859-5 -*-\nx = 'я'\n"),
        ("iso8859_2", "# coding: latin2\nx = 'ąś'\n"),
        ("latin-1", "# vim: set fileencoding=latin-1 :\nx = 'è'\n"),
        ("cp1257", '<?xml version="1.0" encoding="windows-1257"?><a>ļ</a>'),
        ("koi8_r", '<!DOCTYPE html>\n<html>\n<head>\n<meta charset="koi8-r">я'),
    ],
)
def test_a_declared_encoding(encoding, text):
    assert decoded(text.encode(encoding)) == (text, [])


@pytest.mark.parametrize("encoding", ["cp1251", "mac-cyrillic", "utf-16-le", "utf-16-be"])
def test_a_given_encoding_settles_it(encoding):
    assert decoded(RUSSIAN.encode(encoding), encoding=encoding) == (RUSSIAN, [])


def test_bytes_that_do_not_fit_the_given_encoding_are_reported_with_their_line():
    data = b"caf\xc3\xa9\nand th\xe9 end\n"
    assert decoded(data, encoding="utf-8") == ("café\nand th\ufffd end\n", ["lossy"])
    assert "not valid utf-8" in cause(data, encoding="utf-8")
    assert "line 2" in cause(data, encoding="utf-8")


@pytest.mark.parametrize("name", ["no-such", "", "hex", "rot13", "idna", "a\0", 5])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(OptionError, match=r"unknown encoding .* cp1252"):
        WalkOptions(encoding=name)


def test_an_encoding_reaches_the_files_of_a_mixed_tree(tmp_path):
    (tmp_path / "old.c").write_bytes(RUSSIAN.encode("mac-cyrillic"))
    (tmp_path / "new.c").write_bytes(RUSSIAN.encode())
    packs = seamline.pack(tmp_path, encoding="MacCyrillic")
    assert [chunk.text for pack in packs for chunk in pack.chunks] == [RUSSIAN, RUSSIAN]


def test_utf16_with_no_mark_is_skipped_with_the_way_to_read_it():
    for named in (False, True):
        assert "--encoding utf-16-le" in cause(RUSSIAN.encode("utf-16-le"), named=named)


@pytest.mark.parametrize("encoding", [None, "cp1252"])
def test_binary(encoding):
    noise, archive = random.Random(0).randbytes(3000), io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("empty"))
    small = gzip.compress(b"hello", mtime=0)
    for data in (noise, noise.replace(b"\0", b""), b"%PDF-1.4\n", small, archive.getvalue()):
        assert decoded(data, encoding=encoding) == (None, ["skipped"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ignore_and_settings_files_are_decoded_like_any_other(tmp_path, encoding):
    (tmp_path / ".ignore").write_text("café.c\n", encoding)
    for name in ("café.c", "tea.c"):
        (tmp_path / name).touch()
    assert [entry.relative for entry in walk(tmp_path, WalkOptions(), id)] == ["tea.c"]
    settings = '[tool.seamline]\nexclude = ["café"]\n'.encode(encoding)
    assert settings_table("pyproject.toml", settings) == {"exclude": ["café"]}


def test_settings_are_never_read_by_a_guess():
    with pytest.raises(OptionError, match="not TOML in UTF-8"):
        settings_table("seamline.toml", 'exclude = ["café"]\n'.encode("cp1252"))


@given(st.binary() | st.lists(st.integers(32, 255)).map(bytes), st.sampled_from([b"", b"\xff\xfe"]))
def test_any_bytes_give_encodable_text_and_no_silent_loss(data, mark):
    notices = []
    text = from_bytes(mark + data, "", notices.append, named=True).text
    assert notices or mark or text.encode() in data or data.startswith((b"\xff\xfe", b"\xfe\xff"))
    text.encode()
