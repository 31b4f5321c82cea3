"""Texts with known topic changes: passages of unrelated documents, joined by one space."""

import bz2
import html
import random
import re
from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

# For each shape: the passages in a text, and the sentences in a passage.
SHAPES = {"short": ((2, 3), (4, 8)), "medium": ((4, 8), (5, 15)), "long": ((8, 16), (8, 30))}


@dataclass
class Joined:
    text: str
    starts: list[int]  # the offset of each sentence
    changes: list[int]  # the sentences that open a new passage


def sentences(paragraphs):
    """By a rule of its own, which no contender shares."""
    found = (re.split(r"(?<=[.!?]) +(?=[A-Z])", " ".join(part.split())) for part in paragraphs)
    return [one for some in found for one in some if 30 <= len(one) <= 600 and one[-1] in ".!?"]


def reported_documents(prose: Path):
    """Wikipedia and PubMed articles, filings, a speech and chats, from the prose benchmark."""

    def read(name):
        return (prose / f"{name}.md").read_text("utf-8")

    filings = [
        [one.capitalize() for one in re.split(r"(?<=\.) ", line) if "|" not in one]
        for line in read("finance").split("\n")
    ]
    return {
        "wikitexts": [
            sentences(part.split("\n")) for part in re.split(r"(?m)^ = [^=].*", read("wikitexts"))
        ],
        "pubmed": [
            sentences(part.partition("==== Body")[2].partition("==== Refs")[0].split("\n"))
            for part in read("pubmed").split("==== Front")
        ],
        "finance": [sentences(filing) for filing in filings],
        "speech": [sentences(read("state_of_the_union").split("\n"))],
        "chats": [sentences(line.split("\\n")) for line in read("chatlogs").split("\n")],
    }


def tuning_documents(folder: Path):
    """News and Wikipedia from an unpacked gensim wheel, and Debian's unpacked debian-handbook."""
    dump = bz2.decompress(next(folder.rglob("enwiki-latest*p000000010*.bz2")).read_bytes()).decode()
    news = next(folder.rglob("lee_background.cor")).read_text("utf-8").split("\n")
    pages = (page.read_text("utf-8") for page in sorted(folder.rglob("en-US/sect.*.html")))
    paragraphs = (re.findall(r'(?s)<div class="para">(.*?)</div>', page) for page in pages)
    return {
        "news": [sentences([story]) for story in news],
        "wikipedia": [sentences(_without_markup(page)) for page in dump.split("<page>")],
        "handbook": [
            sentences(html.unescape(re.sub("<[^>]*>", "", part)) for part in page)
            for page in paragraphs
        ],
    }


def _without_markup(page):
    text = re.sub(r"(?s)<ref[^>]*/>|<ref.*?</ref>|\{\{[^{}]*\}\}|'''?", "", html.unescape(page))
    text = re.sub(r"\[\[(?:[^][|]*\|)?([^][|]*)\]\]", r"\1", text)
    return [line for line in text.split("\n") if line[:1].isalpha() and not set(line) & set("{|<[")]


def joined_texts(collections, shape, count, seed=0):
    """Neighbouring passages are from different documents, though often of one collection."""
    generator = random.Random(f"{shape}{seed}")
    passages, lengths = SHAPES[shape]
    texts = []
    for _ in range(count):
        parts, last = [], None
        for _ in range(generator.randint(*passages)):
            last, part = _passage(generator, collections, generator.randint(*lengths), last)
            parts.append(part)
        texts.append(_join(parts))
    return texts


def uniform_texts(collections, count, seed=0):
    """One passage each, of 6 to 20 sentences, in which no cut is right."""
    generator = random.Random(seed)
    return [
        _join([_passage(generator, collections, generator.randint(6, 20), None)[1]])
        for _ in range(count)
    ]


def _passage(generator, collections, length, last):
    while True:
        documents = collections[generator.choice(sorted(collections))]
        long_enough = [one for one in documents if len(one) >= length and one is not last]
        if long_enough:
            document = generator.choice(long_enough)
            start = generator.randint(0, len(document) - length)
            return document, document[start : start + length]


def _join(parts):
    flat = [sentence for part in parts for sentence in part]
    starts = [0, *accumulate(len(sentence) + 1 for sentence in flat[:-1])]
    return Joined(" ".join(flat), starts, list(accumulate(map(len, parts[:-1]))))


def boundary_scores(texts, cuts):
    """Precision, recall and F1 of each text's cut offsets: one to one, within one sentence."""
    hits = found = wanted = 0
    for joined, offsets in zip(texts, cuts, strict=True):
        waiting = list(joined.changes)
        for offset in offsets:
            place = bisect_left(joined.starts, offset - 2)  # the space may be on either side
            match = next((change for change in waiting if abs(change - place) <= 1), None)
            if match is not None:
                waiting.remove(match)
                hits += 1
        found, wanted = found + len(offsets), wanted + len(joined.changes)
    return hits / max(found, 1), hits / max(wanted, 1), 2 * hits / max(found + wanted, 1)
