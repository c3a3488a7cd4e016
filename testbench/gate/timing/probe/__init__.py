"""What runs inside each side's process. It is copied out to run, and imports nothing of ours."""
