from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import actsearch
from actsearch.report.mathml import mathml
from tests.servers import program

NAME = "</script><img src=x onerror=alert(1)> $data"
DEMO = ["--recipe=demo", "--steps=20", "--set=model=mlp", "--set=depth=2", "--workers=0"]
QUIET = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture
def page(browser):
    """Fails the test on a console error, a dialog, or a request for anything but the file."""
    page, problems = browser.new_context(offline=True).new_page(), []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: request.url.startswith("file:") or problems.append(request))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog))
    yield page
    page.context.close()
    assert problems == []


def test_the_page_sorts_filters_and_overlays_and_the_figures_are_written(cli, page):
    cli.json("search", "--name", NAME, "--trials=14", "--no-early-stop", *DEMO)
    cli.json("reevaluate", "--top=2", "--baseline=relu", "--seeds=2", "--workers=0")
    cli.json("stability", "smelu", "--runs=3", *DEMO)
    files = cli.json("report", "--figures=plots", "--format=png,svg,pdf")["files"]
    ranking = cli.json("top", "-n", 99)

    page.goto(Path("report.html").resolve().as_uri())
    expect(page.locator("h1")).to_have_text(NAME)
    expect(page.locator("tr.reference")).to_have_count(2)
    expect(page.locator("#summaries svg.marks")).to_have_count(5)

    def listed():
        return page.locator("tbody span").evaluate_all("spans => spans.map(span => span.title)")

    assert listed() == [entry["formula"] for entry in ranking]
    page.get_by_role("button", name="function").click()
    assert listed() == sorted(entry["formula"] for entry in ranking)
    page.get_by_role("searchbox").fill("Beta")
    assert listed() == sorted(e["formula"] for e in ranking if "beta" in e["formula"]) != []

    for box in page.locator("tbody input").all():
        box.check()
    count = page.locator("details").count()
    assert count > 5
    for name in ("value", "slope", "losses", "input_shares"):
        expect(page.locator(f"#chart-{name} .mark-line path")).to_have_count(count)
    expect(page.locator("#chart-parameter_shares .mark-line path")).to_have_count(len(listed()))
    page.get_by_role("button", name="Copy export").first.click()
    assert (
        page.evaluate("String(getSelection())").strip()
        == actsearch.export(page.locator("summary code").first.inner_text()).strip()
    )

    assert len(files) >= 1 + 3 * 9
    assert Image.open("plots/value.png").width > 1000
    assert ranking[0]["formula"][:9] in "".join(
        ElementTree.parse("plots/slope.svg").getroot().itertext()
    )
    assert Path("plots/progress.pdf").read_bytes().startswith(b"%PDF")

    frame = actsearch.dataframe(NAME)
    assert frame.sort_values("score").dropna(subset="score").score.iloc[-1] == ranking[0]["score"]
    assert (frame.final.all(), frame.train_s.gt(0).all()) == (True, True)
    assert actsearch.dataframe().groupby("formula").test_accuracy.count().tolist() == [3, 3]


def test_a_search_in_which_everything_diverged(cli, page):
    actsearch.run_search(lambda training: float("nan"), trials=3, workers=0)
    cli.json("report", "-o", "r.html")
    page.goto(Path("r.html").resolve().as_uri())
    expect(page.get_by_text("No candidate has a score")).to_be_visible()
    expect(page.get_by_role("cell", name="diverged")).to_have_count(2)
    assert ".html file" in cli.error("report", "-o", "actsearch.db")


@pytest.mark.parametrize(
    ("formula", "typeset"),
    [
        ("x - (x - 1)*beta2", "x−(x−1)·β2"),
        ("-(x + 1)^2", "−(x+1)2"),
        ("x - (abs(x) + eps)", "x−(|x|+ε)"),
        ("x*(-2)*sigmoid(-x)", "x·(−2)·σ(−x)"),
    ],
)
def test_brackets_are_typeset_where_they_matter(formula, typeset):
    assert "".join(ElementTree.fromstring(mathml(actsearch.parse(formula))).itertext()) == typeset


def test_show_draws_the_function_and_its_derivative(cli):
    assert "f'(x)" in cli.text("show", "sqrt(x)")
    assert "f(x)" not in cli.text("show", "sqrt(-1 - x*x)")
