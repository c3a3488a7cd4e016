"""The k-th Taylor coefficient of an operation's result w, from those of its operands, for k ≥ 1.

See Griewank and Walther, Evaluating Derivatives, chapter 13, and Jorba and Zou (2005). The newest
coefficients enter each sum last, so that the rest of it need not wait for them.
"""

from collections.abc import Callable
from typing import Any, Protocol

from testbench.expressions.code import Index, Value, fma


class Series(Protocol):
    def __getitem__(self, k: Index) -> Value: ...


Recurrence = Callable[..., Value]
Term = Callable[[Index, Index], tuple[Any, Value]]


def square(k: Index, w: Series, a: Series) -> Value:
    def pair(i: Index, total: Value) -> list[Value]:
        j = (k - 1 >> 1) - i
        return [fma(a[j], a[k - j], total)]

    (half,) = a[0].code.repeat(k - 1 >> 1, pair, a[0].like(0))
    return fma(2 * a[0], a[k], fma(2, half, _middle(k, lambda i, j: (a[i], a[j]), a[0])))


def product(k: Index, w: Series, a: Series, b: Series) -> Value:
    return fma(a[0], b[k], fma(a[k], b[0], _interior(k, lambda i, j: (a[i], b[j]), a[0])))


def quotient(k: Index, w: Series, a: Series, b: Series) -> Value:
    """From w·b = a."""
    return (a[k] - fma(w[0], b[k], _interior(k, lambda i, j: (w[i], b[j]), a[0]))) * (1 / b[0])


def power(k: Index, w: Series, a: Series, exponent: Series) -> Value:
    """From a·w′ = exponent·a′·w. At a = 0 there may be no series, and w is held constant."""
    inverse = a[0].test("==", 0).choose(0.0, 1 / a[0])
    rising = _interior(k, lambda i, j: (i * a[i], w[j]), a[0])
    falling = _interior(k, lambda i, j: (i * w[i], a[j]), a[0])
    older = fma(exponent[0], rising, -falling) * (inverse * (1 / k))
    return fma(exponent[0] * w[0] * inverse, a[k], older)


def chain(k: Index, w: Series, a: Series, partial: Series) -> Value:
    """From w′ = partial·a′. The partial derivative is needed only below k, so it may hold w."""
    return fma(a[k], partial[0], _interior(k, lambda i, j: (i * a[i], partial[j]), a[0]) * (1 / k))


def branch(k: Index, w: Series, test: Series, a: Series, b: Series) -> Value:
    """Not a sum with weights 0 and 1, since the branch not taken may be NaN."""
    return test[0].test("!=", 0).choose(a[k], b[k])


def linear(k: Index, w: Series, a: Series) -> Value:
    """For an operation whose partial derivatives are constant between its switches.

    Its operand is the sum of its arguments with those as weights.
    """
    return a[k]


def _interior(k: Index, term: Term, like: Value) -> Value:
    """The sum of the products `term(i, k − i)` for 0 < i < k, from the middle outwards."""

    def pair(i: Index, left: Value, right: Value) -> list[Value]:
        j = (k - 1 >> 1) - i
        return [fma(*term(j, k - j), left), fma(*term(k - j, j), right)]

    left, right = like.code.repeat(k - 1 >> 1, pair, _middle(k, term, like), like.like(0))
    return left + right


def _middle(k: Index, term: Term, like: Value) -> Value:
    if isinstance(k, int) and k % 2:
        return like.like(0)
    a, b = term(k >> 1, k >> 1)
    return a * b if isinstance(k, int) else (k & 1).test("==", 0).choose(a * b, 0.0)
