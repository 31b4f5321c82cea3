"""Draw queries and their passages. A batch depends only on the seed and the step."""

from dataclasses import dataclass

import torch
from torch import Tensor

from seamline.training.embedder.dataset import PADDING, Dataset
from seamline.training.embedder.settings import Settings

_QUERY_TOKENS = 32
_SHORTEST_PASSAGE = 32
# Sometimes the passage does hold the query's very words, and those must still count.
_KEEP_SUMMARY = 0.1


@dataclass(frozen=True)
class Batch:
    """Rows of padded token ids, and the sections that they came from."""

    queries: Tensor
    passages: Tensor
    names: Tensor
    asked: Tensor
    answering: Tensor


class Sampler:
    def __init__(
        self, data: Dataset, mapping: Tensor, rewordings: Tensor | None, settings: Settings
    ) -> None:
        self._data, self._mapping, self._settings = data, mapping, settings
        self._rewordings = rewordings
        self._random = torch.Generator(data.tokens.device)
        # Long files would otherwise make up most of every batch.
        weights = data.sections_per_file[data.files].double().cpu() ** -settings.balance
        self._cumulative = (weights.cumsum(0) / weights.sum()).to(data.tokens.device)

    def batch(self, step: int) -> Batch:
        data, settings = self._data, self._settings
        self._random.manual_seed(settings.seed * 1_000_003 + step)
        own = self._sections()
        size, files = len(own), data.files[own]
        asked = own
        if self._rewordings is not None:
            choices = (self._uniform(size) * self._rewordings.shape[1]).long()
            reworded = self._uniform(size) < settings.reword
            asked = torch.where(reworded, self._rewordings[own, choices], own)
        queries = self._tokens(self._places(data.starts[asked], data.rests[asked], _QUERY_TOKENS))

        first, count = data.first_sections[files], data.sections_per_file[files]
        anywhere = first + (self._uniform(size) * count).long().minimum(count - 1)
        # A file's first comment is often about all of it.
        roams = self._uniform(size) < torch.where(own == first, 0.5, settings.whole_file)
        places = self._around(torch.where(roams, anywhere, own), first, first + count)
        in_summary = (places >= data.starts[own, None]) & (places < data.rests[own, None])
        hidden = (asked == own) & (self._uniform(size) > _KEEP_SUMMARY)
        body = self._tokens(places.masked_fill(in_summary & hidden[:, None], PADDING))

        names = data.names[files].long()
        whole = self._hide(queries, torch.cat([names, data.paths[files].long(), body], 1))
        queries = self._as_questions(queries)
        return Batch(queries, whole[:, names.shape[1] :], whole[:, : names.shape[1]], asked, own)

    def _sections(self) -> Tensor:
        settings = self._settings
        groups = -(-settings.batch // settings.group)
        reach = min(1.0, settings.group_reach / len(self._data))
        spots = self._uniform(groups, 1).double() + reach * self._uniform(groups, settings.group)
        sections = torch.searchsorted(self._cumulative, spots.flatten()[: settings.batch] % 1)
        return sections.clamp(max=len(self._data) - 1)

    def _around(self, sections: Tensor, first: Tensor, last: Tensor) -> Tensor:
        """Windows of chunk-like lengths that hold the start of each section."""
        starts, longest = self._data.starts, self._settings.longest_passage
        lengths = _SHORTEST_PASSAGE + self._uniform(len(first)) ** 2 * (longest - _SHORTEST_PASSAGE)
        before = (lengths - _SHORTEST_PASSAGE) * self._uniform(len(first))
        begin = (starts[sections] - before.long()).maximum(starts[first])
        end = (self._data.rests[sections] + (lengths - before).long()).minimum(starts[last])
        return self._places(begin, end, longest + _QUERY_TOKENS)

    def _hide(self, queries: Tensor, passages: Tensor) -> Tensor:
        """Remove some query words in all their forms: a newcomer does not know the code's words."""
        hidden = (self._uniform(*queries.shape) < self._settings.hide_words) & (queries != PADDING)
        rows = self._mapping[queries].masked_fill(~hidden, PADDING).sort(1).values
        present = self._mapping[passages]
        nearest = torch.searchsorted(rows, present).clamp(max=rows.shape[1] - 1)
        return passages.masked_fill(rows.gather(1, nearest) == present, PADDING)

    def _as_questions(self, queries: Tensor) -> Tensor:
        """People ask "how" and "where", which comments seldom do. Teach that it says nothing."""
        words, size = self._data.question_words, len(queries)
        added = words[(self._uniform(size, 2) * len(words)).long() % len(words)]
        return torch.cat([queries, added.masked_fill(self._uniform(size, 1) > 0.2, PADDING)], 1)

    def _places(self, begin: Tensor, end: Tensor, width: int) -> Tensor:
        places = begin[:, None] + torch.arange(width, device=begin.device)
        return places.masked_fill(places >= end[:, None], PADDING)

    def _tokens(self, places: Tensor) -> Tensor:
        return self._data.tokens[places].long().masked_fill(places == PADDING, PADDING)

    def _uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._random, device=self._random.device)
