import json

from pack_reading import c_functions

import seamline


def test_text_and_json_are_the_librarys_packs(tree, run):
    root = tree({"a.c": c_functions("f", 30).replace("\n", "\r\n"), "id_rsa": "secret"})
    packs = list(seamline.pack(root, size=400, style="markdown", line_numbers=True))
    flags = ("--size", 400, "--style", "markdown", "--line-numbers")
    result = run("pack", root, *flags)
    assert (result.returncode, result.stdout) == (0, "".join(pack.text for pack in packs))
    assert "id_rsa" in result.stderr and f"{len(packs)} packs" in result.stderr
    lines = run("pack", root, *flags, "--format", "jsonl").stdout.splitlines()
    first = json.loads(lines[0])
    assert list(first) == ["text", "tokens", "chunks"] and len(lines) == len(packs)
    assert (first["text"], first["chunks"][0]["id"]) == (packs[0].text, packs[0].chunks[0].id)


def test_a_folder_holds_only_the_last_run_and_is_never_packed_itself(tree, run):
    root = tree({"a.c": c_functions("f", 30), "out/notes.txt": "mine\n"})
    assert run("pack", root, "--size", 300, "-o", root / "out").stdout == ""
    assert len(list((root / "out").glob("pack-*.xml"))) > 2
    run("pack", root, "-o", root / "out")
    assert sorted(file.name for file in (root / "out").iterdir()) == ["notes.txt", "pack-00001.xml"]
    assert "pack-0" not in (root / "out/pack-00001.xml").read_text()


def test_wrong_calls_get_one_line_and_touch_nothing(tree, run):
    root = tree({"a.c": "int a;\n", "out/pack-00001.xml": "<mine/>"})
    for flags in (["-o", root / "out"], ["-o", root / "a.c"], ["--size", 5], [root / "missing"]):
        result = run("pack", root, *flags)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert (root / "out/pack-00001.xml").read_text() == "<mine/>"
