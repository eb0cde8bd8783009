"""Write LLVM functions as text: instructions, index arithmetic, loops and branches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count


def _operator(instruction: str) -> Callable[["Index", "Index | int"], "Index"]:
    return lambda self, other: Index(self.f, self.f.let(f"{instruction} i64 {self}, {other}"))


class Index:
    """A 64-bit integer in a register. Arithmetic on it emits instructions."""

    def __init__(self, f: "Function", register: str) -> None:
        self.f, self._register = f, register

    def __str__(self) -> str:
        return self._register

    __add__ = __radd__ = _operator("add nsw")
    __mul__ = __rmul__ = _operator("mul nsw")
    __sub__ = _operator("sub nsw")
    __floordiv__, __mod__ = _operator("udiv"), _operator("urem")  # of what is not negative
    __and__ = _operator("and")
    # These give flags, for `Function.when`.
    __lt__, __gt__, equals = _operator("icmp slt"), _operator("icmp sgt"), _operator("icmp eq")
    within = _operator("icmp ult")  # 0 <= self < other

    def at_most(self, other: "Index | int") -> "Index":
        return Index(self.f, self.f.call("i64", "llvm.smin.i64", ("i64", self), ("i64", other)))


Int = Index | int


class Function:
    """A function of one pointer, `%args`."""

    def __init__(self, name: str) -> None:
        self.declarations: set[str] = set()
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

    def call(self, result: str, name: str, *args: tuple[str, object]) -> str:
        self.declarations.add(f"declare {result} @{name}({', '.join(kind for kind, _ in args)})")
        return self.let(f"call {result} @{name}({', '.join(f'{k} {v}' for k, v in args)})")

    def at(self, base: str, index: Int, kind: str = "float") -> str:
        return self.let(f"getelementptr {kind}, ptr {base}, i64 {index}")

    def variable(self, kind: str) -> str:
        """A pointer to load from and store to, which the compiler turns into a register."""
        pointer = f"%v{next(self._numbers)}"
        self._lines.insert(2, f"{pointer} = alloca {kind}")
        return pointer

    @contextmanager
    def loop(self, start: Int, stop: Int, step: Int = 1) -> Iterator[Index]:
        name = f"loop{next(self._numbers)}"
        self.do(f"br label %{name}")
        before = self._block
        self._open(name)
        phi = f"phi i64 [{start}, %{before}], [%{name}.next, %{name}.latch]"
        index = Index(self, self.let(phi))
        with self.when(index < stop):
            yield index
            self.do(f"br label %{name}.latch")
            self._open(f"{name}.latch")
            self.do(f"%{name}.next = add nsw i64 {index}, {step}")
            self.do(f"br label %{name}")

    @contextmanager
    def when(self, condition: Index) -> Iterator[None]:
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
