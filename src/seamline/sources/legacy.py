"""Guess the encoding of text that is not valid UTF-8 and does not name its own."""


def guess_encoding(data: bytes) -> str:
    text = data.decode(errors="replace")
    bad = text.count("\ufffd")
    if len(text) - len(text.encode("ascii", "ignore")) >= 2 * bad:
        return "utf-8"
    from charset_normalizer import from_bytes

    best = from_bytes(data).best()
    return best.encoding if best else "cp1252"
