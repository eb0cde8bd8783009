import random
from itertools import islice, product
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
import torch
from torch import nn

from actsearch.evaluation.translation.beam import LENGTH_PENALTY, beam_search
from actsearch.evaluation.translation.corpus import END, PAD, START, Corpus, token_batches
from actsearch.evaluation.translation.transformer import Transformer
from tests.domains.resuming import assert_continues_after_a_kill

WORDS = dict(
    zip(
        ["one", "two", "three", "four", "five", "six"],
        ["eins", "zwei", "drei", "vier", "fünf", "sechs"],
        strict=True,
    )
)
SMALL = ["--recipe=transformer-small", "--data=.", "--set=width=32", "--set=layers=1"]
SMALL += ["--set=batch_tokens=256", "--set=learning_rate=0.01", "--set=precision=fp32"]


@pytest.fixture(autouse=True)
def text(isolated):
    rng = random.Random(0)
    for stem, count in {"train": 600, "news13": 20, "news14": 20}.items():
        lines = [rng.choices(list(WORDS), k=rng.randint(4, 6)) for _ in range(count)]
        Path(f"{stem}.en").write_text("".join(" ".join(line) + "\n" for line in lines))
        Path(f"{stem}.de").write_text("".join(" ".join(map(WORDS.get, w)) + "\n" for w in lines))


def test_reevaluate_gives_bleu_on_each_test_set_with_its_signature(cli):
    command = ["reevaluate", "swish", "--baseline=relu", "--seeds=1", "--steps=200", "--workers=0"]
    for row in cli.json(*command, *SMALL):
        assert row["median"] == pytest.approx(sum(row["others"].values()) / 2)
        assert row["others"]["test_bleu news13"] > 50  # copying the source scores 0
        assert row["signature"].endswith(f"tok:13a|smooth:exp|version:{sacrebleu.__version__}")
    assert "nrefs:1" in cli.text(*command, *SMALL)


def test_a_killed_training_continues(cli):
    assert_continues_after_a_kill(cli, *SMALL, "--steps=150", "--set=dropout=0.1")


def test_the_base_model_has_its_published_size():
    with torch.device("meta"):
        model = Transformer(lambda width: nn.ReLU(), 37_000, 6, 512, 8, 0.1)
    assert sum(p.numel() for p in model.parameters()) / 1e6 == pytest.approx(65, rel=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_finds_what_trying_every_sentence_does(seed):
    torch.manual_seed(seed)
    model = Transformer(lambda width: nn.ReLU(), 6, 2, 16, 2, 0).eval()
    sources, words = [[4, 5, 4, END], [5, END]], [1, START, 4, 5]

    def merit(source, target):
        logits = model.decode(
            torch.tensor([[START, *target[:-1]]]), *model.encode(torch.tensor([source]))
        )
        total = logits[0].log_softmax(1)[range(len(target)), target].sum()
        return total / ((5 + len(target)) / 6) ** LENGTH_PENALTY

    every = [[*body, END][:3] for n in range(4) for body in product(words, repeat=n)]
    best = [max(every, key=lambda target, s=source: merit(s, target)) for source in sources]
    padded = torch.tensor([sources[0], [*sources[1], PAD, PAD]])
    assert beam_search(model, padded, 100, 3) == [[t for t in row if t != END] for row in best]


def test_batches_hold_the_token_count_cover_an_epoch_and_can_be_entered_anywhere():
    lengths = np.random.default_rng(0).integers(1, 50, 500)
    batches = list(islice(token_batches(lengths, 300, 1, 0), 150))
    assert all(len(batch) * lengths[batch].max() <= 300 for batch in batches)
    assert sorted(np.concatenate(batches)[:500]) == list(range(500))
    assert np.array_equal(next(token_batches(lengths, 300, 1, 123)), batches[123])


def test_files_as_they_are_saved_and_files_of_unequal_length(cli):
    clean, file = Corpus(".", "en", "de", 60), Path("train.de")
    assert len({source for source, _ in clean.arrays["validation"]}) > 20
    lines = file.read_text().replace(" ", "\u2028", 1).split("\n")
    file.write_text("\r\n".join([*lines, ""]), "utf-8-sig")
    assert Corpus(".", "en", "de", 60).hash == clean.hash
    file.write_text("\n".join(lines[3:]))
    assert "train.en has 600 lines, but train.de has 597" in cli.error("train", "relu", *SMALL)
