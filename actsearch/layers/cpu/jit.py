"""Compile a job of three phases, and run its middle one on torch's own threads."""

import ctypes
import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Protocol
from weakref import finalize

import llvmlite.binding as llvm
import torch

from actsearch.layers.cpu.ir import Function, Index
from actsearch.layers.cpu.target import Target

_ATTRIBUTES = 'attributes #0 = { nounwind "prefer-vector-width"="512" }'
_HEADER = ("parts", "threads", "parallel", "counter")
_LINE = 16  # floats in a cache line


class Frame(Function):
    """A function that has the job's arguments by name, and a float32 `scratch` space."""

    def __init__(self, name: str, arguments: Sequence[str]) -> None:
        super().__init__(name)
        self._words = {
            name: self.let(f"load i64, ptr {self.at('%args', index, 'i64')}")
            for index, name in enumerate((*_HEADER, *arguments))
        }
        self.parts = self.integer("parts")
        self.scratch = self.at(self.pointer("counter"), _LINE)

    def integer(self, name: str) -> Index:
        return Index(self, self._words[name])

    def pointer(self, name: str) -> str:
        return self.let(f"inttoptr i64 {self._words[name]} to ptr")

    @contextmanager
    def free_parts(self) -> Iterator[Index]:
        """Each part that no other thread has taken."""
        with self.loop(0, self.parts):
            take = f"atomicrmw add ptr {self.pointer('counter')}, i64 1 monotonic"
            part = Index(self, self.let(take))
            with self.when(part < self.parts):
                yield part

    def share(self, total: Index, part: Index) -> tuple[Index, Index]:
        """Where a part's even share of `total` starts and stops."""
        return total * part // self.parts, total * (part + 1) // self.parts

    def fan_out(self, worker: str) -> None:
        threads = self.integer("threads")
        self.do(f"store i64 0, ptr {self.pointer('counter')}")
        with self.when(threads < 2):
            self.do(f"call void @{worker}(ptr %args)")
        with self.when(threads > 1):
            entry, count = self.pointer("parallel"), self.let(f"trunc i64 {threads} to i32")
            self.do(f"call void {entry}(ptr @{worker}, ptr %args, i32 {count}, i32 0)")


class Job(Protocol):
    """Emits the code. Only `part` runs in parallel, once for each part."""

    arguments: Sequence[str]

    def before(self, f: Frame) -> None: ...

    def part(self, f: Frame, part: Index) -> None: ...

    def after(self, f: Frame) -> None: ...


class Code:
    """A job's machine code, which is freed with this object."""

    def __init__(self, job: Job, target: Target) -> None:
        run, work = Frame("run", job.arguments), Frame("work", job.arguments)
        with work.free_parts() as part:
            job.part(work, part)
        job.before(run)
        run.fan_out("work")
        job.after(run)
        declarations = sorted(run.declarations | work.declarations)
        self._source = "\n".join([str(run), str(work), *declarations, _ATTRIBUTES])
        self._target = target
        self._words = struct.Struct(f"{len(_HEADER) + len(job.arguments)}q")

        resources = ExitStack()
        finalize(self, resources.close).atexit = False
        # A context keeps every constant that it has seen, so each module has its own.
        module = self._module(resources.enter_context(llvm.create_context()))
        engine = resources.enter_context(llvm.create_mcjit_compiler(module, _machine(target)))
        engine.finalize_object()
        self._run = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(engine.get_function_address("run"))

    def __call__(self, parts: int, threads: int, scratch: int, *arguments: int) -> None:
        """`scratch` counts floats. Arguments are integers and addresses."""
        space = torch.empty(_LINE + scratch, dtype=torch.float32, device="cpu")
        self._run(self._words.pack(parts, threads, _parallel(), space.data_ptr(), *arguments))

    def assembly(self) -> str:
        return _machine(self._target).emit_assembly(self._module(llvm.get_global_context()))

    def _module(self, context: llvm.ContextRef) -> llvm.ModuleRef:
        module = llvm.parse_assembly(self._source, context)
        module.verify()
        if "alloca" in self._source:  # the text needs no other optimisation
            passes = llvm.create_new_module_pass_manager()
            passes.add_sroa_pass()
            options = llvm.create_pipeline_tuning_options()
            passes.run(module, llvm.create_pass_builder(_machine(self._target), options))
        return module


def usable_threads(wanted: int) -> int:
    return max(1, min(wanted, torch.get_num_threads())) if _parallel() else 1


def _machine(target: Target) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_default_triple().create_target_machine(
        cpu=target.cpu, features=target.features, opt=2, jit=True
    )


@cache
def _parallel() -> int:
    """The address of `GOMP_parallel` in torch's OpenMP runtime, or 0 if it has none.

    Torch's threads spin between operations, so a second pool would fight them for the cores.
    """
    entry = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    return ctypes.cast(entry, ctypes.c_void_p).value or 0 if entry else 0
