"""Mined projects as flat arrays of token ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from seamline.embedding.native import stem_of
from seamline.embedding.wordlist import WordList, listing
from seamline.embedding.words import Ids, WordTokenizer
from seamline.training.embedder.corpus import read_project

PADDING = -1
_QUESTION_WORDS = "how how where where what which why does do is are can I we the that implemented"
_PATH_TOKENS, _NAME_TOKENS = 12, 6


@dataclass(frozen=True)
class Tokenized:
    """One project. `lengths` has two per section: its summary's, and the rest's."""

    tokens: Ids
    lengths: Ids
    sections_per_file: Ids
    paths: Ids
    names: Ids
    summaries: list[str]
    question_words: Ids


def tokenize(project: Path, tokens: list[str]) -> Tokenized:
    ids = WordTokenizer(WordList(listing(tokens))).ids
    documents = list(read_project(project))
    sections = [section for document in documents for section in document.sections]
    parts = [ids(text) for s in sections for text in (s.summary, f"{s.detail} {s.body}")]
    return Tokenized(
        np.frombuffer(b"".join(part.data for part in parts), np.int32),
        np.array([len(part) for part in parts], np.int32),
        np.array([len(document.sections) for document in documents], np.int32),
        _padded([ids(document.path) for document in documents], _PATH_TOKENS),
        _padded([ids(stem_of(document.path)) for document in documents], _NAME_TOKENS),
        [section.summary for section in sections],
        ids(_QUESTION_WORDS).copy(),
    )


def _padded(rows: list[Ids], width: int) -> Ids:
    table = np.full((len(rows), width), PADDING, np.int32)
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = row[-width:]
    return table


class Dataset:
    """Section `s` is `tokens[starts[s]:starts[s + 1]]`, and its summary ends at `rests[s]`."""

    def __init__(self, projects: Sequence[Tokenized], device: str) -> None:
        def joined(field: str) -> Tensor:
            arrays = [getattr(project, field) for project in projects]
            return torch.from_numpy(np.concatenate(arrays)).to(device)

        self.tokens, self.paths, self.names = joined("tokens"), joined("paths"), joined("names")
        edges = torch.nn.functional.pad(joined("lengths").cumsum(0), (1, 0))
        self.starts, self.rests = edges[::2].contiguous(), edges[1::2].contiguous()
        self.sections_per_file = joined("sections_per_file").long()
        self.first_sections = self.sections_per_file.cumsum(0) - self.sections_per_file
        self.files = torch.repeat_interleave(self.sections_per_file)
        sizes = torch.tensor([len(project.summaries) for project in projects], device=device)
        self.projects = torch.repeat_interleave(sizes)
        self.question_words = joined("question_words").long()
        self.summaries = [summary for project in projects for summary in project.summaries]

    def __len__(self) -> int:
        return len(self.files)
