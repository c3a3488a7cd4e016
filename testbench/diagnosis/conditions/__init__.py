"""Trying a solver under the conditions of real use, such as other sizes, scales and spans."""
