"""A model as it is written for solve_ivp. Try `testbench advise examples/models.py:epidemic`."""

import testbench as tb


def sir(t, y, beta, gamma):
    susceptible, infected, _ = y
    infections, recoveries = beta * susceptible * infected, gamma * infected
    return [-infections, infections - recoveries, recoveries]


def peak(t, y, beta, gamma):
    return beta * y[0] - gamma


epidemic = tb.Case(
    sir,
    (0, 60),
    [0.99, 0.01, 0],
    args=(0.5, 0.1),
    events=peak,
    invariants={"people": lambda t, y: sum(y)},
    names=["S", "I", "R"],
    title="An epidemic",
)
