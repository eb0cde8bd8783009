"""A program's primitives as LLVM vector instructions."""

import struct
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from actsearch.layers.cpu.ir import Function, Int
from actsearch.layers.cpu.target import Target
from actsearch.space.program import Program

_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_COMPARISONS = {"lt": "olt", "gt": "ogt", "eq": "oeq"}
_INTRINSICS = {
    "abs": "fabs",
    "sqrt": "sqrt",
    "fma": "fmuladd",
    "rint": "rint",
    "copysign": "copysign",
}


class Vectors:
    """Emits float32 arithmetic on `lanes` values. In memory, streams are bf16 or float32."""

    def __init__(self, function: Function, target: Target, lanes: int, bf16: bool) -> None:
        self.f, self.target, self.lanes, self.bf16 = function, target, lanes, bf16
        self.element = "i16" if bf16 else "float"
        self.floats, self._ints, self._shorts, self._flags = (
            f"<{lanes} x {kind}>" for kind in ("float", "i32", "i16", "i1")
        )
        self._primitives: dict[str, Callable[..., str]] = {
            **{op: partial(self._arithmetic, name) for op, name in _ARITHMETIC.items()},
            **{op: partial(self._compare, name) for op, name in _COMPARISONS.items()},
            **{op: partial(self._intrinsic, name) for op, name in _INTRINSICS.items()},
            "neg": lambda a: self.f.let(f"fneg {self.floats} {a}"),
            "where": self._where,
            "max": partial(self._extreme, "ogt"),
            "min": partial(self._extreme, "olt"),
            "reciprocal": self._reciprocal,
            "ldexp": self._ldexp,
            "exponent": self._exponent,
            "narrow": lambda a: self._widen(self._narrow(a)) if bf16 else a,
        }

    def run(
        self, program: Program, inputs: Mapping[str, list[str]], copies: int
    ) -> dict[str, list[str]]:
        """Emit `copies` of the program step by step, so that their latencies overlap."""
        primitives = {op: partial(_each, emit) for op, emit in self._primitives.items()}
        return program.run(inputs, primitives, lambda value: [self.number(value)] * copies)

    def number(self, value: float) -> str:
        with np.errstate(over="ignore"):
            return f"splat (float 0x{struct.pack('>d', np.float32(value)).hex()})"

    def load(self, pointer: str, stream: bool = False) -> str:
        if stream and self.bf16:
            return self._widen(self.f.let(f"load {self._shorts}, ptr {pointer}, align 2"))
        return self.f.let(f"load {self.floats}, ptr {pointer}, align 4")

    def store(self, value: str, pointer: str, stream: bool = False) -> None:
        if stream and self.bf16:
            self.f.do(f"store {self._shorts} {self._narrow(value)}, ptr {pointer}, align 2")
        else:
            self.f.do(f"store {self.floats} {value}, ptr {pointer}, align 4")

    def load_word(self, pointer: str) -> str:
        """The same 32 bits in every lane."""
        return self.broadcast(self.f.let(f"load float, ptr {pointer}, align 2"))

    def clear(self, pointer: str, count: Int) -> None:
        with self.f.loop(0, count, self.lanes) as index:
            self.store(self.number(0), self.f.at(pointer, index))

    def accumulate(self, value: str, pointer: str) -> None:
        self.store(self._arithmetic("fadd", self.load(pointer), value), pointer)

    def broadcast(self, scalar: str) -> str:
        one = self.f.let(f"insertelement <1 x float> poison, float {scalar}, i64 0")
        operands = f"<1 x float> {one}, <1 x float> poison, {self._ints} zeroinitializer"
        return self.f.let(f"shufflevector {operands}")

    def multiply_add(self, a: str, b: str, pointer: str) -> None:
        """Add a·b to a sum. With bf16, each lane of a and b is a word that holds two values."""
        total = self.load(pointer)
        if self.bf16:
            kind = "<32 x bfloat>"
            pairs = [(kind, self._cast("bitcast", self.floats, word, kind)) for word in (a, b)]
            name = "llvm.x86.avx512bf16.dpbf16ps.512"
            self.store(self.f.call(self.floats, name, (self.floats, total), *pairs), pointer)
        else:
            self.store(self._intrinsic("fmuladd", a, b, total), pointer)

    def pair(self, low: str, high: str) -> str:
        """Words of two bf16 values, from two vectors that were loaded from bf16."""
        shifted = self._integer("lshr", self._bits(low), 16)
        return self._float(self.f.let(f"or {self._ints} {shifted}, {self._bits(high)}"))

    def _arithmetic(self, name: str, a: str, b: str) -> str:
        # No other fast-math flag: NaN and infinity are how divergence is seen.
        return self.f.let(f"{name} contract {self.floats} {a}, {b}")

    def _compare(self, name: str, a: str, b: str) -> str:
        return self.f.let(f"fcmp {name} {self.floats} {a}, {b}")

    def _intrinsic(self, name: str, *args: str) -> str:
        typed = [(self.floats, arg) for arg in args]
        return self.f.call(self.floats, f"llvm.{name}.v{self.lanes}f32", *typed)

    def _where(self, condition: str, a: str, b: str) -> str:
        kind = self.floats
        return self.f.let(f"select {self._flags} {condition}, {kind} {a}, {kind} {b}")

    def _extreme(self, comparison: str, a: str, b: str) -> str:
        """max or min. The bare instruction passes on a NaN in its second operand only."""
        if b.startswith("splat"):
            a, b = b, a
        winner = self._where(self._compare(comparison, a, b), a, b)
        if a.startswith("splat"):
            return winner
        return self._where(self._compare("uno", a, a), a, winner)

    def _reciprocal(self, a: str) -> str:
        if self.lanes != 16:
            return self._arithmetic("fdiv", self.number(1), a)
        operands = (self.floats, a), (self.floats, "poison"), ("i16", -1)
        return self.f.call(self.floats, "llvm.x86.avx512.rcp14.ps.512", *operands)

    def _ldexp(self, a: str, n: str) -> str:
        if self.lanes == 16:
            operands = [(self.floats, value) for value in (a, n, "poison")]
            name = "llvm.x86.avx512.mask.scalef.ps.512"
            return self.f.call(self.floats, name, *operands, ("i16", -1), ("i32", 4))
        # Adding 1.5·2^23 leaves n in the low bits. Two factors, as 2^n alone may not be a float.
        bits = self._bits(self.f.let(f"fadd {self.floats} {n}, {self.number(1.5 * 2**23 + 254)}"))
        half = self._integer("lshr", bits, 1)
        for biased in (half, self.f.let(f"sub {self._ints} {bits}, {half}")):
            a = self._arithmetic("fmul", a, self._float(self._integer("shl", biased, 23)))
        return a

    def _exponent(self, a: str) -> str:
        field = self._integer("and", self._integer("lshr", self._bits(a), 23), 255)
        return self._cast("sitofp", self._ints, self._integer("sub", field, 127), self.floats)

    def _widen(self, shorts: str) -> str:
        wide = self._cast("zext", self._shorts, shorts, self._ints)
        return self._float(self._integer("shl", wide, 16))

    def _narrow(self, a: str) -> str:
        """Round to the nearest bf16, ties to even."""
        if self.target.bf16 and self.lanes == 16:
            kind = "<16 x bfloat>"
            return self._cast(
                "bitcast", kind, self._cast("fptrunc", self.floats, a, kind), self._shorts
            )
        # The carry could turn some NaNs into zero, so all become the one that survives it.
        bits = self._bits(self._where(self._compare("uno", a, a), self.number(np.nan), a))
        odd = self._integer("and", self._integer("lshr", bits, 16), 1)
        rounded = self.f.let(f"add {self._ints} {self._integer('add', bits, 0x7FFF)}, {odd}")
        return self._cast("trunc", self._ints, self._integer("lshr", rounded, 16), self._shorts)

    def _integer(self, op: str, a: str, constant: int) -> str:
        return self.f.let(f"{op} {self._ints} {a}, splat (i32 {constant})")

    def _bits(self, a: str) -> str:
        return self._cast("bitcast", self.floats, a, self._ints)

    def _float(self, bits: str) -> str:
        return self._cast("bitcast", self._ints, bits, self.floats)

    def _cast(self, op: str, source: str, value: str, result: str) -> str:
        return self.f.let(f"{op} {source} {value} to {result}")


def _each(emit: Callable[..., str], *operands: list[str]) -> list[str]:
    return [emit(*args) for args in zip(*operands, strict=True)]
