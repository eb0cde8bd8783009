"""Turn LLVM text into a function that Python can call."""

import ctypes
from collections.abc import Iterable
from functools import cache

import llvmlite.binding as llvm
import torch

from actsearch.layers.cpu.ir import Function
from actsearch.layers.cpu.target import Target

_ATTRIBUTES = 'attributes #0 = { nounwind "prefer-vector-width"="512" }'


def _machine(target: Target) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_default_triple().create_target_machine(
        cpu=target.cpu, features=target.features, opt=2, jit=True
    )


class Code:
    """The machine code of a function called `run`. It is freed with this object."""

    def __init__(self, functions: Iterable[Function], declarations: set[str], target: Target):
        self._target = target
        self._source = "\n".join([*map(str, functions), *sorted(declarations), _ATTRIBUTES])
        # A context keeps every constant that it has seen, so each module has its own.
        self._context = llvm.create_context()
        module = llvm.parse_assembly(self._source, self._context)
        module.verify()
        self._engine = llvm.create_mcjit_compiler(module, _machine(target))
        self._engine.finalize_object()
        address = self._engine.get_function_address("run")
        self.run = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(address)

    def __del__(self) -> None:
        if hasattr(self, "_engine"):
            self._engine.close()  # before its context

    def assembly(self) -> str:
        return _machine(self._target).emit_assembly(llvm.parse_assembly(self._source))


@cache
def parallel_entry() -> int:
    """The address of OpenMP's `GOMP_parallel` in torch's runtime, or 0 if it has none.

    Torch's threads spin between operations, so a second pool would fight them for the cores.
    """
    entry = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    return ctypes.cast(entry, ctypes.c_void_p).value or 0 if entry else 0


def run_in_parallel(f: Function, worker: str, entry: str, threads: str) -> None:
    """Emit a call of `worker(%args)` on each of `threads` threads."""
    with f.when(f.integer("icmp eq", threads, 1)):
        f.do(f"call void @{worker}(ptr %args)")
    with f.when(f.integer("icmp ne", threads, 1)):
        count = f.let(f"trunc i64 {threads} to i32")
        f.do(f"call void {entry}(ptr @{worker}, ptr %args, i32 {count}, i32 0)")
