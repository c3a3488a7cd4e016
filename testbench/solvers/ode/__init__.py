"""The ODE engine: compiled steppers, events, ensembles and references."""
