"""Fits src/seamline/models/ranker.json, and prints how it does on what it was not fitted on.

    python recipes/ranker.py WORK --real REAL --queries QUERIES --corpus CORPUS [--ablate]

REAL holds fixes/tune.jsonl, mined/*.jsonl, scifact/, cranfield/ and cosqa/. QUERIES holds search/,
paraphrase/ and functions/, and CORPUS their trees. docs/benchmarks.md says where they come
from. WORK keeps the chunks, terms and vectors: empty it when cuts or terms change.
"""

import argparse
import json
import statistics
import zlib
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from seamline.chunking.options import ChunkOptions
from seamline.embedding import load_embedder
from seamline.indexing import ranking
from seamline.indexing.projects import Folder, GitRevision
from seamline.lab.evaluation import fixes, functions, search
from seamline.lab.ranker import fit
from seamline.lab.ranker.collection import Collection, cached, cut_history
from seamline.lab.ranker.examples import Task, commonness, make_example
from seamline.navigation.codebase import is_test
from seamline.notices import unheard
from seamline.sources.entries import WalkOptions
from seamline.sources.languages import detect_language, kind_of

# The rest are either slow to index for the few tasks that they have, or known to the embedder.
REPOSITORIES = """aiohttp axios caddy coreutils dask docling faker fastlane fpm framework
    immutable-js keras lombok modin nushell phpspreadsheet prometheus pydantic pypdf redis ripgrep
    rubocop sentence-transformers sqlfluff sqlglot tokio trl yt-dlp alacritty ccache celery clap
    composer dbal go-git i3 jsoup libzmq pgjdbc puma rack sway tornado typeorm undici video.js
    angular-cli helm libgit2"""
# The other trees of the three sets of short queries are held out.
TREES = (
    "abseil-cpp cobra curl glfw3 leveldb monolog nlohmann-json redis box2d libevent tmux yaml-cpp"
)
OWN_QUERIES = Path(__file__).parent / "embedder" / "held-out"
DOCUMENT_SETS = ("scifact", "cranfield", "cosqa")

# What each set counts in each table of weights.
SHORT = {"search": 0.2, "paraphrase": 0.15, "own": 0.15, "cosqa": 0.15, "functions": 0.15}
SHARES = {
    "question": SHORT | {"titles": 0.15, "mined": 0.05},
    "description": {"functions": 0.5, "titles": 0.15, "mined": 0.35},
    "report": {"python": 0.3, "others": 0.35, "mined": 0.35},
    "prose": {"scifact": 0.4, "cranfield": 0.6},
}
# The signals of each table: those that backward elimination kept. A sign is + unless it is given.
CODE = """words telling_words meaning close_meaning definition title_names file_telling_words
    name_words qualified title_phrases mentioned tested whole_unit function branches -comments -test
    -aside -data -declarations"""
ASKED = f"{CODE} names all_words scope file_meaning best_meaning -depth"
SIGNALS = {
    "question": ASKED,
    "description": f"{ASKED} quotes",
    "report": f"""{CODE} prose_words file_title file_name file_name_words frame frame_line phrases
        quotes file_hits -many_names""",
    "prose": """words telling_words all_words file_words best_words meaning best_meaning
        file_meaning title_phrases neighbours -length""",
}
# No task asks for a document among code, and a loss says nothing of the order, so these are set.
SET = {
    "question": {"document": -3.0, "support": 1.0, "repeat": -2.0},
    "description": {"document": -3.0, "support": 0.3, "repeat": -0.5},
    "report": {"document": -4.0, "support": 1.0, "repeat": -0.2},
    "prose": {},
}
GROUPS = {
    "the title": "title_names file_title file_name file_name_words title_phrases",
    "names": "names title_names definition name_words scope qualified file_name file_name_words",
    "frames and paths": "frame frame_line mentioned",
    "phrases": "title_phrases phrases quotes",
    "telling words": "telling_words file_telling_words file_title",
    "vectors": "meaning close_meaning file_meaning best_meaning whole_unit",
    "other chunks": "whole_unit file_hits tested neighbours support",
    "the look of code": "function branches comments many_names",
    "kinds of file": "test aside data declarations depth",
}
PENALTY, FOLDS = 0.003, 5


def histories(real):
    """For each repository: its name, its revisions, which files to follow, and its tasks."""
    files = [real / "fixes" / "tune.jsonl", *sorted((real / "mined").glob("*.jsonl"))]
    grouped = defaultdict(list)
    for file in files:
        for fix in fixes.read_fixes(file):
            grouped[fix.repo.partition("/")[2].lower()].append((file == files[0], fix))
    for name in REPOSITORIES.split():
        tasks, revisions = [], {}
        for is_report, fix in grouped[name]:
            revisions[fix.commit] = partial(GitRevision, fix.git, fix.commit, WalkOptions())
            kind = "python" if all(path.endswith(".py") for path in fix.changes) else "others"
            task = Task(kind if is_report else "mined", name, fix.commit, fix.query, fix.changes)
            title = replace(task, set="titles", query=fix.query.strip().splitlines()[0])
            tasks += [task, title] if is_report else [task]
        yield name, revisions, partial(is_followed, {p for t in tasks for p in t.answers}), tasks


def is_followed(answers, path):
    """Tests and documents stay as they first were, which halves the work."""
    return path in answers or (not is_test(path) and kind_of(detect_language(path, "")) == "code")


def trees(given):
    """The same, for the sets that ask about a plain folder."""

    def one(name, tree, kind, answers):
        source = partial(Folder, str(tree), WalkOptions(no_ignore=kind == "functions"), "")
        return name, {"": source}, bool, [Task(kind, name, "", *pair) for pair in answers]

    folders = {kind: given.queries / kind for kind in ("search", "paraphrase")}
    for kind, folder in (folders | {"own": OWN_QUERIES}).items():
        for each in search.read_query_sets(folder):
            if kind != "own" or each.name in TREES.split():
                root = f"{each.root}/"
                pairs = [
                    (q.text, {p.removeprefix(root): () for p in q.targets}) for q in each.queries
                ]
                yield one(f"{kind}-{each.name}", each.tree(given.corpus) / each.root, kind, pairs)
    for each in functions.read_function_sets(given.queries / "functions"):
        if each.name != "openssl":
            tree = functions.stripped_tree(each.tree(given.corpus), unheard)
            pairs = [
                (f.query, {f.path: range(f.first_line, f.last_line + 1)}) for f in each.functions
            ]
            yield one(f"functions-{each.name}", tree, "functions", pairs)
    for name in DOCUMENT_SETS:
        rows = map(json.loads, (given.real / name / "queries.jsonl").read_text().splitlines())
        pairs = [(row["query"], dict.fromkeys(row["relevant"], ())) for row in rows]
        yield one(name, given.real / name / "corpus", name, pairs)


def is_held_out(task):
    return task.set in ("search", "paraphrase", "functions") and (
        task.repository.partition("-")[2] not in TREES.split()
    )


def table_of(example):
    if example.task.set in SHARES["prose"]:
        return "prose"
    return "question" if example.query.kind == "name" else example.query.kind


def fit_stage(examples, stage, without=()):
    """A stage's three tables."""
    tables, seen = {}, fit.signals_of(examples[0], stage)
    for table, shares in SHARES.items():
        own = [e for e in examples if table_of(e) == table and e.task.set in shares]
        own = [example for example in own if not is_held_out(example.task)]
        signs = {name.lstrip("-"): -1 if name[0] == "-" else 1 for name in SIGNALS[table].split()}
        signs = {name: sign for name, sign in signs.items() if name in seen and name not in without}
        weights = fit.fit_weights(own, stage, signs, shares, PENALTY, table == "prose")
        tables[table] = weights | {n: w for n, w in SET[table].items() if n not in without}
    return tables


def measure(example, second):
    task, places = example.task, fit.ranked(example, second)
    paths = [place.path for place in places]
    if task.set == "functions":
        ((path, lines),) = task.answers.items()
        function = functions.Function("", path, "", lines[0], lines[-1], None, "")
        rank = functions.rank_of(function, (place[:3] for place in places[: search.DEPTH]))
        return [1 / rank if rank else 0]
    if task.revision:
        return list(fixes.measures(places, task.answers).values())
    return [search.ndcg(dict.fromkeys(paths) if task.set in DOCUMENT_SETS else paths, task.answers)]


def cross_validate(label, examples, without=()):
    """Print each set's scores. A fold holds whole repositories, or queries where there is one."""

    def fold(task):
        key = task.query if task.set in DOCUMENT_SETS else task.repository
        return zlib.crc32(key.encode()) % FOLDS

    scores = defaultdict(list)
    for held in range(FOLDS):
        second = fit_stage([e for e in examples if fold(e.task) != held], "second", without)
        for example in (e for e in examples if fold(e.task) == held):
            scores[example.task.set].append(measure(example, second))
    means = {name: map(statistics.fmean, zip(*rows, strict=True)) for name, rows in scores.items()}
    cells = (f"{name} {' '.join(f'{m:.3f}' for m in means[name])}" for name in sorted(means))
    print(f"{label}:", " | ".join(cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("work", type=Path)
    for name in ("--real", "--queries", "--corpus"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--ablate", action="store_true", help="fit again without each group")
    given = parser.parse_args()

    sources, embedder, examples = [*histories(given.real), *trees(given)], load_embedder(), []
    reports = (t for *_, tasks in sources for t in tasks if t.set in ("python", "others"))
    # The present first stage chooses what the second is fitted on, so run twice after a big change.
    ranker = ranking.shipped_ranker()._replace(commonness=commonness(reports))
    for name, revisions, follows, tasks in sources:
        cut = partial(cut_history, revisions, ChunkOptions.of(), follows)
        history = cached(given.work / name / "chunks.pickle", cut)
        collection = Collection(history, embedder, given.work / name)
        examples += [make_example(task, collection, embedder, ranker) for task in tasks]
    first, second = (fit_stage(examples, stage) for stage in ("first", "second"))
    fitted = ranker._replace(first=first, second=second)._asdict()
    ranking.SHIPPED.write_text(json.dumps(fitted, indent=1) + "\n", encoding="utf-8")
    cross_validate("all signals", examples)
    for label, names in GROUPS.items() if given.ablate else ():
        cross_validate(f"without {label}", examples, names.split())


if __name__ == "__main__":
    main()
