"""The harness: plans runs, executes them and turns them into results."""
