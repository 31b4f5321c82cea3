"""Dictionaries and manual pages, rewritten as the Markdown that the miner reads."""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path

Files = Iterator[tuple[str, str]]

# WordNet's files of animals, foods, places, people, plants and substances.
_FAR_FROM_SOFTWARE = {"05", "13", "15", "18", "20", "27"}
_TROFF = re.compile(r'^\.\\".*|^\.[A-Za-z]+|\\f.|\\\(..|\\\*?\[\w+\]|\\.', re.MULTILINE)


def wordnet(tree: Path) -> Files:
    """Each definition describes its synonyms, and each of those the others."""
    for file in sorted(tree.glob("usr/share/wordnet/data.*")):
        for line in file.read_text().splitlines():
            fields, _, gloss = line.partition(" | ")
            if line.startswith(" ") or fields.split()[1] in _FAR_FROM_SOFTWARE:
                continue
            count, *rest = fields.split()[3:]
            synonyms = [word.partition("(")[0] for word in rest[: 2 * int(count, 16) : 2]]
            definition, _, examples = gloss.partition('; "')
            yield f"{synonyms[0]}.md", f"# {definition}\n{' '.join(synonyms * 2)} {examples}\n"


def foldoc(tree: Path) -> Files:
    """The Free On-line Dictionary of Computing: a term's first sentence describes the rest."""
    text = gzip.decompress((tree / "usr/share/dictd/foldoc.dict.dz").read_bytes()).decode()
    for terms, entry in re.findall(r"((?:^\S.*\n)+)((?:^(?: .*)?\n)+)", text, re.MULTILINE):
        entry = re.sub(r"<[\w, ]+>|\(\d{4}-\d\d-\d\d\)|[{}]", "", entry)
        first, _, rest = " ".join(entry.split()).partition(". ")
        yield f"{terms.splitlines()[0].replace('/', ' ')}.md", f"# {first}\n{terms} {rest}\n"


def manual_pages(tree: Path) -> Files:
    """A page's one-line purpose describes its synopsis and description."""
    for file in sorted(tree.glob("usr/share/man/*/*.gz")):
        if not file.is_symlink():
            page = gzip.decompress(file.read_bytes()).decode()
            if purpose := re.search(r"\\- (.*)", page):
                body = page.partition(".SH DESCRIPTION")[2].partition(".SH ATTRIBUTES")[0]
                yield f"{file.name.partition('.')[0]}.md", f"# {purpose[1]}{_TROFF.sub('', body)}"


READERS = {"wordnet-base": wordnet, "dict-foldoc": foldoc, "manpages-dev": manual_pages}
