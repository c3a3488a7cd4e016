"""The public functions: each checks its arguments and hands over to a study."""
