"""Read parallel text, learn a shared vocabulary, and cut it into batches of equal token counts."""

import hashlib
import io
import random
import re
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
from numpy.typing import NDArray

from actsearch.errors import InputError
from actsearch.textfile import read_text

PAD, UNKNOWN, START, END = range(4)
MAX_BYTES = 4_000_000_000  # of one file
MAX_TOKENS = 256  # a longer pair does not train, and a longer source is cut for translating
HELD_OUT = 3000  # pairs, or a twentieth if that is fewer
_VOCABULARY_PAIRS = 1_000_000
_CHUNK = 100_000

Pairs = list[tuple[str, str]]


class Corpus:
    """A folder with train.en and train.de, and perhaps `valid` and test sets likewise."""

    def __init__(self, place: Any, source: str, target: str, vocabulary: int) -> None:
        sets = _read_sets(place, source, target)
        digest = hashlib.sha256()
        for name, pairs in sets.items():
            for pair in [(name, ""), *pairs]:
                digest.update("{}\n{}\n".format(*pair).encode())
        train = [pair for pair in sets.pop("train") if all(pair)]
        valid = sets.pop("valid", None) or _hold_out(train)
        tests = sets or {"test": _hold_out(train)}
        model = _learn(train, vocabulary)
        self.hash = hashlib.sha256(digest.digest() + str(vocabulary).encode()).hexdigest()
        self.arrays = {"model": model, "validation": valid, "tests": tests, **_encode(train, model)}


def read_lines(path: Path) -> list[str]:
    """Only a line feed ends a line: real corpora have other separators inside their sentences."""
    text = read_text(path, MAX_BYTES)
    lines = text.removesuffix(end := "\n" if "\n" in text else "\r").split(end)
    return [" ".join(line.split()) for line in lines]


def token_batches(lengths: NDArray, tokens: int, seed: int, first: int) -> Iterator[NDArray]:
    """Indices of pairs of about one length, with at most `tokens` a side once they are padded."""
    ends, size = list[int](), 0
    for position, length in enumerate(np.sort(lengths).tolist()):
        if size and (size + 1) * length > tokens:
            ends.append(position)
            size = 0
        size += 1
    first_epoch, skipped = divmod(first, len(ends) + 1)
    for epoch in count(first_epoch):
        rng = np.random.default_rng([seed, epoch])
        batches = np.split(np.argsort(lengths + rng.random(len(lengths))), ends)
        yield from (batches[i] for i in rng.permutation(len(batches))[skipped:])
        skipped = 0


def _read_sets(place: Any, source: str, target: str) -> dict[str, Pairs]:
    folder = Path(place).expanduser() if isinstance(place, str) else None
    if not (folder and (folder / f"train.{source}").is_file()):
        raise InputError(
            f"this recipe needs --data: a folder with train.{source} and train.{target}"
        )
    files = (f for f in folder.iterdir() if f.suffix[1:] in (source, target) and f.name[0] != ".")
    sets = {}
    for stem in sorted({file.stem for file in files}):
        paths = [folder / f"{stem}.{language}" for language in (source, target)]
        sources, targets = map(read_lines, paths)
        if any(sources[len(targets) :] + targets[len(sources) :]):
            counts = f"{len(sources):,} lines, but {paths[1]} has {len(targets):,}"
            raise InputError(f"{paths[0]} has {counts}")
        if not any(sources):
            raise InputError(f"{paths[0]} is empty")
        pairs = [pair for pair in zip(sources, targets, strict=False) if any(pair)]
        sets[re.sub("^(val|validation|dev)$", "valid", stem)] = pairs
    return sets


def _hold_out(train: Pairs) -> Pairs:
    """Take out some pairs, and every other pair with one of their sources."""
    if len(train) < 40:
        raise InputError(f"{len(train)} sentence pairs are too few")
    held = dict(random.Random(0).sample(train, min(HELD_OUT, len(train) // 20)))
    train[:] = [pair for pair in train if pair[0] not in held]
    return list(held.items())


def _learn(train: Pairs, vocabulary: int) -> bytes:
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=chain(*train[:: 1 + len(train) // _VOCABULARY_PAIRS]),
            model_writer=(model := io.BytesIO()),
            model_type="bpe",
            vocab_size=vocabulary,
            hard_vocab_limit=False,
            normalization_rule_name="identity",  # or the references could not be matched
            pad_id=PAD,
            unk_id=UNKNOWN,
            bos_id=START,
            eos_id=END,
            minloglevel=2,
        )
    except RuntimeError as error:
        raise InputError(f"no vocabulary of {vocabulary} pieces fits the text: {error}") from None
    return model.getvalue()


def _encode(train: Pairs, model: bytes) -> dict[str, NDArray]:
    """All tokens in one array. Sentence 2i, a source, and 2i + 1 lie between their `starts`."""
    pieces, tokens, lengths = sentencepiece.SentencePieceProcessor(model_proto=model), [], [0]
    for start in range(0, len(train), _CHUNK):
        sides = zip(*train[start : start + _CHUNK], strict=True)
        pairs = zip(*(pieces.encode(list(side), add_eos=True) for side in sides), strict=True)
        kept = [side for pair in pairs if max(map(len, pair)) <= MAX_TOKENS for side in pair]
        tokens.append(np.fromiter(chain(*kept), np.int32))
        lengths += map(len, kept)
    if len(lengths) == 1:
        raise InputError(f"no pair has at most {MAX_TOKENS} tokens; put one sentence on each line")
    return {"tokens": np.concatenate(tokens), "starts": np.cumsum(lengths)}
