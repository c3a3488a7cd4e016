"""Loading and calling users' Python, and running their programs."""
