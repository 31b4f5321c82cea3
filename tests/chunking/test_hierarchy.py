import json
from pathlib import Path

import numpy as np
import pytest
from guarantees import all_units, check_guarantees, count_cl100k
from hypothesis import given, settings
from hypothesis import strategies as st
from llm_servers import LLAMA_MODEL, ScriptedServer, completion, failure, too_long
from topics import BREAD, COURTS, PLANETS, by_keywords

import seamline
from seamline import OptionError
from seamline.chunking.regions import RegionSettings, similarity_curve
from seamline.chunking.summaries import first_sentence, summarise_leaves
from seamline.llm import EndpointError
from seamline.structure import prose

SAMPLES = sorted((Path(__file__).parent.parent / "samples").glob("sample.*"))


def functions(word, count=4):
    body = "".join(f"    total += weigh(item, {step})\n" for step in range(6))
    return "".join(
        f'def {word}_{number}(item):\n    """Count the {word}. More words."""\n{body}\n\n'
        for number in range(count)
    )


CODE = functions("apple") + functions("river")


def build(text=CODE, **options):
    return seamline.hierarchy(text, "a.py", **{"embedder": by_keywords, **options})


def leaves_of(tree):
    return [leaf for region in tree.regions for leaf in region.leaves]


def with_cosines(*cosines):
    angles = np.cumsum([0, *np.arccos(cosines)])
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)


def starts(vectors, window=1, threshold=None):
    settings = RegionSettings(smoothing_window_size=window, similarity_drop_threshold=threshold)
    return similarity_curve(vectors, settings).starts


def test_regions_follow_the_subject():
    regions = build().regions
    assert [[leaf.names[0][:5] for leaf in one.leaves] for one in regions] == [
        ["apple"] * 4,
        ["river"] * 4,
    ]
    assert [(one.start_line, one.end_line) for one in regions] == [(1, 40), (41, 80)]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.suffix)
@pytest.mark.parametrize(("size", "limit"), [(24, 5), (512, 60)])
def test_leaves_are_disjoint_and_summaries_bounded(sample, size, limit):
    text = sample.read_text("utf-8")
    tree = seamline.hierarchy(text, sample, size=size, maximum_merged_chunk_token_length=limit)
    leaves = leaves_of(tree)
    innermost = [unit for unit in all_units(seamline.outline(text, sample)) if not unit.children]
    check_guarantees(text, leaves, size, units=innermost)
    assert "".join(leaf.text for leaf in leaves).split() == text.split()
    for summary in (tree.summary, *(region.summary for region in tree.regions)):
        assert 0 < count_cl100k(summary) <= limit


def test_a_short_unit_joins_a_neighbour_and_methods_keep_their_scope():
    methods = "".join(f"    {line}\n" if line else "\n" for line in functions("apple").split("\n"))
    text = f"X = 1\n\n\nclass Tree:\n{methods}    def last(self): pass\n\n\n{functions('river')}"
    leaves = leaves_of(build(text, minimum_chunk_token_length=20))
    assert min(leaf.tokens for leaf in leaves) >= 20
    assert [leaf.names for leaf in leaves if "last" in leaf.names] == [("apple_3", "last")]
    assert [leaf.scope for leaf in leaves] == [("Tree",)] * 4 + [()] * 4
    assert len(leaves_of(build(text, minimum_chunk_token_length=0))) == 10


def test_a_cut_needs_a_similarity_strictly_below_the_threshold():
    vectors = np.eye(2, dtype=np.float32)[[0, 0, 1, 1]]
    assert starts(vectors, threshold=0) == [0]
    assert starts(vectors, threshold=0.01) == [0, 2]


@pytest.mark.parametrize("window", [1, 3, 5])
def test_one_dip_gives_one_cut_in_its_own_place(window):
    vectors = with_cosines(*[0.9] * 6, 0.1, *[0.9] * 6)
    assert starts(vectors, window) == starts(vectors, window, 0.85) == [0, 7]


@pytest.mark.parametrize("window", [1, 3, 9])
def test_a_higher_threshold_never_gives_fewer_regions(window):
    vectors = with_cosines(*np.random.default_rng(0).random(80))
    counts = [len(starts(vectors, window, threshold)) for threshold in np.linspace(0, 1, 21)]
    assert counts == sorted(counts) and counts[0] == 1 < counts[-1]


def test_the_average_is_centred_and_shrinks_at_the_ends():
    settings = RegionSettings(smoothing_window_size=3)
    curve = similarity_curve(with_cosines(0.9, 0.3, 0.6, 0.0), settings)
    assert curve.smoothed == pytest.approx([0.6, 0.6, 0.3, 0.3], abs=1e-5)


def test_alike_or_silent_leaves_are_one_region():
    assert starts(with_cosines(0.9, 0.88, 0.91, 0.86, 0.9)) == [0]
    assert len(build(functions("apple") + functions("none") + functions("apple")).regions) == 1


def test_a_region_is_its_text_unless_that_is_too_long():
    assert build(maximum_merged_chunk_token_length=1000).regions[0].summary == functions("apple")
    tree = build(maximum_merged_chunk_token_length=120)
    lines = [f"def apple_{number}(item): — Count the apple." for number in range(4)]
    assert tree.regions[0].summary.splitlines() == lines
    assert tree.summary.splitlines()[:4] == lines
    assert summarise_leaves(tree.regions[0].leaves, len, 400).splitlines() == lines


def test_a_tight_summary_still_reaches_the_end_of_the_file():
    assert "river" in build(maximum_merged_chunk_token_length=12).summary


def test_prose_is_summarised_by_first_sentences():
    tree = seamline.hierarchy("\n\n".join((BREAD, PLANETS, COURTS)), "a.txt", size=100)
    assert tree.summary.splitlines() == [
        one.split(". ")[0] + "." for one in (BREAD, PLANETS, COURTS)
    ]


def test_leaves_are_embedded_in_batches_after_their_scope():
    batches = []

    def recording(texts):
        batches.append(texts)
        return by_keywords(texts)

    methods = "".join(f"    {line}\n" for line in CODE.splitlines())
    build(f"class Farm:\n{methods}", embedder=recording, embedding_batch_size=3)
    assert list(map(len, batches)) == [3, 3, 2]
    assert all(text.startswith("Farm\n") for batch in batches for text in batch)


def test_blank_text_has_no_regions():
    assert build(" \n") == seamline.Hierarchy("a.py", "", ())


@pytest.mark.parametrize(
    "wrong",
    [
        {"smoothing_window_size": 2},
        {"similarity_drop_threshold": 2},
        {"embedding_batch_size": 0},
        {"minimum_chunk_token_length": 600},
        {"maximum_merged_chunk_token_length": 0},
        {"size": 5, "maximum_chunk_token_length": 6},
        {"llm_model": "any"},
    ],
)
def test_a_wrong_option_is_named(wrong):
    with pytest.raises(OptionError, match=next(iter(wrong))):
        build(**wrong)


def by_llm(server, notices, limit=120):
    options = {"endpoint": server.url, "llm_model": "any", "on_notice": notices.append}
    return build(maximum_merged_chunk_token_length=limit, **options)


def test_a_model_writes_the_summaries_once():
    def answer(request):
        text = json.loads(request.body["messages"][1]["content"])["text"]
        return "About " + " and ".join(word for word in ("apple", "river") if word in text)

    with ScriptedServer(answer) as server:
        tree = by_llm(server, [])
        assert by_llm(server, []) == tree
        assert len(server.requests) == 3
    assert [region.summary for region in tree.regions] == ["About apple", "About river"]
    assert tree.summary == "About apple and river"


def test_a_model_is_not_asked_about_a_region_that_fits_and_is_clipped():
    with ScriptedServer(completion("word " * 2000, truncated=True)) as server:
        tree = by_llm(server, [], limit=1000)
        assert len(server.requests) == 1
    assert 990 < count_cl100k(tree.summary) <= 1000


def test_a_prompt_that_is_too_long_is_sent_as_its_extract():
    with ScriptedServer(lambda r: too_long() if "weigh" in r.prompt else "Short.") as server:
        assert {region.summary for region in by_llm(server, []).regions} == {"Short."}


def test_a_failed_request_is_reported_and_a_refused_key_stops():
    notices = []
    with ScriptedServer(failure(400, "no")) as server:
        assert by_llm(server, notices) == build(maximum_merged_chunk_token_length=120)
    assert [notice.kind for notice in notices] == ["fallback"] * 3
    with ScriptedServer(failure(401)) as server, pytest.raises(EndpointError):
        by_llm(server, [])


def test_a_real_model_writes_a_summary(llama_server):
    notices = []
    options = {"endpoint": llama_server, "llm_model": LLAMA_MODEL, "on_notice": notices.append}
    text = "def add(a, b):\n    return a + b\n"
    tree = build(text, maximum_merged_chunk_token_length=16, **options)
    assert not notices and tree.summary != build(text).summary
    assert 0 < count_cl100k(tree.summary) <= 16


def test_the_command_prints_what_the_function_returns(run, tmp_path):
    file = tmp_path / "a.py"
    file.write_bytes((CODE + "def \x1b[2J(): pass\n").encode())
    flags = ("--maximum-chunk-token-length", 100, "--similarity-drop-threshold", 0.9)
    record = json.loads(run("hierarchy", file, *flags, "--format", "jsonl").stdout)
    tree = seamline.hierarchy(file.read_text(), file, size=100, similarity_drop_threshold=0.9)
    assert list(record) == ["path", "summary", "regions"]
    assert record["summary"] == tree.summary
    ids = [[leaf["id"] for leaf in region["leaves"]] for region in record["regions"]]
    assert [len(some) for some in ids] == [len(region.leaves) for region in tree.regions]
    shown = run("hierarchy", file).stdout
    assert "region 1-" in shown and "river_3" in shown and "\x1b" not in shown
    assert run("hierarchy", file, "--smoothing-window-size", 2).returncode == 2


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["a", "B", "Dr", ".", "。", "?)", " ", "\n", "\n\n"]), max_size=14))
def test_the_first_sentence_ends_at_the_first_seam_of_the_whole_text(pieces):
    text = "".join(pieces).lstrip()
    seams = prose.sentences(text, 0, len(text)) + prose.paragraphs(text, 0, len(text))
    assert first_sentence(text).split() == text[: min(seams, default=len(text))].split()
