from pathlib import Path

import numpy as np

import testbench as tb

mms = tb.mms(Path(__file__).with_name("rod.toml"))


def rod(n, slope=(1.5, -2, 0.5), speed=2):
    x, h = np.linspace(0, 1, n + 1), 1 / n
    up, down = np.eye(n + 1, k=1), np.eye(n + 1, k=-1)
    matrix = speed * (up - down) / (2 * h) - 0.5 * (up - 2 * np.eye(n + 1) + down) / h**2
    right = mms.source_u(x)
    matrix[0, :2], right[0] = (1, 0), mms.exact_u(0)
    matrix[-1, :-4:-1], right[-1] = np.divide(slope, h), mms.exact_u_x(1)
    return {"x": x, "u": np.linalg.solve(matrix, right)}


def two_points(n):
    return rod(n, slope=(1, -1, 0))


def slow_flow(n):
    return rod(n, speed=1.9)


def heun(f, t, y, h):
    k = f(t, y)
    return y + h / 2 * (k + f(t + h, y + h * k))


def frozen_time(f, t, y, h):
    k = f(t, y)
    return y + h / 2 * (k + f(t, y + h * k))
