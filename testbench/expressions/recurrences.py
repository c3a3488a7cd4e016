"""Each recurrence gives Taylor coefficient k ≥ 1 of a result w, from those of its operands.

See Griewank and Walther, Evaluating Derivatives, chapter 13, and Jorba and Zou (2005). The newest
coefficients enter each sum last, so that the rest of it need not wait for them.
"""

from collections.abc import Callable
from typing import Protocol

from testbench.expressions.code import Index, Value, fma


class Series(Protocol):
    """The Taylor coefficients of one quantity, by their order."""

    def __getitem__(self, k: Index) -> Value: ...


Recurrence = Callable[..., Value]
Term = Callable[[Index, Index], tuple[Value, Value]]
"""Given the indices i and j, a term returns the two factors of one product in a convolution."""


def square(k: Index, w: Series, a: Series) -> Value:
    """Return w[k] for w = a², computing each symmetric pair a[j]·a[k − j] only once."""

    def add_pair(i: Index, total: Value) -> list[Value]:
        j = ((k - 1) >> 1) - i
        return [fma(a[j], a[k - j], total)]

    (half,) = a[0].code.repeat((k - 1) >> 1, add_pair, a[0].like(0))
    return fma(2 * a[0], a[k], fma(2, half, _middle_term(k, lambda i, j: (a[i], a[j]), a[0])))


def product(k: Index, w: Series, a: Series, b: Series) -> Value:
    """Return w[k] = Σ a[j]·b[k − j] for w = a·b."""
    return fma(a[0], b[k], fma(a[k], b[0], _interior_sum(k, lambda i, j: (a[i], b[j]), a[0])))


def quotient(k: Index, w: Series, a: Series, b: Series) -> Value:
    """Return w[k] for w = a/b, by solving coefficient k of w·b = a."""
    return (a[k] - fma(w[0], b[k], _interior_sum(k, lambda i, j: (w[i], b[j]), a[0]))) * (1 / b[0])


def power(k: Index, w: Series, a: Series, exponent: Series) -> Value:
    """Return w[k] for w = a^exponent, by solving a·w′ = exponent·a′·w.

    At a = 0 there may be no series, and w is held constant.
    """
    inverse = a[0].test("==", 0).choose(0.0, 1 / a[0])
    base_terms = _interior_sum(k, lambda i, j: (i * a[i], w[j]), a[0])
    result_terms = _interior_sum(k, lambda i, j: (i * w[i], a[j]), a[0])
    older = fma(exponent[0], base_terms, -result_terms) * (inverse * (1 / k))
    return fma(exponent[0] * w[0] * inverse, a[k], older)


def chain(k: Index, w: Series, a: Series, partial: Series) -> Value:
    """Return w[k] = Σ j·a[j]·partial[k − j]/k, from the chain rule w′ = partial·a′.

    The partial derivative is needed only below order k, so it may depend on w.
    """
    return fma(
        a[k], partial[0], _interior_sum(k, lambda i, j: (i * a[i], partial[j]), a[0]) * (1 / k)
    )


def branch(k: Index, w: Series, test: Series, a: Series, b: Series) -> Value:
    """Return w[k] for w = where(test, a, b).

    This is not a sum with weights 0 and 1, since the branch not taken may be NaN.
    """
    return test[0].test("!=", 0).choose(a[k], b[k])


def linear(k: Index, w: Series, a: Series) -> Value:
    """Return w[k] for an operation whose partial derivatives are constant between its switches.

    The operand a is the sum of the operation's arguments, weighted by those derivatives.
    """
    return a[k]


def _interior_sum(k: Index, term: Term, like: Value) -> Value:
    """Return the sum of the products `term(i, k − i)` for 0 < i < k, from the middle outwards."""

    def add_pair(i: Index, left: Value, right: Value) -> list[Value]:
        j = ((k - 1) >> 1) - i
        return [fma(*term(j, k - j), left), fma(*term(k - j, j), right)]

    left, right = like.code.repeat(
        (k - 1) >> 1, add_pair, _middle_term(k, term, like), like.like(0)
    )
    return left + right


def _middle_term(k: Index, term: Term, like: Value) -> Value:
    """Return the product `term(k/2, k/2)` if k is even, and otherwise a zero of the type `like`."""
    if isinstance(k, int) and k % 2:
        return like.like(0)
    a, b = term(k >> 1, k >> 1)
    if isinstance(k, int):
        return a * b
    return (k & 1).test("==", 0).choose(a * b, 0.0)
