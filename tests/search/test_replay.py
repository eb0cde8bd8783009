from pathlib import Path

import pytest

from actsearch.search.table import Table

HEADER = "formula,steps,seed,score\n"
SPACE = ["--unary", "x,relu,sin", "--binary", "max,mul"]
ROWS = """\
"min(x, 0)",10,0,0.1
"min(x, 0)",30,0,0.5
sin(x)*x,10,3,0.9
sin(x)*x,10,1,0.2
sin(x)*x,30,1,0.7
x*sin(x),30,1,0.99
x*x,10,0,
x*x,30,0,
x + x,10,0,1.0
exp(x),10,0,1.0
exp(x),30,0,1.0
"""


@pytest.fixture(autouse=True)
def table(isolated):
    Path("t.csv").write_text(HEADER + ROWS)


@pytest.mark.parametrize("strategy", ["guided", "evolution", "ppo", "exhaustive", "random"])
def test_rows_are_found_by_function_and_the_rest_is_skipped(cli, strategy):
    options = ["--strategy", strategy, "--trials", 3, "--repeats", 2, "--no-early-stop"]
    runs = cli.json("replay", "t.csv", *SPACE, *options)["runs"]
    assert [sorted(run["trained"]) for run in runs] == [["min(x, 0)", "sin(x)*x", "x*x"]] * 2
    assert [(run["steps"], run["leaders"][-1]["score"]) for run in runs] == [(60, 0.7)] * 2
    assert list(Path().iterdir()) == [Path("t.csv")]


def test_the_stages_are_the_tables_steps_and_a_budget_beyond_it_ends(cli):
    found = cli.json("replay", "t.csv", *SPACE, "--strategy", "exhaustive", "--early-stop")
    assert found["stages"] == [10, 30]
    assert found["runs"][0]["steps"] == 10 + 30 + 10  # min(x, 0) comes later, and is stopped
    assert "sin(x)*x" in cli.text("replay", "t.csv", *SPACE)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffMy results\r\n\r\nScore;Formula;Seed;Steps\r\n0,75;tanh(x);0;1.000\r\n;;;\r\n",
        'formula,steps,seed,score,note\ntanh(x),"1,000",0.0,75%,fine\n',
        "formula\tsteps\tseed\tscore\ntanh(x)\t1000\t0\t7.5E-01\n",
    ],
)
def test_a_table_as_spreadsheets_save_it(content):
    Path("s.csv").write_text(content, newline="")
    assert [e.scores for e in Table("s.csv").entries] == [{1000: {0: 0.75}}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("tanh(x),1,0,0.5\n", "no header"),
        ("formula,steps,score\ntanh(x),1,0.5\n", "one column named seed"),
        (HEADER + "tanh(x),1,0,good\n", "line 2: a score is a number"),
        (HEADER + "tanh(x),1.5,0,1\n", "line 2: steps must be a whole number"),
        (HEADER + 'tanh(x),1,0,"1,234"\n', "ambiguous"),
        (HEADER + "tanh(x),1,0\n", "line 2: fewer fields"),
        (HEADER + "tahn(x),1,0,1\n", "line 2"),
        (HEADER + "x,1,0,1\n", "no row of a trainable function"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(cli, content, message):
    Path("bad.csv").write_text(content)
    assert message in cli.error("replay", "bad.csv")
