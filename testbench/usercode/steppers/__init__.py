"""Users' Python steppers: loading them, and finding out which method they are."""
