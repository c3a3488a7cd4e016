import sys

steps = int(sys.argv[1])
h, x, v = 10 / steps, 1.0, 0.0
print(f"# evaluations: {2 * steps}\nt x v")
for n in range(steps + 1):
    print(n * h, x, v)
    v -= 2 * h * x
    x += h * v
    v -= 2 * h * x
