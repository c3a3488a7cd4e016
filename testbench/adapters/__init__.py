"""Users' steppers, programs and tables, and our own methods and schemes, as experiments."""
