"""Users' steppers, programs and tables, made to look like any other method or run."""
