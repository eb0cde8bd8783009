from pathlib import Path

import pytest

from actsearch import InputError
from actsearch.evaluation import hardware
from actsearch.evaluation.recipes import RECIPES, load_settings
from actsearch.evaluation.settings import Settings


def from_file(content):
    Path("mine.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings("mine.toml")


@pytest.mark.parametrize("name", RECIPES)
def test_built_in_recipes_survive_storage(name):
    settings = load_settings(name)
    assert Settings.of(settings.recipe()) == settings


def test_a_hash_holds_only_what_differs_from_the_defaults():
    assert load_settings("paper").recipe().settings == {}
    assert load_settings("paper", steps=7).recipe().settings == {"steps": 7}
    same = from_file('base = "quick"\nwidth = 1\nmodel = "ResNet"')
    assert same.recipe().hash == load_settings("quick").recipe().hash


def test_a_file_saved_on_windows():
    settings = from_file(b'\xef\xbb\xbf# caf\xc3\xa9\r\nmodel = "preact"\r\nsteps = 2e3\r\n')
    assert (settings.model, settings.steps, settings.batch_size) == ("preact", 2000, 128)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("step = 3", "did you mean 'steps'"),
        ("steps = 1.5", "steps must be a whole number"),
        ("steps = true", "steps must be a whole number"),
        ("learning_rate = nan", "learning_rate must be between"),
        ("learning_rate = 0,1", "line 1"),
        ("depth = 21", r"6n \+ 2"),
        ("milestones = [60, 120]", "shares of the steps"),
        ('base = "quik"', "did you mean 'quick'"),
        ("test = true", "unknown setting"),
        ("", "no settings"),
        ("steps = 3".encode("utf-16"), "UTF-8"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * 1_000_001, "larger than"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_the_cause(content, message):
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        from_file(content)


def test_schedules():
    cosine = Settings(steps=1000)
    assert [cosine.rate(s) for s in (0, 24, 500, 999)] == pytest.approx(
        [0.002, 0.05, 0.05, 0], abs=1e-6
    )
    stepped = Settings(steps=100, warmup=0, milestones=(0.5, 0.75))
    assert [stepped.rate(s) for s in (0, 49, 50, 75)] == pytest.approx([0.1, 0.1, 0.01, 0.001])


def test_a_slurm_allocation_limits_the_cores(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert hardware.allowed_cores() == 1
