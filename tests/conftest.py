import json
import os

import pytest
import torch
from hypothesis import settings

from actsearch.cli import main
from tests.servers import PostgreSQL

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or importing ONNX Runtime contacts its makers

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's files or reaches the real download site."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr("actsearch.evaluation.data.sources.CIFAR_SITE", (tmp_path / "no").as_uri())
    torch.manual_seed(0)
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request):
    on_file = request.param == "sqlite"
    return "t.db" if on_file else request.getfixturevalue("postgresql").new_database()


class Cli:
    def __init__(self, capsys):
        self._capsys = capsys

    def text(self, *args):
        status = main([str(arg) for arg in args])
        out, err = self._capsys.readouterr()
        assert status == 0, err
        return out

    def json(self, *args):
        return json.loads(self.text(*args, "--json"))

    def error(self, *args):
        status = main([str(arg) for arg in args])
        out, err = self._capsys.readouterr()
        assert status != 0
        assert out == ""
        assert len(err.splitlines()) == 1, err
        return err


@pytest.fixture
def cli(capsys):
    return Cli(capsys)
