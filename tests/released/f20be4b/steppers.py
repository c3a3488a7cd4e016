def heun(f, t, y, h):
    k = f(t, y)
    return y + h / 2 * (k + f(t + h, y + h * k))


def unnamed(f, t, y, h):
    """Of order 2, and in no textbook."""
    k = f(t, y)
    return y + h * (2 * f(t + 0.25 * h, y + 0.25 * h * k) - k)
