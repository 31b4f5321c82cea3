"""The `language` option: a language's name, "magika" to ask that model, or nothing to detect it."""

from seamline.notices import OnNotice
from seamline.records import Notice
from seamline.sources.languages import check_language, detect_language

_ASK_MAGIKA = "magika"


def check_language_option(option: str | None) -> str | None:
    if option == _ASK_MAGIKA:
        from seamline.sources import magika

        magika.load()
        return option
    return check_language(str(option)) if option else None


def choose_language(path: str, text: str, option: str | None, on_notice: OnNotice) -> str:
    """The language of one text, under an option that has been checked."""
    if option != _ASK_MAGIKA:
        return option or detect_language(path, text)
    from seamline.sources import magika

    if language := magika.identify_language(text):
        return language
    language = detect_language(path, text)
    on_notice(
        Notice(path, "fallback", f"Magika named no language that we know; read as {language}")
    )
    return language
