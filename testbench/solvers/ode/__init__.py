"""Integrating ODE cases: methods as data, compiled steppers, events and references."""
