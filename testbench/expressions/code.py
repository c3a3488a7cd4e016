"""Writing a function in LLVM's assembly language, by doing arithmetic on `Value`s.

Each operation is rounded as it is written, and nothing is reordered. So a formula gives the same
bits whether it is written out or in a loop, and whether on numbers or on vectors of them.
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from testbench.base.machine_code import ENTRY, address_of

REAL, WHOLE, TRUTH = "double", "i64", "i1"
WIDTH = 8
"""Numbers in a vector. LLVM splits it where the processor's are shorter."""
_INTRINSICS = ("sqrt", "fabs", "floor", "ceil", "fmuladd")
_RELATIONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}


@dataclass(frozen=True, slots=True)
class Value:
    """A number that is known only when the code runs, or a vector of them."""

    code: "Code"
    name: str
    kind: str = REAL
    width: int = 1

    @property
    def type(self) -> str:
        return _type(self.kind, self.width)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, other: Any) -> "Value":
        """`other` with the same type."""
        if not isinstance(other, Value):
            return self.code.constant([other] * self.width, self.kind)
        other = other.to(self.kind)
        return other if other.width == self.width else other.shuffled([0] * self.width)

    def _with(self, instruction: str, other: Any, kind: str = "", swap: bool = False) -> "Value":
        a, b = _alike(self, other)[:: -1 if swap else 1]
        prefix = "f" * (a.kind == REAL)
        return self.code.emit(f"{prefix}{instruction} {a}, {b.name}", kind or a.kind, a.width)

    def __add__(self, other: Any) -> "Value":
        return self._with("add", other)

    def __sub__(self, other: Any) -> "Value":
        return self._with("sub", other)

    def __rsub__(self, other: Any) -> "Value":
        return self._with("sub", other, swap=True)

    def __mul__(self, other: Any) -> "Value":
        return self._with("mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.to(REAL)._with("div", other)

    def __rtruediv__(self, other: Any) -> "Value":
        return self.to(REAL)._with("div", other, swap=True)

    def __rshift__(self, other: Any) -> "Value":
        return self._with("ashr", other)

    def __and__(self, other: Any) -> "Value":
        return self._with("and", other)

    def __or__(self, other: Any) -> "Value":
        return self._with("or", other)

    def __neg__(self) -> "Value":
        return self.code.emit(f"fneg {self}", REAL, self.width)

    def __abs__(self) -> "Value":
        return call("fabs", self)

    __radd__, __rmul__ = __add__, __mul__

    def test(self, relation: str, other: Any) -> "Value":
        """As in Python, only != is true of NaN."""
        if self.kind == REAL:
            return self._with(f"cmp {'ou'[relation == '!=']}{_RELATIONS[relation]}", other, TRUTH)
        sign = "s" * (relation not in ("==", "!="))
        a, b = _alike(self, other)
        return self.code.emit(f"icmp {sign}{_RELATIONS[relation]} {a}, {b.name}", TRUTH, a.width)

    def choose(self, if_true: Any, if_false: Any) -> "Value":
        if not isinstance(if_true, Value) and not isinstance(if_false, Value):
            if_true = self.code.constant([if_true] * self.width)
        a, b = _alike(if_true, if_false)
        return self.code.emit(f"select {self}, {a}, {b}", a.kind, a.width)

    def to(self, kind: str) -> "Value":
        return self._cast("sitofp" if kind == REAL else "fptosi", kind)

    def bits_as(self, kind: str) -> "Value":
        return self._cast("bitcast", kind)

    def _cast(self, instruction: str, kind: str) -> "Value":
        if kind == self.kind:
            return self
        text = f"{instruction} {self} to {_type(kind, self.width)}"
        return self.code.emit(text, kind, self.width)

    def lane(self, i: int) -> "Value":
        if self.width == 1:
            return self
        return self.code.emit(f"extractelement {self}, i32 {i}", self.kind)

    def shuffled(self, lanes: Sequence[int], other: "Value | None" = None) -> "Value":
        """The lanes of `other`, which has the same type, are counted after these."""
        if self.width == 1:
            vector = f"<1 x {self.kind}>"
            held = self.code.emit(f"insertelement {vector} undef, {self}, i32 0").name
            sources = f"{vector} {held}, {vector} undef"
        else:
            sources = f"{self}, {other or self}"
        mask = f"<{len(lanes)} x i32> <{', '.join(f'i32 {i}' for i in lanes)}>"
        return self.code.emit(f"shufflevector {sources}, {mask}", self.kind, len(lanes))


Index = int | Value


def _type(kind: str, width: int) -> str:
    return kind if width == 1 else f"<{width} x {kind}>"


def _alike(*given: Any) -> list[Value]:
    """With the type that holds them all."""
    values = [x for x in given if isinstance(x, Value)]
    model = max(values, key=lambda x: x.width)
    if any(x.kind == REAL if isinstance(x, Value) else isinstance(x, float) for x in given):
        model = model.to(REAL)
    return [model.like(x) for x in given]


def call(function: str, *arguments: Any) -> Value:
    """A function of C's mathematical library, lane by lane."""
    values = _alike(*arguments)
    first, code = values[0], values[0].code
    if function in _INTRINSICS:
        function = f"llvm.{function}.{f'v{first.width}' * (first.width > 1)}f64"
    elif first.width > 1:
        lanes = ([x.lane(i) for x in values] for i in range(first.width))
        return code.vector([call(function, *each) for each in lanes])
    code.declare(first.type, function, [first.type] * len(values), "readnone")
    text = f"call {first.type} @{function}({', '.join(map(str, values))})"
    return code.emit(text, REAL, first.width)


def fma(a: Any, b: Any, c: Any) -> Value:
    """a·b + c, rounded once where the processor can."""
    return call("fmuladd", a, b, c)


@dataclass(frozen=True, slots=True)
class Array:
    code: "Code"
    name: str

    def after(self, i: Index) -> "Array":
        """Its entries from i on."""
        place = i if isinstance(i, Value) else f"i64 {i}"
        text = f"getelementptr double, double* {self.name}, {place}"
        return self if i == 0 else Array(self.code, self.code.emit(text).name)

    def _pointer(self, i: Index, type_: str) -> str:
        name = self.after(i).name
        if type_ != REAL:
            name = self.code.emit(f"bitcast double* {name} to {type_}*").name
        return f"{type_}* {name}, align 8"

    def load(self, i: Index, width: int = 1) -> Value:
        type_ = _type(REAL, width)
        text = f"load {type_}, {self._pointer(i, type_)} ; as of line {self.code.changed}"
        return self.code.emit(text, REAL, width)

    def store(self, i: Index, value: Value) -> None:
        self.code.do(f"store {value}, {self._pointer(i, value.type)}")


class Code:
    """The body of `void f(double t, double *y, double *p, double *out)`."""

    def __init__(self) -> None:
        self.t = Value(self, "%t")
        self.y, self.p, self.out = (Array(self, f"%{name}") for name in ("y", "p", "out"))
        self.scratch = Array(self, "%scratch")
        self.lines = ["%scratch = alloca double"]
        self.changed = 0
        self._block = "entry"
        self._known: dict[str, Value] = {}
        self._declared: dict[str, str] = {}

    def address(self) -> int:
        head = f"define void {ENTRY}(double %t, double* %y, double* %p, double* %out) nounwind {{"
        lines = [*self._declared.values(), head, "entry:", *self.lines, "ret void", "}"]
        return address_of("\n".join(lines))

    def declare(self, result: str, name: str, arguments: Sequence[str], promise: str) -> None:
        text = f"declare {result} @{name}({', '.join(arguments)}) nounwind {promise}"
        self._declared[name] = text

    def emit(self, instruction: str, kind: str = REAL, width: int = 1) -> Value:
        """Each value is worked out only once."""
        if instruction in self._known:
            return self._known[instruction]
        value = self._known[instruction] = Value(self, f"%v{len(self.lines)}", kind, width)
        self.lines.append(f"{value.name} = {instruction}")
        return value

    def do(self, *instructions: str) -> None:
        """Those that have no value, and after which memory may be different."""
        self.lines += instructions
        self.changed = len(self.lines)

    def constant(self, numbers: Sequence[float], kind: str = REAL) -> Value:
        texts = [f"0x{struct.pack('>d', x).hex()}" if kind == REAL else str(x) for x in numbers]
        name = texts[0] if len(texts) == 1 else f"<{', '.join(f'{kind} {x}' for x in texts)}>"
        return Value(self, name, kind, len(texts))

    def vector(self, entries: Sequence[Value | float]) -> Value:
        if len(entries) == 1 and isinstance(entries[0], Value):
            return entries[0]
        vector = self.constant([0 if isinstance(x, Value) else x for x in entries])
        for i, entry in enumerate(entries):
            if isinstance(entry, Value):
                vector = self.emit(f"insertelement {vector}, {entry}, i32 {i}", REAL, len(entries))
        return vector

    def loop(
        self, count: Index, body: Callable[..., Sequence[Value] | None], *carried: Value
    ) -> list[Value]:
        """`carried = body(i, *carried)` for each i below `count`."""
        start, outside, before = len(self.lines), dict(self._known), self._block
        head, inside, after = (f"{word}{start}" for word in ("head", "inside", "after"))
        first = [self.constant([0], WHOLE), *carried]
        now = [Value(self, f"%c{start}.{j}", x.kind, x.width) for j, x in enumerate(first)]
        self.do(f"br label %{head}", f"{head}:", "; the phi nodes")
        self.do(f"br {now[0].test('<', count)}, label %{inside}, label %{after}", f"{inside}:")
        self._block = inside
        following = [*(body(*now) or ()), now[0] + 1]
        self.lines[start + 2] = "\n".join(
            f"{x.name} = phi {x.type} [{a.name}, %{before}], [{b.name}, %{self._block}]"
            for x, a, b in zip(now, first, following[-1:] + following[:-1], strict=True)
        )
        self.do(f"br label %{head}", f"{after}:")
        self._block, self._known = after, outside
        return now[1:]

    def repeat(
        self, count: Index, body: Callable[..., Sequence[Value] | None], *carried: Value
    ) -> list[Value]:
        """The same, but written out if `count` is known by now."""
        if isinstance(count, Value):
            return self.loop(count, body, *carried)
        for i in range(count):
            carried = tuple(body(i, *carried) or ())
        return list(carried)
