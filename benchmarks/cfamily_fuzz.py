"""Fuzz the C-family scanner through `seamline.chunk`, checking the tree and every guarantee.

    pip install atheris
    python benchmarks/cfamily_fuzz.py -max_total_time=300 -timeout=10 -max_len=300

The arguments are libFuzzer's. Each byte stands for a token, since random text is seldom code.
Given a crash file, it prints the source that the file stands for and runs it again.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["seamline.structure", "seamline.chunking"]):
    import seamline
    import seamline.chunking.chunker
    import seamline.structure.cfamily

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from cfamily_trees import FILENAMES, TOKENS, check_tree
from guarantees import check_guarantees


def check(data):
    if len(data) < 2:
        return
    path, size = FILENAMES[data[0] % len(FILENAMES)], 8 + data[1]
    text = "".join(TOKENS[byte % len(TOKENS)] for byte in data[2:])
    try:
        units = seamline.outline(text, path=path)
        check_tree(text, units)
        chunks = seamline.chunk(text, path=path, size=size, tokenizer="chars")
        check_guarantees(text, chunks, size, count=len, units=units)
    except Exception:
        print(f"path={path!r}, size={size}, text={text!r}", file=sys.stderr)
        raise


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
