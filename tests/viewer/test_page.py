"""The page, in a real browser."""

import os
import shutil

import pytest

import seamline
from seamline.cli.main import main

sync_api = pytest.importorskip("playwright.sync_api")

METHOD = '    def {}_{}(self):\n        """Tend it."""\n' + "        self.{word} += 1\n" * 8 + "\n"
CODE = "class Farm:\n" + "".join(
    METHOD.format(word, number, word=word) for word in ("orchard", "socket") for number in range(6)
)
HOSTILE = (
    "# </script><script>window.broken = 1</script> <!-- <script> $script <!-- files -->\r\n"
    "def a(): return '<img src=x onerror=\"window.broken = 1\">🧵🧵 &amp;'\r\n"
    "def b(): return '\u202e\x1b'\r"
    "def c(): pass"
)
LINES = "nodes => nodes.map((node) => [node.dataset.line, node.textContent])"


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def view(browser, tmp_path, monkeypatch):
    """Write files, view them, and at the end check that nothing failed or was fetched."""
    monkeypatch.chdir(tmp_path)
    page, trouble = browser.new_page(viewport={"width": 1200, "height": 700}), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: "out.html" in request.url or trouble.append(request.url))

    def view(files, *flags):
        for name, text in files.items():
            (tmp_path / name).write_bytes(text.encode())
        assert main(["view", ".", "-o", "out.html", "-j", "1", *map(str, flags)]) == 0
        page.goto((tmp_path / "out.html").as_uri())
        return page

    yield view
    page.close()
    assert not trouble


def focused(page):
    return page.evaluate("document.activeElement.textContent")


def test_it_shows_the_chunks_units_sizes_and_regions(view):
    page = view({"farm.py": CODE}, "--size", 100)
    chunks, tree = (
        seamline.chunk(CODE, "farm.py", size=100),
        seamline.hierarchy(CODE, "farm.py", size=100),
    )
    assert page.locator(".tokens").all_text_contents() == [f"{c.tokens} tokens" for c in chunks]
    assert page.locator(".head").nth(1).text_content().startswith("functionFarm › orchard_1")
    assert page.locator("#units .item").count() == 13
    counts = page.eval_on_selector_all(".bar", "bars => bars.map((bar) => +bar.dataset.count)")
    assert sum(counts) == len(chunks)
    assert page.locator(".region").count() == page.locator(".band").count() == len(tree.regions) > 1
    assert len(page.get_attribute(".smoothed", "points").split()) == 11
    assert page.locator(".code .k").first.text_content().strip() == "class"


def test_source_and_names_stay_text(view):
    name = "a&amp;$b.py" if os.name == "nt" else "<img src=x onerror=alert(1)><!-- files -->.py"
    page = view({name: HOSTILE}, "--strategy", "units")
    shown = HOSTILE.replace("\u202e\x1b", "⟨U+202E⟩⟨U+001B⟩").splitlines()
    numbered = [[str(number), line] for number, line in enumerate(shown, 1)]
    assert page.eval_on_selector_all(".code > div", LINES) == numbered
    assert page.text_content("#path").endswith(name)
    assert page.evaluate("window.broken") is None and page.locator("img").count() == 0


def test_two_sides_stay_level(view):
    page = view({"farm.py": CODE}, "--size", 100, "--compare", "fixed,size=60")
    assert page.locator(".side b").all_text_contents() == ["auto", "fixed"]
    fixed = seamline.chunk(CODE, "farm.py", strategy="fixed", size=60)
    assert page.locator(".cell:nth-child(2) .head").count() == len(fixed)
    tops = "lines => lines.map((line) => line.getBoundingClientRect().top)"
    for line in (1, 7, 13, 20):
        left, right = page.eval_on_selector_all(f'[data-line="{line}"]', tops)
        assert left == right


def test_cuts_inside_a_line_overlap_and_dropped_text(view):
    text = "Some words about 🧵 thread. " * 30
    page = view({"a.txt": text}, "--size", 40, "--overlap", 10)
    lines = page.eval_on_selector_all(".code > div", LINES)
    assert "".join(part for _, part in lines) == text
    assert [label for label, _ in lines] == ["1"] + ["·"] * (len(lines) - 1)
    assert page.locator(".overlap").count() == page.locator(".head").count() - 1 > 0
    page = view({"a.py": "import os\n\ndef f(): pass\n"}, "--category", "function")
    assert page.locator(".dropped").all_text_contents() == ["import os"]


def test_the_keyboard_reaches_everything(view):
    page = view({"a.py": CODE, "b.md": "# Title\n\nText.\n", "c.txt": " \n"}, "--size", 100)
    for key, expected in zip(
        "jjjk", ("orchard_0", "orchard_1", "orchard_2", "orchard_1"), strict=True
    ):
        page.keyboard.press(key)
        assert expected in focused(page)
    page.keyboard.press("n")
    assert focused(page).startswith("Region 2")
    for key in ("u", "End", "Enter"):
        page.keyboard.press(key)
    sync_api.expect(page.locator(".marked")).to_be_in_viewport()
    assert "socket_5" in page.text_content(".marked")
    for keys, count in ((("ArrowLeft", "ArrowLeft"), 1), (("ArrowRight",), 13)):
        for key in keys:
            page.keyboard.press(key)
        assert page.locator("#units .item").count() == count
    page.keyboard.press("]")
    page.reload()
    assert page.text_content("#path").endswith("b.md")
    page.keyboard.type("/txt\nj")
    assert page.text_content("#source") == "This file is blank."


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_theme_follows_the_system_until_switched(view, scheme):
    page = view({"a.py": CODE})
    page.emulate_media(color_scheme=scheme)
    is_light = "getComputedStyle(document.body).backgroundColor === 'rgb(255, 255, 255)'"
    assert page.evaluate(is_light) == (scheme == "light")
    page.keyboard.press("t")
    assert page.evaluate(is_light) != (scheme == "light")


def test_a_long_file_draws_only_what_is_near(view):
    page = view({"a.txt": "".join(f"Line {number}.\n" for number in range(1, 40_001))})
    assert page.locator(".code > div").count() < 20_000
    chart = page.locator(".curve svg")
    chart.click(position={"x": chart.bounding_box()["width"] - 2, "y": 9})
    sync_api.expect(page.locator(".marked")).to_be_in_viewport()
    line = page.get_attribute(".marked", "data-line")
    assert int(line) > 39_000 and page.text_content(".marked") == f"Line {line}."


def test_a_page_of_no_files_opens(view):
    page = view({})
    page.keyboard.type("j]u")
    assert page.text_content("#path") == "No files"
