"""The manual's examples run as they are written."""

import re
import shlex
from pathlib import Path

import pytest

from actsearch.evaluation.recipes import load_settings

PAGES = sorted(Path(__file__).parents[1].glob("docs/*.md"))


def examples(page):
    """All but those that take long: they name CIFAR's place, or run the benchmarks."""
    blocks = re.findall(r"```(sh|python|toml)\n(.*?)```", page.read_text(), re.DOTALL)
    return [(kind, code) for kind, code in blocks if not re.search("--data|benchmarks", code)]


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_examples(page, cli, capsys):
    for kind, code in examples(page):
        if named := re.match(r"# (\w+\.py)\n", code):
            Path(named[1]).write_text(code)
        elif kind == "python":
            exec(code, {"__name__": "manual"})
            assert capsys.readouterr().out
        elif kind == "toml":
            Path("mine.toml").write_text(code)
            assert load_settings("mine.toml") != load_settings("paper")
        else:
            for line in code.replace("\\\n", "").splitlines():
                program, *args = shlex.split(line)
                assert program == "actsearch"
                assert cli.text(*args).strip()
