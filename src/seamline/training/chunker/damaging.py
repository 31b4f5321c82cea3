"""Damage labelled code in ways whose right labels are known."""

from collections.abc import Callable
from itertools import groupby
from random import Random

from seamline.structure.neural.spans import Span
from seamline.training.chunker.labelled import parents_of
from seamline.training.chunker.restyling import Draft, is_code, made_up

_MACRO_FORMS = ("{}_BEGIN", "{}_END_NAMESPACE", "{}_DECLARE(thing, 2)", "{}(thing);", "{}_PUSH")


def damaged(draft: Draft, random: Random) -> Draft:
    for chance, damage in DAMAGE.values():
        if draft.spans and random.random() < chance:
            draft = damage(draft, random)
    return draft


def _dropped_brace(draft: Draft, random: Random) -> Draft:
    """One brace of a function, its own or an inner one; more in a long file."""
    lines = [
        index
        for first, last, category in draft.spans
        if category == "function" and last - first > 2
        for index in range(first + 1, last + 1)
        if is_code(draft.lines[index])
    ]
    changes = {}
    for _ in range(1 + len(draft.lines) // 200):
        brace = random.choice("}}}{")
        if holding := [index for index in lines if brace in draft.lines[index]]:
            index = random.choice(holding)
            changes[index] = [" ".join(draft.lines[index].rsplit(brace, 1))]
            if changes[index][0].isspace() and random.random() < 0.5:
                changes[index] = []
    return draft.rewritten(changes)


def _cut_tail(draft: Draft, random: Random) -> Draft:
    """Every unit that is open at the cut ends there."""
    ends = [
        index + 1
        for index, line in enumerate(draft.lines)
        if index > len(draft.lines) // 4 and is_code(line) and line.rstrip()[-1:] in tuple(";{},")
    ]
    cut = random.choice(ends or [len(draft.lines)])
    return draft.rewritten({index: [] for index in range(cut, len(draft.lines))})


def _cut_head(draft: Draft, random: Random) -> Draft:
    """A container without its head is gone: its children remain, and its frame is stray."""
    parents = parents_of(draft.spans)
    containers = set(parents)
    leaves = [span for index, span in enumerate(draft.spans) if index not in containers]
    start = random.choice(leaves[: len(leaves) * 3 // 4 + 1])
    cut = random.choice((start.first, random.randint(start.first, start.last)))
    spans = [
        span
        for index, span in enumerate(draft.spans)
        if span.first >= cut or index not in containers
    ]
    covered = {line for span in spans for line in range(span.first, span.last + 1)}

    def stray(index: int) -> str:
        line = draft.lines[index].lstrip()
        return "" if index in covered or not line else "directive" if line[0] == "#" else "misc"

    for category, group in groupby(range(cut, len(draft.lines)), stray):
        if category and (run := list(group)):
            spans.append(Span(run[0], run[-1], category))
    spans.sort(key=lambda span: (span.first, -span.last))
    return Draft(draft.lines, spans).rewritten({index: [] for index in range(cut)})


def _unknown_macros(draft: Draft, random: Random) -> Draft:
    """Bare macros between units, which are `misc`, and macros as loops, which change nothing."""
    loop = f"{made_up(random)}_EACH ("
    lines = [line.replace("for (", loop).replace("while (", loop) for line in draft.lines]
    draft = Draft(lines, draft.spans)
    gaps = [
        span.last + 1
        for span in draft.spans
        if span.category in ("function", "class") and lines[span.last + 1 : span.last + 2] == ["\n"]
    ]
    for gap in sorted(random.sample(gaps, min(len(gaps), 2)), reverse=True):
        macro = random.choice(_MACRO_FORMS).format(made_up(random))
        draft = draft.rewritten({gap: ["\n", f"{macro}\n", "\n"]})
        spans = [*draft.spans, Span(gap + 1, gap + 1, "misc")]
        draft = Draft(draft.lines, sorted(spans, key=lambda span: (span.first, -span.last)))
    return draft


def _lost_indentation(draft: Draft, random: Random) -> Draft:
    return Draft([line.lstrip(" \t") or "\n" for line in draft.lines], draft.spans)


DAMAGE: dict[str, tuple[float, Callable[[Draft, Random], Draft]]] = {
    "unknown macros": (0.15, _unknown_macros),
    "dropped brace": (0.3, _dropped_brace),
    "cut head": (0.15, _cut_head),
    "cut tail": (0.15, _cut_tail),
    "lost indentation": (0.15, _lost_indentation),
}
