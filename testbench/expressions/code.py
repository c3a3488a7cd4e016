"""Arithmetic on `Value`s writes a function in LLVM's assembly language.

Each operation is rounded as it is written, and nothing is reordered. So a formula gives the same
bits whether it is written out or in a loop, and whether on numbers or on vectors of them.
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from testbench.base.machine_code import ENTRY, address_of

# A value's `kind` is one of these scalar types of LLVM's.
REAL = "double"
INTEGER = "i64"
BOOLEAN = "i1"

WIDTH = 8
"""A vector has this many lanes. LLVM splits it where the processor's vectors are shorter."""
_INTRINSICS = ("sqrt", "fabs", "floor", "ceil", "fmuladd")
"""LLVM has its own forms of these functions, which also take vectors."""
_RELATIONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}

Operand: TypeAlias = "Value | float"
"""An operand is a run-time value, or a Python number that becomes a constant."""


@dataclass(frozen=True, slots=True)
class Value:
    """A number that is known only when the code runs, or a vector of them."""

    code: "Code"
    name: str
    kind: str = REAL
    width: int = 1

    @property
    def type(self) -> str:
        return _llvm_type(self.kind, self.width)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, other: Operand) -> "Value":
        """Return `other`, converted and broadcast to the type of this value."""
        if not isinstance(other, Value):
            return self.code.constant([other] * self.width, self.kind)
        other = other.to(self.kind)
        return other if other.width == self.width else other.shuffled([0] * self.width)

    def _binary(
        self, instruction: str, other: Operand, result_kind: str | None = None, swap: bool = False
    ) -> "Value":
        """Emit an instruction on two operands, in its floating-point form if either is real."""
        a, b = _promote(self, other)
        if swap:
            a, b = b, a
        if a.kind == REAL:
            instruction = f"f{instruction}"
        return self.code.emit(f"{instruction} {a}, {b.name}", result_kind or a.kind, a.width)

    def __add__(self, other: Operand) -> "Value":
        return self._binary("add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self._binary("sub", other)

    def __rsub__(self, other: Operand) -> "Value":
        return self._binary("sub", other, swap=True)

    def __mul__(self, other: Operand) -> "Value":
        return self._binary("mul", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self.to(REAL)._binary("div", other)

    def __rtruediv__(self, other: Operand) -> "Value":
        return self.to(REAL)._binary("div", other, swap=True)

    def __rshift__(self, other: Operand) -> "Value":
        return self._binary("ashr", other)

    def __and__(self, other: Operand) -> "Value":
        return self._binary("and", other)

    def __or__(self, other: Operand) -> "Value":
        return self._binary("or", other)

    def __neg__(self) -> "Value":
        return self.code.emit(f"fneg {self}", REAL, self.width)

    def __abs__(self) -> "Value":
        return call("fabs", self)

    __radd__, __rmul__ = __add__, __mul__

    def test(self, relation: str, other: Operand) -> "Value":
        """Compare this value with `other`. As in Python, only != is true of NaN."""
        predicate = _RELATIONS[relation]
        if self.kind == REAL:
            # An unordered predicate ("u") is true of NaN, and an ordered one ("o") is false.
            ordering = "u" if relation == "!=" else "o"
            return self._binary(f"cmp {ordering}{predicate}", other, BOOLEAN)
        if relation not in ("==", "!="):
            predicate = f"s{predicate}"  # Integers are signed.
        a, b = _promote(self, other)
        return self.code.emit(f"icmp {predicate} {a}, {b.name}", BOOLEAN, a.width)

    def choose(self, if_true: Operand, if_false: Operand) -> "Value":
        """Select one of two values by this boolean, lane by lane and without a branch."""
        if not isinstance(if_true, Value) and not isinstance(if_false, Value):
            if_true = self.code.constant([if_true] * self.width)
        a, b = _promote(if_true, if_false)
        return self.code.emit(f"select {self}, {a}, {b}", a.kind, a.width)

    def to(self, kind: str) -> "Value":
        """Convert an integer to a real, or a real to an integer by rounding towards zero."""
        return self._cast("sitofp" if kind == REAL else "fptosi", kind)

    def bits_as(self, kind: str) -> "Value":
        """Reinterpret the same bits as another kind of number."""
        return self._cast("bitcast", kind)

    def _cast(self, instruction: str, kind: str) -> "Value":
        if kind == self.kind:
            return self
        text = f"{instruction} {self} to {_llvm_type(kind, self.width)}"
        return self.code.emit(text, kind, self.width)

    def lane(self, i: int) -> "Value":
        """Return entry i of a vector. A scalar is the same in every lane."""
        if self.width == 1:
            return self
        return self.code.emit(f"extractelement {self}, i32 {i}", self.kind)

    def shuffled(self, lanes: Sequence[int], other: "Value | None" = None) -> "Value":
        """Return a vector of the given lanes.

        The lanes of `other`, which has the same type, are numbered after those of this value.
        """
        if self.width == 1:
            vector = f"<1 x {self.kind}>"
            wrapped = self.code.emit(f"insertelement {vector} undef, {self}, i32 0").name
            sources = f"{vector} {wrapped}, {vector} undef"
        else:
            sources = f"{self}, {other or self}"
        mask = f"<{len(lanes)} x i32> <{', '.join(f'i32 {i}' for i in lanes)}>"
        return self.code.emit(f"shufflevector {sources}, {mask}", self.kind, len(lanes))


Index = int | Value
"""An index is known either while the code is written, or only when it runs."""


def _llvm_type(kind: str, width: int) -> str:
    return kind if width == 1 else f"<{width} x {kind}>"


def _promote(*operands: Operand) -> list[Value]:
    """Convert the operands to a common type: as wide as the widest, and real if any is real."""
    values = [operand for operand in operands if isinstance(operand, Value)]
    widest = max(values, key=lambda value: value.width)
    if any(map(_is_real, operands)):
        widest = widest.to(REAL)
    return [widest.like(operand) for operand in operands]


def _is_real(operand: Operand) -> bool:
    return operand.kind == REAL if isinstance(operand, Value) else isinstance(operand, float)


def call(function: str, *arguments: Operand) -> Value:
    """Call a function of C's mathematical library, lane by lane."""
    values = _promote(*arguments)
    first = values[0]
    code = first.code
    if function in _INTRINSICS:
        suffix = f"v{first.width}f64" if first.width > 1 else "f64"
        function = f"llvm.{function}.{suffix}"
    elif first.width > 1:
        lanes = ([value.lane(i) for value in values] for i in range(first.width))
        return code.vector([call(function, *scalars) for scalars in lanes])
    code.declare(first.type, function, [first.type] * len(values), "readnone")
    text = f"call {first.type} @{function}({', '.join(map(str, values))})"
    return code.emit(text, REAL, first.width)


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    """Return a·b + c, rounded once if the processor has a fused multiply-add."""
    return call("fmuladd", a, b, c)


@dataclass(frozen=True, slots=True)
class Array:
    """A pointer to doubles in the generated code."""

    code: "Code"
    name: str

    def after(self, i: Index) -> "Array":
        """Return the part of the array that starts at entry i."""
        if i == 0:
            return self
        offset = i if isinstance(i, Value) else f"i64 {i}"
        pointer = self.code.emit(f"getelementptr double, double* {self.name}, {offset}")
        return Array(self.code, pointer.name)

    def _pointer(self, i: Index, type_: str) -> str:
        """Return the operand with which to load or store a value of this type at entry i."""
        name = self.after(i).name
        if type_ != REAL:
            name = self.code.emit(f"bitcast double* {name} to {type_}*").name
        return f"{type_}* {name}, align 8"

    def load(self, i: Index, width: int = 1) -> Value:
        """Load entry i, or the vector of `width` entries that starts there."""
        type_ = _llvm_type(REAL, width)
        pointer = self._pointer(i, type_)
        # The comment makes the text differ after a store, so that `emit` reuses no stale load.
        text = f"load {type_}, {pointer} ; as of line {self.code.last_side_effect}"
        return self.code.emit(text, REAL, width)

    def store(self, i: Index, value: Value) -> None:
        self.code.do(f"store {value}, {self._pointer(i, value.type)}")


class Code:
    """The body of `void f(double t, double *y, double *p, double *out)`."""

    def __init__(self) -> None:
        self.t = Value(self, "%t")
        self.y = Array(self, "%y")
        self.p = Array(self, "%p")
        self.out = Array(self, "%out")
        self.scratch = Array(self, "%scratch")
        self.lines = ["%scratch = alloca double"]
        self.last_side_effect = 0
        self._block = "entry"
        self._emitted: dict[str, Value] = {}
        self._declarations: dict[str, str] = {}

    def address(self) -> int:
        """Compile the function as it has been written so far, and return its address."""
        head = f"define void {ENTRY}(double %t, double* %y, double* %p, double* %out) nounwind {{"
        lines = [*self._declarations.values(), head, "entry:", *self.lines, "ret void", "}"]
        return address_of("\n".join(lines))

    def declare(self, result: str, name: str, arguments: Sequence[str], attributes: str) -> None:
        """Declare an external function, with its types and LLVM's attributes."""
        text = f"declare {result} @{name}({', '.join(arguments)}) nounwind {attributes}"
        self._declarations[name] = text

    def emit(self, instruction: str, kind: str = REAL, width: int = 1) -> Value:
        """Append an instruction and return its value, or reuse an identical earlier one."""
        if instruction in self._emitted:
            return self._emitted[instruction]
        value = Value(self, f"%v{len(self.lines)}", kind, width)
        self._emitted[instruction] = value
        self.lines.append(f"{value.name} = {instruction}")
        return value

    def do(self, *instructions: str) -> None:
        """Append instructions that have no value, and after which memory may have changed."""
        self.lines += instructions
        self.last_side_effect = len(self.lines)

    def constant(self, numbers: Sequence[float], kind: str = REAL) -> Value:
        """Return a constant with a lane for each number. Reals are written as their exact bits."""
        if kind == REAL:
            literals = [f"0x{struct.pack('>d', number).hex()}" for number in numbers]
        else:
            literals = [str(number) for number in numbers]
        if len(literals) == 1:
            return Value(self, literals[0], kind)
        lanes = ", ".join(f"{kind} {literal}" for literal in literals)
        return Value(self, f"<{lanes}>", kind, len(literals))

    def vector(self, entries: Sequence[Operand]) -> Value:
        """Return a vector whose lanes are these scalar values and numbers."""
        if len(entries) == 1 and isinstance(entries[0], Value):
            return entries[0]
        vector = self.constant([0 if isinstance(entry, Value) else entry for entry in entries])
        for i, entry in enumerate(entries):
            if isinstance(entry, Value):
                vector = self.emit(f"insertelement {vector}, {entry}, i32 {i}", REAL, len(entries))
        return vector

    def loop(
        self, count: Index, body: Callable[..., Sequence[Value] | None], *carried: Value
    ) -> list[Value]:
        """Emit a loop of `carried = body(i, *carried)` for i < `count`, and return `carried`."""
        start = len(self.lines)
        emitted_before = dict(self._emitted)
        block_before = self._block
        head, inside, after = (f"{label}{start}" for label in ("head", "inside", "after"))
        initial = [self.constant([0], INTEGER), *carried]
        current = [
            Value(self, f"%c{start}.{j}", value.kind, value.width)
            for j, value in enumerate(initial)
        ]
        counter = current[0]

        # The phi nodes need the body's results, so their line is filled in afterwards.
        self.do(f"br label %{head}", f"{head}:", "; the phi nodes")
        phi_line = len(self.lines) - 1
        self.do(f"br {counter.test('<', count)}, label %{inside}, label %{after}", f"{inside}:")
        self._block = inside
        results = body(*current) or ()
        updated = [counter + 1, *results]
        self.lines[phi_line] = "\n".join(
            f"{value.name} = phi {value.type} "
            f"[{first.name}, %{block_before}], [{update.name}, %{self._block}]"
            for value, first, update in zip(current, initial, updated, strict=True)
        )
        self.do(f"br label %{head}", f"{after}:")
        self._block = after
        # The body may not run at all, so its values can't be reused after the loop.
        self._emitted = emitted_before
        return current[1:]

    def repeat(
        self, count: Index, body: Callable[..., Sequence[Value] | None], *carried: Value
    ) -> list[Value]:
        """Do as `loop` does, but unroll the loop if `count` is a Python integer."""
        if isinstance(count, Value):
            return self.loop(count, body, *carried)
        for i in range(count):
            carried = tuple(body(i, *carried) or ())
        return list(carried)
