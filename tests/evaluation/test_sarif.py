import json

import pytest

from seamline.cli.main import main
from seamline.evaluation.sarif import read_log, score


def result(*places, type="XSS"):
    locations = [
        {
            "physicalLocation": {
                "artifactLocation": {"uri": uri},
                "region": {"startLine": start, "endLine": end},
            }
        }
        for uri, start, end in places
    ]
    return {"message": {"text": "x"}, "locations": locations, "properties": {"type": type}}


@pytest.fixture
def log(tmp_path):
    def write(*results, encoding="utf-8", **run):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.sarif"
        path.write_text(
            json.dumps({"version": "2.1.0", "runs": [{"results": results, **run}]}), encoding
        )
        return str(path)

    return write


def test_an_example_worked_by_hand(log, capsys):
    expected = log(
        result(("a.py", 10, 12)),
        result(("a.py", 50, 50), ("b c.py", 5, 9), type="CSRF"),
        result(("a.py", 20, 30)),
    )
    measures = {"packs": 4, "lines": 2000, "skipped_lines": 30, "mean_pack_seconds": 1.5}
    found = log(
        result(("./a.py", 12, 15)),  # shares one line with the first
        result(("a.py", 10, 10)),  # the first is taken
        result(("b%20c.py", 1, 5)),  # the second's other place
        result(("a.py", 31, 40)),
        result(("other/a.py", 20, 30)),
        properties={"seamline": measures},
    )
    assert main(["eval", "sarif", found, expected, "--format", "jsonl"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        "tp": 2, "fp": 3, "fn": 1, "precision": 0.4, "recall": 2 / 3, "f1": 0.5,
        "skipped_lines": 30, "skipped_per_100k": 1500, "mean_pack_seconds": 1.5,
    }  # fmt: skip
    assert main(["eval", "sarif", found, expected, "--match-type"]) == 0
    assert capsys.readouterr().out.startswith("true positives     1\n")


def test_one_finding_answers_one_expected_result(log):
    expected = log(result(("a", 1, 1)), result(("a", 2, 2)))
    scores = score(read_log(log(result(("a", 1, 9)))), read_log(expected))
    assert (scores.tp, scores.fp, scores.fn, scores.skipped_lines) == (1, 0, 1, None)


def test_a_measure_that_is_no_number_is_refused(log):
    measures = {"packs": 1, "lines": 1, "skipped_lines": float("nan"), "mean_pack_seconds": 1}
    assert main(["eval", "sarif", log(properties={"seamline": measures}), log()]) == 1


def test_other_tools_forms(log):
    indexed = {
        "ruleId": "xss",
        "locations": [{"physicalLocation": {"artifactLocation": {"index": 0}}}],
    }
    found = log(
        indexed, {"message": {}}, artifacts=[{"location": {"uri": "src\\a.py"}}], encoding="utf-16"
    )
    expected = log(result(("src/a.py", 7, None)), encoding="utf-8-sig")
    scores = score(read_log(found), read_log(expected), match_type=True)
    assert (scores.tp, scores.fp) == (1, 1)
    assert score(read_log(log()), read_log(log())).f1 == 0


@pytest.mark.parametrize(
    "text", ["", "{", "[]", '{"runs": {}}', '{"runs": [{"results": [1]}]}', "[" * 100_000], ids=len
)
def test_what_is_not_sarif_gets_one_line(log, tmp_path, capsys, text):
    (tmp_path / "bad").write_text(text)
    assert main(["eval", "sarif", str(tmp_path / "bad"), log()]) == 1
    assert main(["eval", "sarif", log(), str(tmp_path / "missing")]) == 2
    assert capsys.readouterr().err.count("\n") == 2
