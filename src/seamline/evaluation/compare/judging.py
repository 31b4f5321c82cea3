"""How much of each query's targets a setting retrieved."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from seamline.errors import InputError
from seamline.evaluation.budget import Shortlist, coverage, paid_for
from seamline.evaluation.compare.questions import Question
from seamline.evaluation.targets import Span
from seamline.notices import OnNotice
from seamline.records import Notice
from seamline.tokens import Tokenizer


class Judge:
    """Scores what was retrieved. A query whose targets hold no text counts for no setting."""

    def __init__(
        self,
        questions: Sequence[Question],
        texts: Mapping[str, str],
        tokenizer: Tokenizer,
        on_notice: OnNotice,
    ) -> None:
        self._texts, self._tokenizer = texts, tokenizer
        self._targets: list[list[tuple[Span, bool]]] = []
        for question in questions:
            self._targets.append([])
            for target in question.targets:
                text = texts.get(target.path, "")
                span = target.span(text)
                if text[span.start : span.end].strip():
                    self._targets[-1].append((span, target.lines is None))
                else:
                    where = " at lines {} to {}".format(*target.lines) if target.lines else ""
                    cause = f"a query's target, but no text was read{where}"
                    on_notice(Notice(target.path, "skipped", cause))
        if not any(self._targets):
            raise InputError("no query has a target with text in it; check their paths and lines")

    def scores(self, shortlist: Shortlist) -> tuple[list[float], list[float]]:
        """For each query, the share of its targets found whole, and the share of their text."""
        found, recall = [], []
        for targets, retrieved in zip(self._targets, shortlist.retrieved(), strict=True):
            if targets:
                texts = {span.path: self._texts[span.path] for span, _ in targets}
                spans = paid_for(retrieved, texts, self._tokenizer)
                shares = [
                    any(other.path == span.path for other in spans)
                    if is_file
                    else coverage(span, texts[span.path], spans)
                    for span, is_file in targets
                ]
                found.append(fmean(share == 1 for share in shares))
                recall.append(fmean(shares))
        return found, recall
