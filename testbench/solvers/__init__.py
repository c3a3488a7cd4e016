"""The engines: they run a method on a problem, and judge nothing."""
