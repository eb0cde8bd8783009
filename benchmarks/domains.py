"""The optional domains, in the environment of `make test-domains`.

python -m benchmarks.domains speed
python -m benchmarks.domains images FOLDER CIFAR    writes CIFAR-10 as a tree of files
python -m benchmarks.domains text FOLDER            writes this system's German messages as pairs
"""

import gettext
import random
import re
import sys
import tempfile
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import sacrebleu
import torch
from PIL import Image
from sklearn.datasets import load_sample_images
from torchvision import datasets
from torchvision.transforms import v2

from actsearch import Activation, parse
from actsearch.evaluation import hardware
from actsearch.evaluation.data.sources import load_dataset
from actsearch.evaluation.imagenet import stream
from actsearch.evaluation.recipes import load_recipe
from actsearch.records import Seeds

DEVICE = hardware.choose_device(None)
MODELS = ("mobilenet", "nasnet-mobile", "inception-v3", "inception-v4", "inception-resnet-v2")


def images(folder: str, cifar: str) -> None:
    data = load_dataset("cifar10", cifar).arrays
    for split, name, count in (("train", "train", 10_000), ("test", "val", 2000)):
        for number, label in enumerate(data[f"{split}_labels"][:count]):
            (place := Path(folder, name, str(label))).mkdir(parents=True, exist_ok=True)
            pixels = data[f"{split}_images"][number].transpose(1, 2, 0)
            Image.fromarray(pixels).save(place / f"{number}.png")


def text(folder: str) -> None:
    found = {}
    for path in sorted(Path("/usr/share/locale/de/LC_MESSAGES").glob("[!i]*.mo")):  # no ISO lists
        with path.open("rb") as file, suppress(UnicodeDecodeError):
            found |= vars(gettext.GNUTranslations(file))["_catalog"]
    found = {
        " ".join(english.split()): " ".join(german.split())
        for english, german in found.items()
        if isinstance(english, str)
        and re.fullmatch(r"([A-Za-z',.:?]+\s+){3,11}[A-Za-z.:?]+\s*", english)
    }
    pairs = random.Random(0).sample(list(found.items()), len(found))
    Path(folder).mkdir(exist_ok=True)
    for stem, part in {"test": pairs[:500], "valid": pairs[500:700], "train": pairs[700:]}.items():
        for language, lines in zip(("en", "de"), zip(*part, strict=True), strict=True):
            Path(folder, f"{stem}.{language}").write_text("\n".join(lines) + "\n")
    sources, references = zip(*pairs[:500], strict=True)
    print(
        f"{len(pairs):,} pairs. Copying the test set:", sacrebleu.corpus_bleu(sources, [references])
    )


class Swish(torch.nn.Module):
    def __init__(self, like: Activation) -> None:
        super().__init__()
        self.beta, self.shape = like.beta, (-1,) if like.axis == -1 else (-1, 1, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * torch.sigmoid(self.beta.view(self.shape).to(x.dtype) * x)


def _steps(recipe: str, place: str, changes: dict) -> None:
    task = load_recipe(recipe).changed(changes | {"precision": hardware.fast_precision(DEVICE)})
    arrays = task.load(place, {}).arrays
    both = [task.trainee(parse("swish"), Seeds(0, 0), arrays, DEVICE) for _ in range(2)]
    for parent in list(both[1].model.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, Activation):
                setattr(parent, name, Swish(layer))
    batch, times = next(both[0].picks(0)), np.zeros((12, 2))
    for turn, which in np.ndindex(times.shape):
        began = time.perf_counter()
        both[which].step(batch, torch.tensor(1e-5)).item()
        times[turn, which] = time.perf_counter() - began
    ours, eager = 1e3 * np.median(times[2:], 0)
    low, ratio, high = np.quantile(times[2:, 1] / times[2:, 0], [0.25, 0.5, 0.75])
    shown = f"{ours:.0f} ms, eager {eager:.0f} ms: {ratio:.2f}x (quartiles {low:.2f}, {high:.2f})"
    print(f"{recipe} {changes}: {shown}", flush=True)


def _loaders(folder: str, threads: int) -> None:
    torch.set_num_threads(threads)
    files = stream.Listing(folder).arrays["files"]
    ours = stream.stream(files, stream.shuffled(len(files), 32, 0, 0), 224, 0.08)
    augment = v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), v2.PILToTensor()])
    theirs = torch.utils.data.DataLoader(
        datasets.ImageFolder(folder, augment), 32, shuffle=True, num_workers=threads
    )
    rates = []
    for batches in (ours, theirs):
        began = time.perf_counter()
        rates.append(
            sum(len(batch[0]) for batch in islice(batches, 24)) / (time.perf_counter() - began)
        )
        time.sleep(0.5)  # for what was being decoded ahead
    print(f"Images a second on {threads} core(s): {rates[0]:.0f}, torchvision {rates[1]:.0f}")


def speed(*parts: str) -> None:
    """Of `loader`, `transformer` and the image recipes; by default, all."""
    parts, card = parts or ("loader", *MODELS, "transformer"), DEVICE.type == "cuda"
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as corpus:
        photos = [Image.fromarray(p).resize((500, 375)) for p in load_sample_images().images]
        for number in range(960):
            (place := Path(folder, str(number % 2))).mkdir(exist_ok=True)
            photos[number % 2].save(place / f"{number}.jpg", quality=95)
        for threads in (1, 2) * ("loader" in parts):
            _loaders(folder, threads)
        with hardware.tuned(DEVICE, 1):
            size = 64 if card else 4
            for recipe in (model for model in MODELS if model in parts):
                _steps(recipe, folder, {"batch_size": size, "micro_batch": size})
            if "transformer" in parts:
                text(corpus)
                _steps("transformer", corpus, {"batch_tokens": 128 * size, "vocabulary": 8000})


if __name__ == "__main__":
    {"speed": speed, "images": images, "text": text}[sys.argv[1]](*sys.argv[2:])
