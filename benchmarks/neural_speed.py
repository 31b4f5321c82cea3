"""CPU time of neural chunkers on one core, all as int8.

    python benchmarks/neural_speed.py files GOLD CORPUS PAPER_MODEL [--model DIR]
    python benchmarks/neural_speed.py scaling [--model DIR]
    python benchmarks/neural_speed.py latency [SHAPE]...

`latency` needs the train extra. Its weights are random, which does not change the time.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from seamline.evaluation.units import labelled_source, read_gold
from seamline.records import Source
from seamline.structure import cfamily, neural

ETTIN_VOCABULARY = 50_368
REPEATED = {
    "functions": "// Adds.\nint add(int a, int b) {\n    return a + b;\n}\n\n",
    "nesting": "namespace a {\nint b;\n",
    "closers": "}\n#endif\n",
    "one line": 'f("\\", a); /* b */ ',
}


def seconds(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def files(arguments):
    sources = [labelled_source(file, arguments.corpus, print) for file in read_gold(arguments.gold)]
    engines = (neural.load(arguments.model), neural.load(arguments.paper), cfamily)
    times = np.array([[seconds(engine.parse, source) for engine in engines] for source in sources])
    lines = sum(source.text.count("\n") for source in sources)
    for name, total in zip(("lines", "tokens", "scanner"), times.sum(0), strict=True):
        print(f"{name:8} {1000 * total / len(sources):8.1f} ms a file {lines / total:9.0f} lines/s")
    ratios = times[:, 1] / times[:, 0]
    print(f"tokens / lines: {times[:, 1].sum() / times[:, 0].sum():.1f}x in all, ", end="")
    print(f"{statistics.median(ratios):.1f}x for the median file, {ratios.min():.1f}x at least")


def scaling(arguments):
    parse = neural.load(arguments.model).parse
    for name, piece in REPEATED.items():
        count = 50_000 if name == "one line" else 5000 // piece.count("\n")
        small, large = (seconds(parse, Source("", piece * n, "cpp")) for n in (count, 8 * count))
        print(f"{name:10} 8x the text takes {large / small:.1f}x the time ({large:.1f} s)")


def latency(arguments):
    from transformers import ModernBertModel

    from seamline.structure.neural.folder import NETWORK
    from seamline.structure.neural.network import Network
    from seamline.structure.neural.token_model import LABELS
    from seamline.training.chunker.exporting import write_onnx
    from seamline.training.chunker.networks import Labeller, shaped

    for shape in arguments.shapes:
        with tempfile.TemporaryDirectory() as folder:
            encoder = ModernBertModel(shaped(shape, ETTIN_VOCABULARY))
            write_onnx(Labeller(encoder, LABELS).eval(), Path(folder, NETWORK))
            network = Network(Path(folder), LABELS)
            for tokens, repeats in ((512, 5), (7999, 1)):
                ids = np.random.default_rng(0).integers(ETTIN_VOCABULARY, size=(1, tokens))
                best = min(seconds(network.scores, ids) for _ in range(repeats))
                print(f"{shape:5} {tokens:5} tokens {best:7.2f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    parsers = {run: commands.add_parser(run.__name__) for run in (files, scaling, latency)}
    for run, command in parsers.items():
        command.set_defaults(run=run)
    parsers[files].add_argument("gold", type=Path)
    parsers[files].add_argument("corpus", type=Path)
    parsers[files].add_argument("paper", help="a model in the 17m shape that labels tokens")
    for run in (files, scaling):
        parsers[run].add_argument("--model", help="default: the shipped one")
    parsers[latency].add_argument("shapes", nargs="*", default=["17m", "32m", "68m", "150m"])
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
