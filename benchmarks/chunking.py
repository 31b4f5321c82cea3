"""Speed and cut quality beside chonkie, semantic-text-splitter and LangChain.

python benchmarks/chunking.py [--c DIR] [--prose DIR]

Python's standard library is always measured. Functions are found by Python's `ast`, and for C by
Universal Ctags, so that no contender judges itself.
"""

import argparse
import ast
import json
import shutil
import statistics
import subprocess
import sysconfig
from bisect import bisect_right
from itertools import accumulate
from pathlib import Path

from contenders import cl100k
from peers import run_chunker

CODE = ("seamline", "chonkie", "text-splitter", "langchain")
PROSE = (*CODE, "chonkie:TokenChunker")
COMMENT = {"python": ("#",), "c": ("/*", "*", "//")}


def python_functions(path, text):
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield min(each.lineno for each in (node, *node.decorator_list)), node.end_lineno


def c_functions(path, text):
    command = ["ctags", "--output-format=json", "--kinds-c=f", "--fields=+ne", "-f", "-", path]
    tags = map(json.loads, subprocess.check_output(command).splitlines())
    return [(tag["line"], tag["end"]) for tag in tags if "end" in tag]


def fitting_functions(language, path, text, size):
    """The spans, without outer whitespace, of the functions that fit with their comment."""
    if language == "text" or (language == "c" and not shutil.which("ctags")):
        return
    lines = [line + "\n" for line in text.split("\n")]
    starts = [0, *accumulate(map(len, lines))]
    for first, last in (python_functions if language == "python" else c_functions)(path, text):
        indent = len(lines[first - 1]) - len(lines[first - 1].lstrip())
        while first > 1 and lines[first - 2].lstrip().startswith(COMMENT[language]):
            if language == "python" and not lines[first - 2][indent:].startswith("#"):
                break  # indented further, so it closes the block above
            first -= 1
        body = text[starts[first - 1] : starts[last]]
        if len(cl100k().encode_ordinary(body)) <= size:
            start = starts[first - 1] + len(body) - len(body.lstrip())
            yield start, start + len(body.strip())


def quality(texts, functions, spans, size):
    encode = cl100k().encode_ordinary
    chunks = over = tiny = among_several = lost = cut = 0
    for text, wanted, found in zip(texts, functions, spans, strict=True):
        sizes = [len(encode(text[start:end])) for start, end in found]
        chunks += len(sizes)
        over += sum(each > size for each in sizes)
        if len(sizes) > 1:
            among_several += len(sizes)
            tiny += sum(each < 16 for each in sizes)
        kept = "".join(text[start:end] for start, end in found)
        lost += len("".join(text.split())) - len("".join(kept.split()))
        starts = [start for start, _ in found]
        for start, end in wanted:
            holder = bisect_right(starts, start) - 1
            cut += holder < 0 or found[holder][1] < end
    of = sum(map(len, functions))
    return f"{chunks} | {over} | {lost} | {cut} of {of} | {tiny / max(among_several, 1):.1%}"


def report(title, language, paths, size, rounds):
    texts = [path.read_bytes().decode("utf-8", "replace") for path in paths]
    documents = [(language, text) for text in texts]
    functions = [
        list(fitting_functions(language, path, text, size))
        for path, text in zip(paths, texts, strict=True)
    ]
    names = PROSE if language == "text" else CODE
    # Rounds take turns, so that a drift in the machine's speed touches all alike.
    runs = [{name: run_chunker(name, documents, size) for name in names} for _ in range(rounds)]
    megabytes = sum(path.stat().st_size for path in paths) / 1e6
    print(f"\n{title}: {len(paths)} files, {megabytes:.1f} MB, {size} tokens\n")
    print("| chunker | MB per CPU-second | Seamline's lead | chunks | over the limit ", end="")
    print("| characters lost | functions cut | under 16 tokens |\n" + "| --- " * 8 + "|")
    for name in names:
        speed = megabytes / statistics.median(run[name]["seconds"] for run in runs)
        lead = statistics.median(run[name]["seconds"] / run["seamline"]["seconds"] for run in runs)
        cuts = quality(texts, functions, runs[0][name]["spans"], size)
        print(f"| {name} | {speed:.1f} | {lead:.1f}× | {cuts} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", type=Path, default=sysconfig.get_path("stdlib"))
    parser.add_argument("--c", type=Path, help="a folder of .c files, such as redis/src")
    parser.add_argument("--prose", type=Path, help="a folder of .md files, read as plain text")
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    for title, language, folder, pattern in (
        ("Python", "python", given.python, "*.py"),
        ("C", "c", given.c, "*.c"),
        ("Prose", "text", given.prose, "*.md"),
    ):
        if folder and (paths := sorted(folder.glob(pattern))):
            report(title, language, paths, given.size, given.rounds)


if __name__ == "__main__":
    main()
