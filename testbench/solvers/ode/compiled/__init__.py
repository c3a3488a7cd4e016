"""The compiled steppers.

Each family has one entry point, `march`, which is compiled once and calls a case's equations
through a pointer. Python allocates every array beforehand (see `state`), so the loops allocate
nothing.
"""
