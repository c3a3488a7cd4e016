"""Each kind of solver as an `Experiment`, which runs and measures but judges nothing."""
