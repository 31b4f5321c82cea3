"""What commands print: results, and on standard error notices, progress and the closing summary."""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, Self

from seamline.deferred import lazy
from seamline.notices import is_routine
from seamline.records import Chunk, Notice

_CONTROL = lazy("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# JSON escapes only the C0 controls. These drive terminals, end lines, or cannot be encoded.
_UNSAFE_IN_JSON = lazy("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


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
        line = _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", line)
    return line + "\n"


def report(message: str) -> None:
    """Write one line to standard error."""
    print(one_line(message), file=sys.stderr)


def counted(count: int, noun: str) -> str:
    """Such as "1 file" or "1,200 files"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def fields(record: Any) -> dict[str, Any]:
    """A record's fields by name. Unlike `dataclasses.asdict`, it copies nothing."""
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def chunk_heading(chunk: Chunk) -> str:
    """One line with a chunk's place, category, scope and names."""
    place = f"{chunk.path}:{chunk.start_line}-{chunk.end_line}"
    if chunk.page:
        last = "" if chunk.end_page == chunk.page else f"-{chunk.end_page}"
        place += f"  page{'s' if last else ''} {chunk.page}{last}"
    own = [name for name in chunk.names if name not in chunk.scope]
    names = ", ".join(own[:4]) + (", …" if len(own) > 4 else "")
    title = " > ".join(filter(None, (*chunk.scope, names)))
    return one_line("  ".join(filter(None, (place, chunk.category, title))))


def chunk_as_text(chunk: Chunk) -> str:
    context = "".join(f"┆ {line}\n" for line in harmless(chunk.context).splitlines())
    body = harmless(chunk.text).rstrip("\n")
    return f"── {chunk_heading(chunk)}  ({chunk.tokens} tokens)\n{context}{body}\n\n"


class Progress:
    """Shows a run's bar, notices and summary, and counts its failures.

    Use it in a `with`, so that the bar goes away however the run ends.
    """

    def __init__(self, verbose: bool = False) -> None:
        self._verbose = verbose
        self._started = time.monotonic()
        self._skips: Counter[str] = Counter()
        self._failures = 0
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close_bar()

    @property
    def status(self) -> int:
        """The exit status: 1 if some input failed."""
        return int(self._failures > 0)

    def start_bar(self, total: Callable[[], int | None], unit: str = "B") -> None:
        """Show a bar if standard error is a terminal. Only then is `total` asked."""
        self._close_bar()
        if sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(total=total(), unit=unit, unit_scale=True, leave=False, delay=0.2)

    def advance(self, amount: int) -> None:
        if self._bar is not None:
            self._bar.update(amount)

    def notice(self, notice: Notice) -> None:
        """Print a notice. Routine skips are only counted by cause, unless verbose."""
        routine = is_routine(notice)
        self._failures += notice.kind == "failed"
        if notice.kind == "skipped":
            self._skips[notice.cause if routine else "named above"] += 1
        if self._verbose or not routine:
            self._clear_bar()
            report(": ".join(filter(None, (notice.kind, notice.path, notice.cause))))

    def write(self, text: str) -> None:
        """Write results to standard output."""
        if self._bar is not None and sys.stdout.isatty():
            self._clear_bar()
        sys.stdout.write(text)

    def summarise(self, *counts: str) -> None:
        self._close_bar()
        sys.stdout.flush()
        causes = ", ".join(f"{cause}: {count:,}" for cause, count in self._skips.most_common())
        parts = [*counts, f"{self._skips.total():,} skipped" + (f" ({causes})" if causes else "")]
        if self._failures:
            parts.append(f"{self._failures:,} failed")
        report(f"{', '.join(parts)} in {time.monotonic() - self._started:.1f} s")

    def _clear_bar(self) -> None:
        if self._bar is not None:
            self._bar.clear()

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
