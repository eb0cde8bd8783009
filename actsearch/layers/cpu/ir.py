"""Write LLVM functions as text: instructions, loops and branches."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

Int = str | int  # a register or a literal


class Function:
    """A function of one pointer, `%args`, to an array of 64-bit words."""

    def __init__(self, name: str, declarations: set[str]) -> None:
        self.declarations = declarations
        self._lines = [f"define void @{name}(ptr %args) #0 {{"]
        self._numbers = count()
        self._open("entry")

    def __str__(self) -> str:
        return "\n".join([*self._lines, "ret void", "}"])

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def let(self, instruction: str) -> str:
        register = f"%v{next(self._numbers)}"
        self.do(f"{register} = {instruction}")
        return register

    def call(self, result: str, name: str, *args: tuple[str, Int]) -> str:
        self.declarations.add(f"declare {result} @{name}({', '.join(kind for kind, _ in args)})")
        return self.let(f"call {result} @{name}({', '.join(f'{k} {v}' for k, v in args)})")

    def word(self, index: int, kind: str = "i64") -> str:
        return self.let(f"load {kind}, ptr {self.at('%args', index, 'i64')}")

    def at(self, base: str, index: Int, kind: str = "float") -> str:
        return self.let(f"getelementptr inbounds {kind}, ptr {base}, i64 {index}")

    def integer(self, op: str, a: Int, b: Int) -> str:
        if op == "min":
            return self.call("i64", "llvm.smin.i64", ("i64", a), ("i64", b))
        return self.let(f"{op} i64 {a}, {b}")

    @contextmanager
    def loop(self, start: Int, stop: Int, step: Int = 1) -> Iterator[str]:
        name = f"loop{next(self._numbers)}"
        self.do(f"br label %{name}")
        before = self._block
        self._open(name)
        index = self.let(f"phi i64 [{start}, %{before}], [%{name}.next, %{name}.latch]")
        with self.when(self.integer("icmp slt", index, stop)):
            yield index
            self.do(f"br label %{name}.latch")
            self._open(f"{name}.latch")
            self.do(f"%{name}.next = add nsw i64 {index}, {step}")
            self.do(f"br label %{name}")

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        name = f"when{next(self._numbers)}"
        self.do(f"br i1 {condition}, label %{name}, label %{name}.done")
        self._open(name)
        yield
        if not self._lines[-1].startswith("br "):
            self.do(f"br label %{name}.done")
        self._open(f"{name}.done")

    def _open(self, block: str) -> None:
        self._block = block
        self.do(f"{block}:")
