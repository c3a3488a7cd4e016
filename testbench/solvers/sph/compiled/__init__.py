"""This package holds the compiled loops over particles.

Each loop works on the rows from `first` up to `last`, so that threads can share it. Throughout, a
is the particle whose sums are being made and b is its neighbour, (dx, dy) is x_a − x_b, w is the
kernel W, and f is F = (dW/dr)/r, so that ∇W = F·(dx, dy). V is a particle's volume, and `const` is
the run's `CONSTANTS` record.

`delta`'s loops work on a group of `LANES` rows at once, so there a and b stand for that many pairs.

The loops allow reordered arithmetic, so even splitting a tuple assignment that stores to an array
can change the last bits of a run.
"""
