"""The generated kernels against float64 autograd."""

import gc
import re
import weakref
from dataclasses import replace

import llvmlite.binding as llvm
import pytest
import torch
from torch.nn import functional as F

from actsearch import parse
from actsearch.layers import convolution, fused, passes
from actsearch.layers.cpu.geometry import Geometry
from actsearch.layers.cpu.target import host
from actsearch.layers.site import Site
from actsearch.space.grammar import UnitSpace
from actsearch.space.operators import BINARY, JOINS, UNARY
from tests.reference import random_expressions, reference

DTYPES = [torch.float32, torch.bfloat16]


def in_float64(site, x, skip, add, nudge=0.0):
    """The site's outputs from torch's own operations, and the leaves that they depend on."""
    leaves = [t.detach().double().requires_grad_() for t in (x, skip, *site.parameters())]
    z, skip, weight, bias, *values = leaves
    if add == "before":
        total = z + skip
        z = total = total + (total.to(x.dtype) - total).detach()  # it is stored
    z = F.batch_norm(z, None, None, weight, bias, training=True) + nudge
    expression = site.activation.expression
    parameters = {n: v.view(-1, 1, 1) for n, v in zip(expression.parameters, values, strict=True)}
    y = reference(expression, z + skip if add == "after" else z, parameters)
    return (y, total if add == "before" else y), leaves


def compare(
    expression, dtype, add="after", shape=(4, 6, 4, 4), kernels=True, bias=0.0, device="cpu"
):
    x, skip, *upstream = (0.5 * torch.randn(4, *shape)).to(dtype)
    site = Site(expression, shape[1], kernels=kernels, coarse=dtype == torch.bfloat16)
    with torch.no_grad():
        for parameter in site.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
        site.weight /= 2
        site.bias += bias

    def results(outputs, leaves):
        used = outputs[:1] if add is None else outputs
        cotangents = [t.to(used[0]) for t in upstream[: len(used)]]
        gradients = torch.autograd.grad(used, leaves, cotangents, materialize_grads=True)
        return [t.double().cpu() for t in (*outputs, *gradients)]

    expected = results(*in_float64(site, x, skip, add))
    # A function can magnify float32's rounding of its input, or of a term that is far larger.
    nudged = [results(*in_float64(site, x, skip, add, nudge)) for nudge in (-2e-6, 2e-6)]
    site, x, skip = site.to(device), x.to(device).requires_grad_(), skip.to(device).requires_grad_()
    actual = results(site(x, skip, add) if add else site(x), [x, skip, *site.parameters()])
    tolerance = 6e-3 if dtype == torch.bfloat16 else 1e-5
    for ours, theirs, *near in zip(actual, expected, *nudged, strict=True):
        allowed = tolerance * (theirs.norm() + 1e-2) + sum((n - theirs).norm() for n in near)
        assert theirs.isfinite().all()
        assert (ours - theirs).norm() <= allowed, expression


def of_operator(name):
    space = UnitSpace(1)
    words = [name, "tanh", "add"] if name in UNARY else ["sin", "scale", name]
    return space.build([space.vocabulary.index(word) for word in words])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", [*UNARY, *BINARY])
def test_every_operator(name, dtype):
    compare(of_operator(name), dtype, bias=4.0 if name == "sqrt" else 0.0)


@pytest.mark.parametrize("text", ["expm1(x)", "log1p(x*x)", "(1 + x*x)^beta", "2^x", "x^-2"])
def test_operators_outside_the_space(text):
    compare(parse(text), torch.float32)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("join", JOINS)
def test_joins(join, dtype):
    compare(parse(f"{join}(x - alpha, beta); alpha=0.25"), dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("units", [1, 2, 3, 4])
def test_random_expressions(units, dtype):
    for index, expression in enumerate(random_expressions(units, 24, seed=units)):
        compare(expression, dtype, [None, "after", "before"][index % 3])


@pytest.mark.parametrize("add", [None, "after", "before"])
def test_the_plain_path(add):
    for expression in random_expressions(3, 12):
        compare(expression, torch.float32, add, kernels=False)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("add", [None, "after", "before"])
@pytest.mark.parametrize(
    "shape", [(3, 1, 1, 1), (3, 5, 3, 3), (7, 150, 7, 7), (8, 16, 32, 32), (2, 1021, 2, 2)]
)
def test_any_shape_on_any_number_of_threads(shape, add, threads):
    torch.set_num_threads(threads)
    compare(parse("swish"), torch.float32, add, shape)


@pytest.fixture(params=[4, 8])
def narrow_vectors(request, monkeypatch):
    """The code for Arm's and AVX2's vector widths, without bf16 instructions."""
    target = replace(host(), lanes=request.param, registers=16, bf16=False)
    for module in ("cpu.kernel", "convolution"):
        monkeypatch.setattr(f"actsearch.layers.{module}.host", lambda: target)
    caches = fused.launcher, convolution._compiled
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


def test_other_vector_widths(narrow_vectors):
    for dtype in DTYPES:
        compare(parse("swish(x) + log(abs(x) + 1)*sin(x)"), dtype)
    for stride in (1, 2):
        check_convolution(torch.float32, 3, 16, 40, 12, stride)


def test_rounding_to_bf16_is_torchs_and_keeps_every_nan(narrow_vectors):
    site = Site(parse("beta"), 256, norm=False)
    bits = torch.randint(-(2**31), 2**31, (256,)).int()
    bits[:6] = torch.tensor([0x7FFFFFFF, -1, 0x7F800001, 0x3F808000, 0x3F818000, 0x7F7FFFFF])
    site.activation.beta.data = bits.view(torch.float32)
    y = site(torch.zeros(1, 256, dtype=torch.bfloat16))[0]
    torch.testing.assert_close(
        y[0], site.activation.beta.bfloat16(), rtol=0, atol=0, equal_nan=True
    )


@pytest.mark.parametrize("add", ["before", "after"])
def test_running_statistics_and_evaluation_match_the_plain_path(add):
    sites = [Site(parse("gelu"), 12, kernels=kernels) for kernels in (True, False)]
    x, skip = 3 + 2 * torch.randn(2, 5, 12, 3, 3)
    for site in sites:
        site(x, skip, add)
        site.eval()
    torch.testing.assert_close(sites[0].state_dict(), sites[1].state_dict())
    with torch.no_grad():
        torch.testing.assert_close(sites[0](x, skip, add), sites[1](x, skip, add))


def test_variance_survives_a_large_mean_and_a_constant_channel():
    x = torch.randn(128, 2, 32, 32)
    x[:, 0] += 1000
    x[:, 1] = 123.456
    y = Site(parse("x"), 2)(x)[0]
    assert y[:, 0].double().var().item() == pytest.approx(1, abs=1e-4)
    assert y[:, 1].abs().max() == 0


def test_mismatched_operands_never_reach_a_kernel():
    site = Site(parse("relu"), 4)
    with pytest.raises(ValueError, match="5 channels"):
        site(torch.zeros(2, 5))
    with pytest.raises(ValueError, match="cannot add"):
        site(torch.zeros(2, 4), torch.zeros(1, 4))


def test_old_kernels_are_freed():
    form = passes.Form("none", "none")
    code = weakref.ref(
        fused.launcher(passes.activate, "llvm", torch.float32, form, parse("x+7")).kernel.code()
    )
    for i in range(fused.launcher.cache_info().maxsize):
        fused.launcher(passes.activate, "llvm", torch.float32, form, parse(f"x*{i}"))
    gc.collect()
    assert code() is None


def check_convolution(dtype, batch, inputs, outputs, side, stride):
    x = torch.randn(batch, inputs, side, side).to(dtype).requires_grad_()
    weight = torch.randn(outputs, inputs, 3, 3).to(dtype).requires_grad_()
    y = convolution.convolve(x, weight, stride)
    wide = [t.detach().double().requires_grad_() for t in (x, weight)]
    expected, dy = F.conv2d(*wide, None, stride, 1), torch.randn_like(y)
    ours = y, *torch.autograd.grad(y, [x, weight], dy)
    theirs = expected, *torch.autograd.grad(expected, wide, dy.double())
    for a, b in zip(ours, theirs, strict=True):
        assert (a - b).norm() <= (3e-3 if dtype == torch.bfloat16 else 4e-6) * b.norm()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape",
    [
        (5, 16, 16, 32, 1),
        (4, 16, 32, 32, 2),
        (9, 32, 64, 7, 2),
        (37, 64, 48, 4, 1),
        (1, 16, 16, 1, 1),
        (6, 48, 16, 2, 2),
        (3, 16, 16, 19, 1),
        (5, 32, 80, 8, 1),
        (2, 3, 12, 8, 1),
    ],
)
def test_convolutions(shape, dtype):
    if dtype == torch.bfloat16 and not host().bf16:
        pytest.skip("without bf16 instructions, these are torch's own convolutions")
    for threads in (1, 2):
        torch.set_num_threads(threads)
        check_convolution(dtype, *shape)


@pytest.mark.skipif(host().lanes < 8, reason="reads x86 assembly")
@pytest.mark.parametrize("name", [*UNARY, *BINARY])
def test_every_operator_is_vectorised(name):
    form, expression = passes.Form("batch", "none", True), of_operator(name)
    kernel = fused.launcher(passes.differentiate, "llvm", torch.bfloat16, form, expression).kernel
    sweep = kernel.code().assembly().partition("\nwork:")[2]
    assert re.search(r"vmulps.*%[yz]mm", sweep)
    assert not re.search(r"\b(call\w*|v?(add|sub|mul|div|sqrt|max|min|fn?madd\d+)ss)\b", sweep)


def test_the_portable_code_compiles_to_arm_vectors(narrow_vectors, monkeypatch):
    form, expression = passes.Form("batch", "after"), parse("erf(x)*log(cosh(x)) + sin(beta*x)")
    sweep = fused.launcher(passes.differentiate, "llvm", torch.bfloat16, form, expression).kernel
    convolutions = convolution._compiled(Geometry(8, 16, 16, 3, 1, 1))._codes
    codes = [sweep.code(), *(code for _, code in convolutions)]
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    arm = llvm.Target.from_triple("aarch64-linux-gnu").create_target_machine()
    monkeypatch.setattr("actsearch.layers.cpu.jit._machine", lambda target: arm)
    for code in codes:
        assembly = code.assembly().partition("\nwork:")[2]
        assert re.search(r"fmla\s+v\d+\.4s", assembly)
        assert not re.search(r"\bbl\b", assembly)
