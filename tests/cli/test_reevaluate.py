import csv
import json
import subprocess
from pathlib import Path

import psutil
import pytest

from actsearch import InputError, parse
from actsearch.cli import main
from actsearch.search.formula_file import read_formulas
from tests.cli.test_commands import INLINE, LAUNCH
from tests.fakes import rows, wait_for, write_cifar

HERE = ["--workers", 0, "--threads", 1]


def test_a_searchs_finalists_meet_the_papers_baselines_on_fresh_seeds(cli, capsys):
    cli.json(*INLINE, "--name", "s", "--trials", 8)
    best = [entry["formula"] for entry in cli.json("top", "-n", 2) if not entry["reference"]]
    command = ["reevaluate", "--search", "s", "--top", 2, "--seeds", 2, *HERE]
    assert cli.json(*command, "--dry-run")["trainings"] == 11 * 2 + 2  # SELU tries two ways
    assert main([*map(str, command), "--json"]) == 0
    out, err = capsys.readouterr()
    assert "24 trainings to do, in about" in err
    table = json.loads(out)
    assert [row["formula"] for row in table if row["finalist"]] == best
    assert sum(row["baseline"] for row in table) == 9
    assert {row["verdict"] for row in table} <= {"better", "worse", "no evidence"}
    assert rows(
        "select distinct weights_seed > 0 from trials where metrics like '%test_acc%'",
        "actsearch.db",
    ) == [(1,)]
    assert cli.json(*command, "--dry-run")["trainings"] == 0
    assert cli.json(*command) == table
    assert "finished" in cli.text("status")


def test_every_format_and_reading_the_csv_back(cli):
    Path("=a_&|.toml").write_text('base = "demo"\nmodel = "preact"')
    formulas = ["-x + cos(x)", "max(x, beta); beta=0", "sqrt(x)"]
    command = ["reevaluate", *formulas, "--baseline", "relu", "--seeds", 3, "--steps", 20, *HERE]
    command += ["--recipe", "demo", "--recipe", "=a_&|.toml"]
    shown = cli.text(*command, *(f"--output=r.{suffix}" for suffix in ("csv", "md", "tex", "json")))
    assert "worse (3 of 3 diverged)" in shown
    assert "0/0/2" in shown
    table = json.loads(Path("r.json").read_text())
    assert table == cli.json(*command)
    with Path("r.csv").open() as file:
        cells = list(csv.DictReader(file))
    assert (cells[1]["formula"], cells[1]["recipe"]) == ("'-x + cos(x)", "'=a_&|.toml")
    assert [float(cell["median"]) for cell in cells] == [row["median"] for row in table]
    assert [e.text for e in read_formulas("r.csv")] == [row["formula"] for row in table]
    assert r"| function | demo | =a\_\&\|.toml |" in Path("r.md").read_text()
    assert r"function & demo & =a\_\&$|$.toml \\" in Path("r.tex").read_text()
    assert cli.text(*command, "--format", "csv") == Path("r.csv").read_text()


def test_every_family_trains_on_both_data_sets(cli):
    write_cifar("data", per_batch=20)
    write_cifar("data", classes=100, per_batch=100)
    names = ["resnet-small", "wrn-small-cifar100", "densenet-small", "densenet-bc-small-cifar100"]
    options = [f"--recipe={name}" for name in names]
    table = cli.json(
        "reevaluate", "swish", "--baseline=swish", "--seeds=1", "--steps=2", *options, *HERE
    )
    assert [(row["recipe"], row["diverged"]) for row in table] == [(name, 0) for name in names]


@pytest.mark.parametrize(
    "content",
    [
        "# mine\nrelu\n\n-x^2  # odd\nmax(x, beta); beta=0\n",
        '\ufeffFormula\r\nrelu\r\n\'-x^2\r\n"max(x, beta); beta=0"\r\n',
        'Results\n\nscore;formula;\n0,9;relu;\n;;\n0,1; -x^2;\n0,5;"max(x, beta); beta=0";',
        "formula\tnote\nrelu\tgood, really\n-x^2\nmax(x, beta); beta=0\t\n",
    ],
)
def test_files_of_formulas(content):
    Path("f").write_bytes(content.encode())
    assert read_formulas("f") == [parse(text) for text in ("relu", "-x^2", "max(x,beta);beta=0")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("relu\n\nsigmiod(x)", "line 3.*sigmoid"),
        ("formula,score\nmax(x, 0),1", "line 2.*quotes"),
        ("# nothing", "no formulas"),
    ],
)
def test_a_bad_file_of_formulas(content, message):
    Path("f").write_text(content)
    with pytest.raises(InputError, match=message):
        read_formulas("f")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "name the formulas"),
        (["relu", "-o", "r.xls"], "format"),
        (["relu", "-o", "no/r.csv"], "cannot write"),
        (["--file", "r.csv", "-o", "r.csv"], "overwritten"),
        (["relu", "--rates", "0,1"], "learning_rate must be between"),
    ],
)
def test_bad_input(cli, args, message):
    assert message in cli.error("reevaluate", *args)


def checkpointed():
    return Path("t.db-wal").exists() and rows("select count(*) from checkpoints")[0][0]


@pytest.mark.parametrize("victim", ["worker", "driver"])
def test_a_killed_training_continues_from_its_checkpoint_to_the_same_score(cli, victim):
    command = ["reevaluate", "swish", "--baseline=swish", "--seeds=1", "--recipe=demo"]
    command += ["--steps=1000", "--threads=1", "--checkpoint-every=0.2"]
    killed = [*command, "--db=t.db", f"--workers={int(victim == 'worker')}"]
    driver = subprocess.Popen([*LAUNCH, *killed], stdout=subprocess.DEVNULL)
    wait_for(checkpointed)
    if victim == "worker":
        family = psutil.Process(driver.pid).children(recursive=True)
        [worker] = [p for p in family if "ray::Trainer" in " ".join(p.cmdline())]
        worker.kill()
        assert driver.wait(300) == 0
    else:
        driver.kill()
        driver.wait()
    assert cli.json(*killed) == cli.json(*command, "--db=unbroken.db", "--workers=0")
    query = "select score, curve, json_extract(metrics, '$.test_loss') from trials"
    assert rows(query) == rows(query, "unbroken.db")
    first = "lost" if victim == "worker" else "interrupted"
    assert rows("select result from attempts order by id") == [(first,), ("scored",)]
    assert rows("select * from checkpoints") == []
