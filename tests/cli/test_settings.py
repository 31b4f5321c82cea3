import json
import os
from pathlib import Path

import pytest

from seamline.cli.main import main

CODE = "def f():\n    return 1\n\n\ndef g():\n    return 2\n"


@pytest.fixture
def repo(tmp_path, monkeypatch):
    (tmp_path / "repo/.git").mkdir(parents=True)
    (tmp_path / "repo/src").mkdir()
    for name in ("a.py", "b.py"):
        (tmp_path / "repo/src" / name).write_text(CODE)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    return tmp_path / "repo"


@pytest.fixture
def records(capsys):
    def records(*arguments):
        assert main([*map(str, arguments), "--format", "jsonl"]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return records


@pytest.mark.parametrize(
    ("name", "heading"), [("seamline.toml", ""), ("pyproject.toml", "[tool.seamline]\n")]
)
def test_a_repository_sets_defaults_and_flags_win(repo, records, name, heading):
    (repo / name).write_text(
        heading + 'strategy = "units"\nexclude = ["b.py"]\nmax-file-size = "1M"'
    )
    assert [chunk["names"] for chunk in records("chunk", repo / "src")] == [["f"], ["g"]]
    assert len(records("chunk", repo / "src", "--strategy", "syntax")) == 1
    assert len(records("outline", repo / "src")) == 1


def test_search_and_pack_follow_the_settings(repo, records):
    (repo / "seamline.toml").write_text('strategy = "units"\nexclude = ["b.py"]')
    hits = records("search", "return", repo / "src")
    assert sorted((hit["path"], *hit["names"]) for hit in hits) == [("a.py", "f"), ("a.py", "g")]
    (pack,) = records("pack", repo / "src")
    assert "a.py" in pack["text"] and "b.py" not in pack["text"]


def test_the_search_for_settings_stops_at_the_top_of_the_repository(repo, records):
    (repo.parent / "seamline.toml").write_text('strategy = "units"')
    (repo.parent / "elsewhere/.git").mkdir()
    assert len(records("chunk", repo / "src")) == 2


def test_the_users_file_may_name_a_store_and_the_repositorys_overrides_it(repo, records):
    store = repo.parent / "mine.db"
    settings = f"store = {json.dumps(str(store))}\nstrategy = 'fixed'"
    Path(os.environ["SEAMLINE_HOME"], "seamline.toml").write_text(settings)
    (repo / "seamline.toml").write_text('strategy = "units"')
    assert len(records("index", repo / "src")) == 4
    assert store.exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('endpoint = "http://127.0.0.1:9"', "'endpoint' cannot be set in a repository's file"),
        ('store = "x.db"', "'store' cannot be set"),
        ('embedder = "a/b"', "'embedder' cannot be set"),
        ('engine-model = "weights"', "'engine_model' cannot be set"),
        ('tokenizer = "someone/model"', "must be one of cl100k_base"),
        ('engine = "llm"', "must be one of syntax, neural"),
        ("sise = 3", "choose from strategy, size"),
        ('size = "large"', "size must be a whole number"),
        ("size = true", "size must be a whole number"),
        ("exclude = [1]", "a list of strings"),
        ('max_file_size = "huge"', "64M"),
        ("size = ", "not TOML"),
    ],
)
def test_a_bad_or_forbidden_setting_is_a_wrong_call(repo, capsys, line, message):
    (repo / "seamline.toml").write_text(line)
    assert main(["chunk", str(repo)]) == 2
    output, error = capsys.readouterr()
    assert output == "" and message in error and "seamline.toml" in error


def test_a_broken_pyproject_that_says_nothing_of_seamline_is_left_alone(repo, records):
    (repo / "pyproject.toml").write_text("[broken")
    assert len(records("chunk", repo / "src")) == 2


def test_shell_completion(run):
    def complete(words):
        asked = {"COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        return run(env={**os.environ, "_SEAMLINE_COMPLETE": "bash_complete", **asked}).stdout

    assert complete("seamline ch") == "plain,chunk\n"
    assert complete("seamline chunk --strat") == "plain,--strategy\n"
    assert complete("seamline chunk sr") == "file,sr\n"
