"""What runs inside each side's pytest. It is copied out to run, and imports nothing of ours."""
