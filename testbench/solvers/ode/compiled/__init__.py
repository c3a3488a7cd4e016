"""The compiled steppers.

Each family has one entry point, `march`, which is compiled once and calls a case's equations
through a pointer. Python allocates every array beforehand (see `state`), so the loops allocate
nothing. `solvers.ode.interpreter` also runs this source as plain Python, with the same results.

Throughout, h is the signed step size, and θ (`theta`) is a fraction of the step, from 0 to 1.
Adding `0.0 * x` to a sum passes on a NaN or an infinity in x without a branch.
"""
