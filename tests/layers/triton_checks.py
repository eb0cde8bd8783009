"""Run by `test_triton`, in processes of their own: Triton reads TRITON_INTERPRET on import."""

import sys

import torch
import triton
from triton.runtime import interpreter

from actsearch import parse
from actsearch.layers import fused, passes
from actsearch.layers.check import check_kernels
from actsearch.layers.site import Site
from actsearch.space.operators import BINARY, UNARY
from tests.layers import test_fused, test_numerics
from tests.reference import random_expressions


def round_like_a_card():
    """The interpreter truncates to bf16, where a card rounds to the nearest."""
    theirs = interpreter._convert_float

    def convert(values, source, target, mode):
        if target != triton.language.bfloat16:
            return theirs(values, source, target, mode)
        return torch.tensor(values).bfloat16().view(torch.uint16).numpy()

    interpreter._convert_float = convert


def against_float64():
    """On a card if there is one, or else in the interpreter."""
    device = "cpu" if triton.knobs.runtime.interpret else "cuda"
    round_like_a_card()
    fused.backend = lambda _: "triton"
    for name in (*UNARY, *BINARY):
        bias = 4.0 if name == "sqrt" else 0.0
        test_fused.compare(test_fused.of_operator(name), torch.float32, bias=bias, device=device)
    for dtype in test_fused.DTYPES:
        for index, expression in enumerate(random_expressions(3, 9)):
            add = [None, "after", "before"][index % 3]
            test_fused.compare(expression, dtype, add, device=device)
        check_kernels(parse("gelu"), [None, "after", "before"], dtype, torch.device(device))
    for shape in [(3, 1, 1, 1), (3, 5, 3, 3), (7, 150, 7, 7), (4, 16, 16, 16)]:
        test_fused.compare(parse("swish"), torch.float32, "before", shape, device=device)

    sites = [Site(parse("relu"), 12, kernels=kernels).to(device) for kernels in (True, False)]
    x = 100 + torch.randn(64, 12, 8, 8, device=device)
    torch.testing.assert_close(*[site(x)[0] for site in sites], atol=1e-3, rtol=0)
    torch.testing.assert_close(*[site.state_dict() for site in sites])
    with torch.device(device):
        for case in test_numerics.KINKS:
            test_numerics.test_kinks_and_overflows("kernel", *case)
        test_numerics.test_nan_is_never_swallowed("kernel", "max(beta, x)", torch.bfloat16)
    assert "actsearch.layers.gpu.kernel" in sys.modules


def compile_for_sm_90():
    every_primitive = parse("max(asinh(x)*erf(x), sin(beta*x)) - min(atan(x), log(cosh(x)))")
    forms = [passes.Form("batch", skip, skip == "after") for skip in ("none", "before", "after")]
    jobs = [(passes.activate, passes.Form("running", "before"), parse("2"))]
    for form in forms:
        jobs += [(passes.moments, form), (passes.unnormalize, form)]
        jobs += [
            (define, form, every_primitive) for define in (passes.activate, passes.differentiate)
        ]
    for define, form, *args in jobs:
        kernel = fused.launcher(define, "triton", torch.bfloat16, form, *args).kernel
        stored = "*bf16" if form.coarse else "*fp32"
        signature = {
            name: stored if passes.role(name) in ("stream", "first") else "*fp32"
            for name in (*kernel.pointers, "partial_sums")
        }
        signature |= dict.fromkeys(("size", "channels", "period"), "i32")
        aligned = {(i,): [["tt.divisibility", 16]] for i in range(len(signature))}
        source = triton.compiler.ASTSource(kernel.function, signature, attrs=aligned)
        compiled = triton.compile(source, triton.backends.compiler.GPUTarget("cuda", 90, 32))
        assert compiled.asm["cubin"]
        assert "st.global.v4" in compiled.asm["ptx"] or define is passes.moments  # whole vectors


if __name__ == "__main__":
    torch.manual_seed(0)
    globals()[sys.argv[1]]()
