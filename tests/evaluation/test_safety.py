"""Generated code that is wrong must be caught, and code that is right must not be."""

from contextlib import contextmanager, nullcontext
from itertools import islice
from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from actsearch import parse
from actsearch.errors import KernelMismatch
from actsearch.evaluation.graph import capture
from actsearch.evaluation.recipes import load_settings
from actsearch.layers import convolution, elementary, fused
from actsearch.layers.check import check_kernels
from actsearch.layers.cpu.geometry import Geometry
from actsearch.search.resources import Machine, Resources
from tests.evaluation.test_training import CPU, child
from tests.fakes import rows
from tests.reference import random_expressions


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_wild_candidates_raise_no_false_alarm(dtype):
    wild = ["sin(exp(x^3))", "1/(x + eps)", "sqrt(x)", "exp(exp(exp(x)))", "max(x, beta*x)", "2"]
    for index, expression in enumerate([*map(parse, wild), *random_expressions(4, 24)]):
        coarse = check_kernels(expression, [(None, "after", "before")[index % 3]], dtype, CPU)
        assert not coarse or dtype == torch.bfloat16


def test_a_function_that_needs_fine_polynomials_gets_them():
    assert check_kernels(parse("swish"), [None], torch.bfloat16, CPU)
    cancelling = parse("1e3*(sin(x)^2 + cos(x)^2 - 1)*x + tanh(x)/10")
    assert not check_kernels(cancelling, [None], torch.bfloat16, CPU)


@pytest.fixture
def wrong_cosine(monkeypatch):
    for rules in map(elementary.expansions, (True, False)):
        monkeypatch.setitem(rules, "cos", lambda a, right=rules["cos"]: right(1.1 * a))
    fused.launcher.cache_clear()
    yield
    fused.launcher.cache_clear()


def test_a_wrong_kernel_is_the_products_fault_and_never_a_score(cli, wrong_cosine):
    assert "a fault in actsearch" in cli.error("train", "sin(x)", "--recipe", "demo")  # its slope
    search = [
        "--recipe=demo",
        "--steps=2",
        "--workers=0",
        "--unary=cos",
        "--binary=max",
        "--units=1",
    ]
    status = cli.json("search", *search, "--db=t.db")
    assert (status["trained"], status["counts"]["failed"]) == (0, 1)
    assert rows("select score from trials where state = 'failed'") == [(None,)]


def test_a_wrong_convolution_is_caught(monkeypatch):
    taps = Geometry.taps
    monkeypatch.setattr(Geometry, "taps", lambda self: taps(self)[1:])
    with pytest.raises(KernelMismatch, match="convolution"):
        convolution._Kernels(Geometry(8, 16, 16, 3, 2, 1))


class Tape(TorchDispatchMode):
    """A CUDA graph on the CPU: it replays operations on the same memory, without Python."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert function is not torch.ops.aten._local_scalar_dense.default, "a synchronisation"
        result = function(*args, **kwargs or {})
        self.calls.append((function, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        for function, args, kwargs, result in self.calls:
            again = function(*args, **kwargs)
            pairs = zip(
                *(r if isinstance(r, tuple | list) else [r] for r in (result, again)), strict=True
            )
            for old, new in pairs:
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


@pytest.fixture
def taped(monkeypatch):
    stream = SimpleNamespace(wait_stream=lambda other: None)
    for name in ("Stream", "current_stream"):
        monkeypatch.setattr(torch.cuda, name, lambda: stream)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Tape)
    monkeypatch.setattr(torch.cuda, "graph", contextmanager(lambda tape: recording(tape)))
    monkeypatch.setattr(convolution, "_MAX_CHANNELS", 0)  # the tape sees only torch's operations


def recording(tape):
    with tape:
        yield


def test_a_captured_step_trains_like_the_step_itself(taped):
    direct, replayed = (child("swish", kernels=False, precision="fp32") for _ in range(2))
    replayed.captured = capture(replayed)
    losses = [
        [
            one.step(picks, torch.tensor(0.01 * i))
            for i, picks in enumerate(islice(one.batches.picks(0), 4))
        ]
        for one in (direct, replayed)
    ]
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(direct.state(), replayed.state())


def test_a_graph_that_froze_the_rate_is_caught(taped):
    faulty = child("swish", kernels=False, precision="fp32")
    update = faulty.optimizer.step
    faulty.optimizer.step = lambda gradients, rate: update(gradients, torch.tensor(rate.tolist()))
    with pytest.raises(KernelMismatch, match="CUDA graph"):
        capture(faulty)


@pytest.mark.parametrize(
    ("device", "recipe", "workers"),
    [("cuda", "paper", 8), ("cuda", "wrn28-10", 2), ("cuda:1", "paper", 4)],
)
def test_small_children_share_every_visible_card(device, recipe, workers, monkeypatch):
    monkeypatch.setattr("actsearch.evaluation.hardware.choose_device", torch.device)
    monkeypatch.setattr("actsearch.evaluation.hardware.allowed_cores", lambda: 16)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert Resources(Machine(device=device), [load_settings(recipe)]).workers == workers
