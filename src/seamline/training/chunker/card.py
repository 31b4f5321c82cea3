"""Score an exported model, and write its model card."""

from collections.abc import Iterable
from typing import Any

from seamline.evaluation.units import ALL, Score, compare
from seamline.lines import split_lines
from seamline.records import Source
from seamline.structure.neural import Model
from seamline.structure.neural.spans import units_of
from seamline.training.chunker.labelled import FILE_TYPES, Labelled
from seamline.training.chunker.networks import Labeller

CARD = "README.md"
_KINDS = {
    "lines": "each non-blank line, at every depth in one pass",
    "tokens": "each token of one level, and runs again inside each container",
}


def scores_on(model: Model, files: Iterable[Labelled]) -> dict[str, Score]:
    """Scores by file type, then over all; none if there are no files."""
    scores: dict[str, Score] = {}
    for file in files:
        source = Source(file.path, file.text, file.language)
        expected = units_of(source, split_lines(file.text), file.spans)
        score = compare(file.path, expected, model.parse(source).units).score
        for name in (file.file_type, ALL):
            scores[name] = scores.get(name, Score()) + score
    return {name: scores[name] for name in (*FILE_TYPES, ALL) if name in scores}


def model_card(record: dict[str, Any], network: Labeller, scores: dict[str, Score]) -> str:
    settings, data, config = record["settings"], record["data"], network.encoder.config
    size = sum(weight.numel() for weight in network.parameters()) / 1e6
    stages = [
        (s["stage"], f"{s['steps']:,}", s["rate"], s["loss"], s["seconds"], s["device"])
        for s in record["stages"]
    ]
    figures = [
        (name, s.files, s.expected, f"{s.f1:.3f}", f"{s.category_accuracy:.3f}")
        for name, s in scores.items()
    ]
    measured = "Against the labels of files that were held out:\n\n" + _table(
        ("file type", "files", "units", "unit F1", "category accuracy"), figures
    )
    return f"""\
# Neural chunker

A ModernBERT encoder of {config.num_hidden_layers} layers, {config.hidden_size} wide, with \
{size:.1f}M parameters, as int8 ONNX. It finds the units of C, C++, C# and Objective-C code: it \
labels {_KINDS[settings["kind"]]}. Use it with `--engine neural --engine-model FOLDER`.

Prefer the scanner (`--engine syntax`) for whole files that compile. It is far faster, and a model \
is seldom more exact than its teacher.

## Data

Each project keeps its own licence: check them before you share this model.

{_table(("teacher", "files"), data["teachers"].items())}

{_table(("file type", "files"), data["file_types"].items())}

{_table(("project", "files"), data["projects"].items())}

## Recipe

{_table(("setting", "value"), ((k, v) for k, v in settings.items() if v is not None))}

{_table(("stage", "steps", "rate", "last loss", "seconds", "device"), stages)}

## Figures

{measured if scores else "Not measured: export with `--validate LABELS`."}
"""


def _table(header: tuple[str, ...], rows: Iterable[tuple[Any, ...]]) -> str:
    cells = [header, ("---",) * len(header), *(tuple(map(_plain, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _plain(value: object) -> str:
    """Names come from users' folders, and must not become Markdown or HTML."""
    text = " ".join(str(value).split())
    return "".join(f"\\{mark}" if mark in "\\`*[]<>|&" else mark for mark in text)
