"""Write to the terminal. Users' text stays text: it cannot move the cursor or restyle it."""

import json
import re
import sys
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# JSON escapes only the C0 controls. These drive terminals, end lines, or cannot be encoded.
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """Spell out control characters, keeping tabs and line ends."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """`harmless`, for a name or message that must not start a line of its own."""
    return harmless(text.replace("\r", "\\r").replace("\n", "\\n"))


def json_line(record: Any) -> str:
    """One line of JSON Lines, with its line end."""
    line = json.dumps(record, ensure_ascii=False)
    if not line.isascii() or "\x7f" in line:
        line = _RAW_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", line)
    return line + "\n"


def report(message: str) -> None:
    """Write one line to standard error."""
    print(one_line(message), file=sys.stderr)
